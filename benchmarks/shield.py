"""Count collisions behind the shield under reckless policies, and measure what the shield costs.

The exit status is 1 if a goal is missed.
"""

import argparse
import sys
import time
from itertools import count, product
from typing import Any
from unittest.mock import patch

import numpy as np

from opencda_marl.contracts.progress import Stopwatch
from opencda_marl.contracts.world import View
from opencda_marl.envs import make_driver, make_world
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.constants import TOP_SPEED_MPS
from opencda_marl.envs.traffic.safety.shield import Shield
from opencda_marl.evaluation.evaluator import evaluate

RATES, LANE_CHOICES, WORLDS = range(100, 700, 100), ("dedicated", "any"), 32
NO_FEATURES = {"hazard": 0, "idling": 0}  # the reward plays no part here, and these terms are slow
COST_EPISODES = {300: 100, 600: 16}
MOST_COST, LEAST_SERVED = 2, 0.99


class Reckless:
    """`random` draws each target anew; `braking` goes flat out, but stops dead now and then."""

    KINDS = ("random", "flat_out", "braking")

    def __init__(self, kind: str, seed: int) -> None:
        self.kind, self.rng, self.steps = kind, np.random.default_rng(seed), count()

    def act(self, view: View) -> np.ndarray:
        ids, step = view.agent_ids[:, None], next(self.steps)
        if self.kind == "random":
            return self.rng.uniform(0, TOP_SPEED_MPS, ids.shape)
        # Each car has its own rhythm: 2.5 s of braking in every 6 to 15.
        stops = (step + 7 * ids) % (24 + ids % 37) < 10
        return np.where(stops & (self.kind == "braking"), 0.0, TOP_SPEED_MPS)


def count_collisions(least_cars: int, seed: int) -> int:
    cars = crashed = episodes = 0
    while cars < least_cars:
        for kind, lanes, rate, varied in product(
            Reckless.KINDS, LANE_CHOICES, RATES, (True, False)
        ):
            scenario = {"lane_choice": lanes, "rate_vph": rate, "vary_vehicles": varied}
            world = make_world(
                IntersectionConfig(
                    shield=True, num_worlds=WORLDS, drain_steps=0, reward=NO_FEATURES, **scenario
                )
            )
            result = evaluate(world, Reckless(kind, seed), WORLDS, seed := seed + 1)
            episodes += WORLDS
            # Those that never left their queue would flatter the count.
            cars += sum(int((e.agents["decisions"] > 0).sum()) for e in result.episodes)
            crashed += sum(e.totals["crashed"] for e in result.episodes)
        print(
            f"{crashed} collisions among {cars:,} cars that drove, in {episodes:,} episodes",
            flush=True,
        )
    return int(crashed)


def measure_cost(seed: int) -> bool:
    """The whole evaluation of `vanilla`, against the same without the time spent in the filter."""
    met, stopwatch, filtering = True, Stopwatch(), Shield.filter

    def timed_filter(*arguments: Any) -> np.ndarray:
        with stopwatch.measure("shield"):
            return filtering(*arguments)

    with patch.object(Shield, "filter", timed_filter):
        for rate, lanes in product((300, 600), LANE_CHOICES):
            scenario = {"rate_vph": rate, "lane_choice": lanes, "num_worlds": COST_EPISODES[rate]}
            world, vanilla = (
                make_world(IntersectionConfig(shield=True, **scenario)),
                make_driver("vanilla"),
            )
            view = world.reset(seed)
            for _ in range(20):  # so that the kernels are loaded
                view = world.step(vanilla.act(view)).view
            stopwatch.seconds.clear()
            started = time.perf_counter()
            summary = evaluate(world, vanilla, COST_EPISODES[rate], seed).summary
            seconds, served = time.perf_counter() - started, summary["success_rate"]
            cost = seconds / (seconds - stopwatch.total)
            print(
                f"{rate} vph, {lanes}: {served:.2%} served, at {cost:.2f} times the cost",
                flush=True,
            )
            met &= cost <= MOST_COST and (served >= LEAST_SERVED or rate > 300)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cars", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=301)
    options = parser.parse_args()
    met = measure_cost(options.seed)
    sys.exit(0 if count_collisions(options.cars, options.seed) == 0 and met else 1)


if __name__ == "__main__":
    main()
