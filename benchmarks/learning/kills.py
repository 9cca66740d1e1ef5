"""Runs that are killed with SIGKILL and started again, beside runs that were never stopped.

Half the kills come at a random time, and half as a checkpoint is being written. After each, every
checkpoint must load and none may have gone back.
"""

import multiprocessing
import random
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import opencda_marl.runs.training  # noqa: F401 (once, before the forks)
from benchmarks.bench import Bench
from benchmarks.tables import Table
from opencda_marl.cli.app import main as command_line
from opencda_marl.contracts.formats import ungrouped
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.metadata import read_metadata
from opencda_marl.support.run_paths import RunPaths
from opencda_marl.worlds.traffic.road.road_map import default_map

KILLS = 200
COMMON = "training={total_timesteps: 12000, eval_freq: 2500, checkpoint_freq: 1000}"
TESTS = "evaluation={episodes: 4, validation_episodes: 2}"
NETWORK = "lstm_hidden: 16, hidden_dims: [32, 32], batch_size: 64"
SETTINGS = {
    "td3": f"{NETWORK}, memory_size: 5000, warmup_steps: 1500, train_freq: 64, use_per: true",
    "sac": f"{NETWORK}, memory_size: 5000, warmup_steps: 1500, train_freq: 96",
    "dqn": f"{NETWORK}, memory_size: 5000, warmup_steps: 1500, train_freq: 48",
    "q_learning": "n_step: 2, use_experience_replay: true, default_bins: 2",
    "mappo": f"{NETWORK}, n_steps: 700, ppo_epochs: 2",
}
ROAD = "env={num_worlds: 4, max_steps: 200}"
# Each world's algorithms, and its settings.
WORLDS = {
    "Intersection": (list(SETTINGS), [ROAD, "training.mix={rate_vph: [300, 600]}"]),
    "With people": (["td3", "mappo"], [ROAD, "training.mix={automated_share: [0.5, 0.8]}"]),
    "With noisy messages": (["dqn", "mappo"], [ROAD, "training.mix={v2x: [realistic, harsh]}"]),
    "Battalion": (
        ["td3", "sac", "mappo"],
        ["env={name: battalion, num_worlds: 16, decision_ticks: 5, red: line}"],
    ),
    "Brigade": (
        ["dqn", "q_learning", "mappo"],
        ["env={name: brigade, n_blue: 1}", "training.mix={red: [random, line]}"],
    ),
    "Division": (["mappo"], ["env={name: division, red: veteran}"]),
    "Campaign with self-play": (
        ["mappo"],
        [
            "env={name: campaign, echelon: brigade, num_worlds: 8, max_steps: 300}",
            "training.self_play={snapshots: 2, snapshot_episodes: 40, share: 0.5}",
        ],
    ),
    "PettingZoo with teams": (
        ["dqn", "mappo"],
        ["env={name: pettingzoo:mpe/simple_tag-v4, num_worlds: 4}"],
    ),
    "Gymnasium": (["sac"], ["env={name: gymnasium:Pendulum-v1, num_worlds: 8}"]),
}
COUNTS = {
    "runs": "Runs",
    "kills": "Kills",
    "in_saves": "During a save",
    "lost": "Checkpoints lost",
    "different": "Runs that differ",
}


