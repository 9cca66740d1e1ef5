"""The present code beside release 0.2: the same results from the same seed, and their speeds."""

import io
import subprocess
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.bench import TRIAL_TRAINING, Bench, Cores
from benchmarks.commands import ROOT, program, seconds_spent, timed
from benchmarks.tables import Table
from opencda_marl.config import load_config
from opencda_marl.config.presets import FORMERLY
from opencda_marl.config.stages import stage_configs
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import make_world

RELEASE, TIMES_AS_FAST = "6b5499b", 10
# Each is long enough for updates to shape the later episodes. A driver has no budget.
TIMESTEPS = {
    "td3_guided": 40_000,
    "td3_large_guided": 30_000,
    "sac_guided": 60_000,
    "dqn": 150_000,
    "q_learning": 200_000,
    "mappo_guided": 100_000,
    "experiment_mappo_2v2": 100_000,
    "experiment_brigade": 30_000,
    "experiment_division": 30_000,
    "brigade_league": 100_000,
    "division_league": 40_000,
    "flat_league": 150_000,
    "cartpole_dqn": 8_000,
    "taxi_q_learning": 30_000,
    "pendulum_td3": 6_000,
    "pendulum_sac": 6_000,
    "pendulum_mappo": 20_000,
    "simple_spread_mappo": 20_000,
    **dict.fromkeys(("vanilla", "behavior", "rule_based"), 1),
    **dict.fromkeys(("traffic_light", "all_way_stop", "reservation"), 1),
}
SHORT = [
    "evaluation={episodes: 8, validation_episodes: 4}",
    "env.max_steps=200",
    "training.eval_freq=0",
]
NOT_COMPARED = ["wall_s", "cues", "throughput_vph"]  # release 0.2 understated throughput


def same_as_released(bench: Bench) -> Table:
    presets = bench.size(list(TIMESTEPS), ["vanilla"])
    found = bench.run(compared, {name: (name, unpacked(bench)) for name in presets}, once=True)
    goals = {f"`{name}` gives the same results": each["same"][0] for name, each in found.items()}
    counts = [str(len(goals)), str(sum(goals.values()))]
    return Table(["Presets of release 0.2", "With identical results"], [counts], goals)


def compared(preset: str, release: Path, seed: int) -> dict[str, bool]:
    """In every column and figure that the release had."""
    (old_episodes, old_test), (episodes, test) = (
        outcome(tree, preset, seed) for tree in (release, ROOT)
    )
    alike = old_episodes.keys() == episodes.keys() and all(
        old.equals(episodes[run].reindex(columns=old.columns)) for run, old in old_episodes.items()
    )
    return {"same": alike and old_test.items() <= test.items()}


def outcome(tree: Path, preset: str, seed: int) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    former = {guided: name for name, guided in FORMERLY.items() if tree != ROOT}
    words = ["-t", former.get(preset, preset), f"training.total_timesteps={TIMESTEPS[preset]}"]
    words += [*SHORT, *steady_rates(preset), "--seed", str(seed), "--name", preset, "--json"]
    with TemporaryDirectory() as out:
        result = timed([*program(tree), *words, "--out", out])
        episodes = {
            file.parent.name: pd.read_csv(file, dtype=str).drop(
                columns=NOT_COMPARED, errors="ignore"
            )
            for file in Path(out).glob("metrics_history/*/episodes.csv")
        }
    if TIMESTEPS[preset] > 1 and not (result["updates"] and episodes):
        raise RuntimeError(f"{preset} needs a larger budget, to update and to end an episode")
    tested = result["evaluation"]
    return episodes, {key: value for key, value in tested.items() if key not in NOT_COMPARED}


def steady_rates(preset: str) -> list[str]:
    """Release 0.2 lowered the learning rates one update sooner."""
    config = load_config(preset)
    stages = {f"stages.{s.name.rpartition('.')[2]}.MARL": s.MARL for s in stage_configs(config)}
    return [
        f"{key}.{marl.section}.final_lr_share=1"
        for key, marl in ({"MARL": config.MARL} | stages).items()
        if hasattr(marl.settings, "final_lr_share")
    ]


def training_speed(bench: Bench) -> Table:
    trees = {"Release 0.2": unpacked(bench), "Now": ROOT}
    cases = {label: (tree, bench.size([], TRIAL_TRAINING)) for label, tree in trees.items()}
    then, now = (each.median for each in bench.run(speed, cases, Cores.ALL, once=True).values())
    times, used, peak = now("rate") / then("rate"), now("gflops"), now("peak")
    rows = [
        ["Timesteps a second, release 0.2", f"{then('rate'):,.0f}"],
        ["Timesteps a second, now", f"{now('rate'):,.0f} ({times:.1f} times)"],
        ["GFLOPS of the machine's matrix products, at their peak", f"{peak:.0f}"],
        ["GFLOPS over the whole of an update, now", f"{used:.0f} ({used / peak:.0%})"],
    ]
    goals = {f"{TIMES_AS_FAST} times the release's speed": times >= TIMES_AS_FAST}
    return Table(["`mappo`", "Speed"], rows, goals)


def speed(tree: Path, overrides: list[str], seed: int) -> dict[str, float]:
    short = "training.total_timesteps=70000", "evaluation={episodes: 1, validation_episodes: 1}"
    with TemporaryDirectory() as out:
        command = [*program(tree), "-t", "mappo", "--seed", seed, "--out", out, "--json"]
        timed([*command, *short, "--name", "compiling"])
        timesteps = timed([*command, "evaluation.episodes=1", *overrides])["timesteps"]
        own = {"gflops": update_gflops(Path(out)), "peak": peak_gflops()} if tree == ROOT else {}
        return {"rate": timesteps / seconds_spent(out, "mappo")["training"], **own}


def peak_gflops() -> float:
    matrix, times = torch.randn(2048, 2048), []
    for _ in range(10):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * 2048**3 / min(times) / 1e9


def update_gflops(out: Path) -> float:
    """With the trained policy's traffic. One update is counted, and the next ones are timed."""
    manager = MARLManager("mappo")
    Checkpoint.read(out / "checkpoints/mappo/best_checkpoint.pth").restore(manager.algorithm)
    world = make_world(manager.config.env, training=True, mix=manager.config.training.mix)
    view, seconds = world.reset(0), []
    for update in range(16):
        while not manager.algorithm.updates_due():
            step = world.step((decision := manager.explore(view)).world_actions)
            manager.record(decision, step)
            view = step.view
        if update == 10:
            with FlopCounterMode(display=False) as counter:
                manager.update()
            continue
        started = time.perf_counter()
        manager.update()
        seconds.append(time.perf_counter() - started)
    return counter.get_total_flops() * 5 / sum(seconds[-5:]) / 1e9


def unpacked(bench: Bench) -> Path:
    if not (tree := bench.folder / RELEASE).exists():
        packed = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(tree, filter="data")
    return tree
