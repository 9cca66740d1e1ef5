"""Train presets from scratch on several seeds, and compare the medians with their goals.

The exit status is 1 if a goal is missed.
"""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from runner import Run, options_parser, run

MEMORY_GOAL_GB = 2
SAVING_GOAL = 0.03
LIGHT = "training=false", "evaluation.episodes=256"  # about 30,000 cars


class Goal(NamedTuple):
    metric: str
    least: float
    minutes: float = math.inf
    least_with_any_lane: float = 0
    least_in_heavy_traffic: float = 0
    delay_s: float = math.inf


GOALS = {
    "td3_simple_v4": Goal("success_rate", 0.995, 5, least_with_any_lane=0.97, delay_s=1),
    "mappo": Goal("success_rate", 0.999, 4, 0.99, least_in_heavy_traffic=0.97, delay_s=1),
    "mappo_raw": Goal("success_rate", 0.99, 5, delay_s=2),
    "sac": Goal("success_rate", 0.99, 6),
    "td3_large": Goal("success_rate", 0.995, 20),
    "td3_guided": Goal("success_rate", 0.998, 5, least_with_any_lane=0.99, delay_s=2.5),
    "mappo_guided": Goal("success_rate", 0.999, 4, least_in_heavy_traffic=0.99),
    "sac_guided": Goal("success_rate", 0.99, 10),
    "dqn": Goal("success_rate", 0.99, 4),
    "q_learning": Goal("success_rate", 0.95, 2),
    "pendulum_td3": Goal("mean_return", -200),
    "pendulum_sac": Goal("mean_return", -200),
    "pendulum_mappo": Goal("mean_return", -250),
    "cartpole_dqn": Goal("mean_return", 475),
    "taxi_q_learning": Goal("mean_return", 7.5),
}


def measure(preset: str, seed: int, folder: Path, options: Any) -> list[Run]:
    """The training and, at the intersection, that checkpoint with lane changes, twice."""
    job = (preset, seed, folder / f"{preset}-{seed}", options.threads, *options.set)
    at_junction = GOALS[preset].metric == "success_rate"
    runs = [run(*job)]
    if at_junction:
        runs[0] = runs[0]._replace(evaluation=run(*job, *LIGHT).evaluation)
    if at_junction:
        runs.append(run(*job, "training=false", "env.lane_choice=any", "evaluation.episodes=90"))
        heavy = "env.lane_choice=any", "env.rate_vph=500", "evaluation.episodes=52"
        runs.append(run(*job, "training=false", *heavy))
    return runs


def spread(runs: tuple[Run, ...], key: str, style: str) -> str:
    values = [result.evaluation[key] for result in runs]
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def report(preset: str, by_seed: list[list[Run]]) -> bool:
    """Print a preset's row, and say whether it met its goals."""
    goal, tests = GOALS[preset], list(zip(*by_seed, strict=True))
    seconds = median(result.seconds for result in tests[0])
    gigabytes = max(result.gigabytes for result in tests[0])
    saving = max(result.saving_share for result in tests[0])
    met = seconds <= 60 * goal.minutes and gigabytes <= MEMORY_GOAL_GB and saving < SAVING_GOAL
    cells = []
    goals = goal.least, goal.least_with_any_lane, goal.least_in_heavy_traffic
    for runs, least in zip(tests, goals, strict=False):
        met &= median(result.evaluation[goal.metric] for result in runs) >= least
        if goal.metric == "mean_return":
            cells.append(spread(runs, goal.metric, ".2f"))
            continue
        delay = median(result.evaluation["mean_delay_s"] for result in runs)
        met &= delay <= goal.delay_s or runs is not tests[0]
        cells += [spread(runs, goal.metric, ".2%"), f"{delay:.2f} s"]
    cells += [
        f"{seconds:.0f} s",
        f"{gigabytes:.2f} GB",
        f"{saving:.1%} saving",
        "met" if met else "MISSED",
    ]
    print(f"| `{preset}` | {' | '.join(cells)} |", flush=True)
    return met


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("presets", nargs="*", default=list(GOALS), help=", ".join(GOALS))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    if unknown := set(options.presets) - GOALS.keys():
        parser.error(f"no goal for {', '.join(unknown)}")
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        folder = options.keep or Path(scratch)
        jobs = {
            preset: [pool.submit(measure, preset, seed, folder, options) for seed in options.seeds]
            for preset in options.presets
        }
        met = [report(preset, [job.result() for job in jobs[preset]]) for preset in jobs]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