def kills(bench: Bench) -> Table:
    cases = [(world, each) for world, (algorithms, _) in WORLDS.items() for each in algorithms]
    each = bench.size(-(-KILLS // len(cases)), 1)
    found = bench.run(killed_runs, {case: (*case, each) for case in cases}, once=True)
    tallies = {world: Counter() for world in (*WORLDS, "All")}
    for (world, _), figures in found.items():
        for tally in (tallies[world], tallies["All"]):
            tally.update(figures.by_seed[0])
    names = {world: ", ".join(f"`{a}`" for a in own) for world, (own, _) in WORLDS.items()}
    rows = [
        [world, names.get(world, ""), *(str(tally[name]) for name in COUNTS)]
        for world, tally in tallies.items()
    ]
    goals = {
        "no checkpoint is lost": not tallies["All"]["lost"],
        "every run ends as if it had never stopped": not tallies["All"]["different"],
    }
    return Table(["World", "Algorithms", *COUNTS.values()], rows, goals)


def killed_runs(world: str, algorithm: str, least_kills: int, seed: int) -> Counter:
    case, rng, tally = (world, algorithm), random.Random(f"{world} {algorithm} {seed}"), Counter()
    default_map()  # once, before the forks
    with TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in count())
        for _ in range(2):  # the first may compile kernels, and would seem slow
            finish(start(*case, out := next(folders)), out)
        whole = RunPaths(out, "run")
        clock = pd.read_csv(whole.metrics / "episodes.csv")["wall_s"]
        seconds, expected = 0.5 + clock.iloc[-1] - clock.iloc[0], outcome(whole)
        while tally["kills"] < least_kills:
            tally.update(kill_until_finished(case, out := next(folders), seconds, rng))
            tally.update(runs=1, different=int(outcome(RunPaths(out, "run")) != expected))
    return tally


def start(world: str, algorithm: str, out: Path) -> multiprocessing.process.BaseProcess:
    settings = [f"MARL.algorithm={algorithm}", f"MARL.{algorithm}={{{SETTINGS[algorithm]}}}"]
    if (world, algorithm) == ("Brigade", "q_learning"):
        settings.append("MARL.q_learning.features=[ranked_threats]")
    arguments = ["-t", "vanilla", "driver=", *WORLDS[world][1], *settings, COMMON, TESTS]
    arguments += ["logging.level=warning", "--name", "run", "--out", str(out), "--json"]

    def run() -> None:
        sys.stdout = sys.stderr = (out / "log.txt").open("a", buffering=1)
        command_line(arguments)

    out.mkdir(exist_ok=True)
    (out / "log.txt").touch()
    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    return process


def finish(process: multiprocessing.process.BaseProcess, out: Path) -> None:
    process.join()
    if process.exitcode:
        raise RuntimeError((out / "log.txt").read_text())


def saved_so_far(paths: RunPaths) -> tuple[int, list[float]]:
    """The latest checkpoint's timesteps and the best one's score. Every checkpoint must load."""
    saved = {path: Checkpoint.read(path) for path in paths.checkpoints.glob("*.pth")}
    latest, best = saved.get(paths.latest), saved.get(paths.best)
    return latest.timesteps if latest else 0, best.score or [] if best else []


def outcome(paths: RunPaths) -> list[object]:
    weights = (Checkpoint.read(path).policies["main"] for path in (paths.latest, paths.best))
    tables = (pd.read_csv(path, dtype=str) for path in sorted(paths.metrics.glob("*.csv")))
    return [
        [np.asarray(array).tobytes() for own in weights for array in ungrouped(own).values()],
        [table.drop(columns="wall_s", errors="ignore").to_csv() for table in tables],
        read_metadata(paths)["evaluation"],
    ]


def kill_until_finished(
    case: tuple[str, str], out: Path, seconds: float, rng: random.Random
) -> Counter:
    paths, tally, before = RunPaths(out, "run"), Counter(), (0, [])
    starts = 0
    while not read_metadata(paths).get("finished"):
        process, in_a_save = start(*case, out), rng.random() < 0.5
        started, starts = time.time(), starts + 1
        while process.is_alive() and (out / "log.txt").read_text().count("Training") < starts:
            time.sleep(0.01)
        process.join(rng.uniform(0, 0.6 * seconds))
        while in_a_save and process.is_alive() and not being_written(paths, started):
            pass
        if not process.is_alive():
            finish(process, out)
            continue
        process.kill()
        process.join()
        now = saved_so_far(paths)
        tally.update(kills=1, in_saves=being_written(paths, started))
        tally.update(lost=now[0] < before[0] or now[1] < before[1])
        before = now
    return tally


def being_written(paths: RunPaths, since: float) -> bool:
    try:
        return any(f.stat().st_mtime > since for f in paths.checkpoints.glob(".*.pth.partial"))
    except FileNotFoundError:  # renamed this instant
        return False
