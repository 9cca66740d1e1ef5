"""How many timesteps a second `mappo` trains at, beside an earlier commit's `mappo`.

python benchmarks/throughput.py 6b5499b

It also gives the arithmetic of the updates as a share of this machine's matrix-product peak.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from against_release import ROOT, unpacked
from runner import measured_command
from torch.utils.flop_counter import FlopCounterMode

from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import make_world

GOAL = 10


def timesteps_a_second(out: Path) -> float:
    """Of the training loop, without validation and saving."""
    metadata = json.loads((out / "checkpoints/mappo/metadata.json").read_text())
    seconds = sum(
        metadata["seconds"][part] for part in ("acting", "simulating", "logging", "learning")
    )
    return metadata["latest"]["timesteps"] / seconds


def train(tree: Path, out: Path) -> None:
    command = [sys.executable, str(tree / "opencda.py"), "-t", "mappo", "--out", str(out), "--json"]
    short = "training.total_timesteps=70000", "evaluation={episodes: 1, validation_episodes: 1}"
    measured_command([*command, *short, "--name", "compiling"], None)
    measured_command([*command, "evaluation.episodes=1"], None)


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument(
        "--run", type=Path, help="the --out of a finished run, in place of a new one"
    )
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        then, now = Path(scratch, "then"), options.run or Path(scratch, "now")
        train(unpacked(options.commit), then)
        if not options.run:
            train(ROOT, now)
        before, after = timesteps_a_second(then), timesteps_a_second(now)
        used, peak = update_gflops(now), peak_gflops()
    print(f"Timesteps a second: {before:,.0f} then, {after:,.0f} now: {after / before:.1f} times")
    print(f"Updates: {used:.0f} GFLOPS, {used / peak:.0%} of the peak of {peak:.0f}")
    sys.exit(0 if after >= GOAL * before else 1)
