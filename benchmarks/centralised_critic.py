"""MAPPO against independent PPO and random actions, on the same episodes of simple_spread.

The exit status is 1 unless MAPPO is clearly above random, not clearly below IPPO, and in time.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from runner import options_parser, run
from scipy import stats

from opencda_marl.config import load_config
from opencda_marl.contracts.seeding import Stream, derive_seed
from opencda_marl.contracts.spec import ActionSpec
from opencda_marl.contracts.world import View
from opencda_marl.envs import make_world
from opencda_marl.evaluation.evaluator import evaluate

PRESET = "simple_spread_mappo"
LEARNERS = {"MAPPO": (), "IPPO": ("MARL.mappo.use_centralized_critic=false",)}
TIME_GOAL_S, MEMORY_GOAL_GB = 600, 2


class Random:
    def __init__(self, action: ActionSpec, seed: int) -> None:
        self._action, self._rng = action, np.random.default_rng(seed)

    def act(self, view: View) -> np.ndarray:
        return self._action.to_world(self._action.sample(len(view.agent_ids), self._rng))


def random_return(seed: int) -> float | None:
    config = load_config(PRESET)
    world, episodes = make_world(config.env), config.evaluation.episodes
    policy = Random(world.spec.action, seed)
    return evaluate(world, policy, episodes, derive_seed(seed, Stream.TEST)).summary["mean_return"]


def main() -> None:
    options = options_parser(__doc__).parse_args()
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        folder = options.keep or Path(scratch)
        jobs = {
            name: [
                pool.submit(run, PRESET, seed, folder / f"{name}-{seed}", options.threads, *keys)
                for seed in options.seeds
            ]
            for name, keys in LEARNERS.items()
        }
        runs = {name: [job.result() for job in jobs[name]] for name in jobs}
    returns = {name: np.array([r.evaluation["mean_return"] for r in runs[name]]) for name in runs}
    returns["Random"] = np.array([random_return(seed) for seed in options.seeds])
    for other in ("IPPO", "Random"):
        returns[f"MAPPO less {other}"] = returns["MAPPO"] - returns[other]
    intervals = {name: stats.ttest_1samp(v, 0).confidence_interval() for name, v in returns.items()}
    print("| Policy | Mean return | 95% interval over seeds |\n|---|--:|--:|")
    for name, (low, high) in intervals.items():
        print(f"| {name} | {returns[name].mean():.2f} | {low:.2f} to {high:.2f} |")
    seconds = median(result.seconds for result in runs["MAPPO"])
    gigabytes = max(result.gigabytes for result in runs["MAPPO"])
    print(f"\nMAPPO took {seconds:.0f} s and {gigabytes:.2f} GB.")
    learnt = intervals["MAPPO less Random"].low > 0 and intervals["MAPPO less IPPO"].high >= 0
    sys.exit(0 if learnt and seconds <= TIME_GOAL_S and gigabytes <= MEMORY_GOAL_GB else 1)


if __name__ == "__main__":
    main()
