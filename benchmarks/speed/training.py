"""How fast `mappo` trains, and how much of the machine its updates use."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.bench import Bench, Cores
from benchmarks.commands import program, seconds_spent, timed
from benchmarks.runs import TRIAL_TESTS, short_training
from benchmarks.tables import Table
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.worlds import make_world


def training_speed(bench: Bench) -> Table:
    cases = {"mappo": (bench.size([], [*short_training("mappo"), *TRIAL_TESTS]),)}
    median = bench.run(speed, cases, Cores.ALL, once=True)["mappo"].median
    used, peak = median("gflops"), median("peak")
    rows = [
        ["Timesteps a second", f"{median('rate'):,.0f}"],
        ["GFLOPS of the machine's matrix products, at their peak", f"{peak:.0f}"],
        ["GFLOPS over the whole of an update", f"{used:.0f} ({used / peak:.0%})"],
    ]
    return Table(["`mappo`", "Speed"], rows)


def speed(overrides: list[str], seed: int) -> dict[str, float]:
    short = "training.total_timesteps=70000", "evaluation={episodes: 1, validation_episodes: 1}"
    with TemporaryDirectory() as out:
        command = [*program(), "-t", "mappo", "--seed", seed, "--out", out, "--json"]
        timed([*command, *short, "--name", "compiling"])
        timesteps = timed([*command, "evaluation.episodes=1", *overrides])["timesteps"]
        rate = timesteps / seconds_spent(out, "mappo")["training"]
        return {"rate": rate, "gflops": update_gflops(Path(out)), "peak": peak_gflops()}


def peak_gflops() -> float:
    matrix, times = torch.randn(2048, 2048), []
    for _ in range(10):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * 2048**3 / min(times) / 1e9


def update_gflops(out: Path) -> float:
    """Count one update's operations in the trained policy's traffic, and time the next five."""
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
