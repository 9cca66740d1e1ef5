"""Train a preset from scratch on several seeds, and test each result with both lane choices.

    python benchmarks/intersection.py [--preset NAME] [--seeds 1 2 3] [KEY=VALUE ...]

Run it on a quiet machine (Linux or macOS). Each seed gets its own test episodes and an empty
kernel cache, so the time is that of a first run. The exit status is 1 if a goal is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

COMMAND = [sys.executable, str(Path(__file__).resolve().parents[1] / "opencda.py")]

SUCCESS_GOALS = {"dedicated": 0.99, "any": 0.97}
DELAY_GOAL_S = 2.5
TIME_GOALS_S = {"td3_simple_v4": 600, "td3_large": 1500}
MEMORY_GOAL_BYTES = 2e9


def run(arguments: list[str], out: str) -> tuple[dict[str, Any], float, int]:
    """The command's result, its seconds and its peak memory in bytes."""
    started = time.perf_counter()
    with subprocess.Popen(
        [*COMMAND, *arguments, "--out", out, "--json"],
        stdout=subprocess.PIPE,
        env=os.environ | {"NUMBA_CACHE_DIR": f"{out}/kernels"},
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the run failed: {' '.join(arguments)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return json.loads(output), time.perf_counter() - started, peak


def measure(preset: str, seed: int, overrides: list[str], out: str) -> bool:
    """Print a seed's rows, and say whether it met every goal."""
    arguments = ["-t", preset, "--marl", "--seed", str(seed), f"evaluation.seed={seed}", *overrides]
    trained, seconds, peak = run(arguments, out)
    any_lane, _, _ = run([*arguments, "training=false", "env.lane_choice=any"], out)
    met = seconds <= TIME_GOALS_S[preset] and peak <= MEMORY_GOAL_BYTES
    for lanes, result in (("dedicated", trained), ("any", any_lane)):
        score = result["evaluation"]
        met &= score["success_rate"] >= SUCCESS_GOALS[lanes]
        met &= score["mean_delay_s"] <= DELAY_GOAL_S
        cost = f"{seconds:.0f} s | {peak / 1e9:.2f} GB" if result is trained else " | "
        print(
            f"| {seed} | {lanes} | {score['vehicles']:,} | {score['success_rate']:.2%} "
            f"| {score['collision_rate']:.2%} | {score['unfinished_rate']:.2%} "
            f"| {score['mean_delay_s']:.2f} s | {cost} |",
            flush=True,
        )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--preset", default="td3_simple_v4", choices=TIME_GOALS_S)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--keep", type=Path, help="keep the runs under this folder")
    options = parser.parse_args()
    print("| Seed | Lanes | Cars | Success | Collisions | Unfinished | Delay | Time | Memory |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        met = [
            measure(options.preset, seed, options.overrides, f"{options.keep or scratch}/{seed}")
            for seed in options.seeds
        ]
    print(f"\n{sum(met)} of {len(met)} seeds met every goal.")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
