"""Ten times the worlds, the buffer and the traffic, and a sweep on every core.

python benchmarks/scaling.py [sizes] [traffic] [sweep]
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from runner import measured

SWEEP_GOAL, NOISE, GROWTH_GOAL = 1.7, 1.1, 12
TIMESTEPS = 400_000
BASE = ["-t", "dqn", f"training={{total_timesteps: {TIMESTEPS}, eval_freq: 0, checkpoint_freq: 0}}"]
BASE += ["MARL.dqn.memory_size=40000", "evaluation={episodes: 1, validation_episodes: 1}"]
SIZES = {
    "32 worlds, 40,000 rows": ["env.num_worlds=32"],
    "320 worlds": ["env.num_worlds=320"],
    "400,000 rows": ["env.num_worlds=32", "MARL.dqn.memory_size=400000"],
}


def sizes(folder: Path) -> bool:
    found = []
    print("| `dqn` with | Microseconds for each decision | Memory |\n|---|--:|--:|")
    for number, (label, overrides) in enumerate(SIZES.items()):
        result, _, gigabytes = measured(
            [*BASE, *overrides], out := folder / str(number), None, False
        )
        seconds = json.loads((out / "checkpoints/dqn/metadata.json").read_text())["seconds"]
        each = (
            1e6
            * (sum(seconds.values()) - seconds["saving"] - seconds["validating"])
            / result["timesteps"]
        )
        found.append((each, gigabytes))
        print(f"| {label} | {each:.1f} | {gigabytes:.2f} GB |", flush=True)
    (usual, memory), *larger = found
    return all(each <= NOISE * usual and gigabytes <= 10 * memory for each, gigabytes in larger)


def traffic(folder: Path) -> bool:
    """Many episodes, so that start-up does not hide the growth."""

    def cost(*overrides: str, episodes: int = 400) -> tuple[float, float]:
        command = ["-t", "rule_based", f"evaluation.episodes={episodes}", *overrides]
        return measured(command, folder, None, False)[1:]

    longer = "env.max_steps=24000"
    cost("env.record_file=usual.json", episodes=1)
    cost("env.record_file=long.json", longer, episodes=1)
    usual, recorded = cost(), cost(f"env.replay_file={folder / 'usual.json'}")
    pairs = {
        "Demand": (usual, cost("env.rate_vph=3000")),
        "Episode length": (usual, cost(longer)),
        "Recording": (recorded, cost(f"env.replay_file={folder / 'long.json'}", longer)),
    }
    print("\n| Ten times the | Time | Memory |\n|---|--:|--:|")
    for label, ((seconds, memory), (more_seconds, more_memory)) in pairs.items():
        times = f"{seconds:.1f} s to {more_seconds:.1f} s"
        print(f"| {label} | {times} | {memory:.2f} GB to {more_memory:.2f} GB |")
    growths = (
        b / a for before, after in pairs.values() for a, b in zip(before, after, strict=True)
    )
    return max(growths) <= GROWTH_GOAL


def sweep(folder: Path) -> bool:
    command = ["sweep", "q_learning", "--seeds", "4", "--jobs"]
    one, two = (measured([*command, jobs], folder / f"jobs-{jobs}", 1, False)[1] for jobs in "12")
    print(
        f"\nFour runs: {one:.0f} s one after another, {two:.0f} s two at a time; "
        f"{one / two:.2f} times"
    )
    return one / two >= SWEEP_GOAL


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["sizes", "traffic", "sweep"])
    with TemporaryDirectory() as folder:
        met = [globals()[part](Path(folder)) for part in parser.parse_args().parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
