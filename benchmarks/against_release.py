"""Run every preset briefly here and in an earlier commit, in turn, and compare results and time.

python benchmarks/against_release.py 6b5499b
"""

import argparse
import io
import json
import statistics
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from runner import measured_command

from opencda_marl.config import load_config
from opencda_marl.config.presets import FORMERLY

ROOT = Path(__file__).resolve().parents[1]
# Each is long enough for updates to shape the later episodes. A driver has no budget.
TIMESTEPS = {
    "td3_guided": 40_000,
    "td3_large_guided": 15_000,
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
    "pendulum_td3": 3_000,
    "pendulum_sac": 3_000,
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


def steady_rates(preset: str) -> list[str]:
    """Release 0.2 lowered the learning rates one update sooner."""
    marl = load_config(preset).MARL
    return [f"MARL.{marl.section}.final_lr_share=1"] * hasattr(marl.settings, "final_lr_share")


def outcome(tree: Path, preset: str, threads: int) -> tuple[Any, float, float]:
    """What the run gave, its seconds in the training loop, and those of the whole command."""
    with TemporaryDirectory() as out:
        former = {guided: name for name, guided in FORMERLY.items() if tree != ROOT}
        budget = f"training.total_timesteps={TIMESTEPS[preset]}"
        command = [
            sys.executable,
            str(tree / "opencda.py"),
            "-t",
            former.get(preset, preset),
            budget,
            *SHORT,
            *steady_rates(preset),
        ]
        quiet = ["logging.level=error", "--out", out, "--name", preset, "--json"]
        result, seconds, _ = measured_command([*command, *quiet], threads)
        episodes = {
            file.parent.name: pd.read_csv(file, dtype=str).drop(
                columns=NOT_COMPARED, errors="ignore"
            )
            for file in Path(out).glob("metrics_history/*/episodes.csv")
        }
        metadata = Path(out).glob("checkpoints/*/metadata.json")
        training = sum(sum(json.loads(file.read_text())["seconds"].values()) for file in metadata)
    tested = {key: value for key, value in result["evaluation"].items() if key not in NOT_COMPARED}
    return (episodes, tested), training, seconds


def same_results(then: Any, now: Any) -> bool:
    """In every column and figure that the earlier commit had."""
    (old_episodes, old_test), (episodes, test) = then, now
    return (
        old_episodes.keys() == episodes.keys()
        and all(
            old.equals(episodes[run].reindex(columns=old.columns))
            for run, old in old_episodes.items()
        )
        and old_test.items() <= test.items()
    )


def unpacked(commit: str) -> Path:
    """Kept between calls, with its compiled kernels."""
    tree = ROOT / ".venv" / "releases" / commit
    if not tree.exists():
        packed = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(tree, filter="data")
    return tree


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--presets", nargs="+", default=list(TIMESTEPS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1, help="the times are medians")
    options = parser.parse_args()
    trees, all_alike = (unpacked(options.commit), ROOT), True
    print("| Preset | Results | Training then | Now | Command then | Now |")
    print("|---|---|--:|--:|--:|--:|")
    for preset in options.presets:
        pairs = [
            [outcome(tree, preset, options.threads) for tree in trees]
            for _ in range(options.repeats)
        ]
        all_alike &= (alike := all(same_results(then[0], now[0]) for then, now in pairs))
        times = (
            f"{statistics.median(pair[side][clock] for pair in pairs):.1f} s"
            for clock in (1, 2)
            for side in (0, 1)
        )
        verdict = "identical" if alike else "DIFFERENT"
        print(f"| `{preset}` | {verdict} | {' | '.join(times)} |", flush=True)
    sys.exit(0 if all_alike else 1)
