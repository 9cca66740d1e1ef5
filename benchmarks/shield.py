"""Count collisions behind the shield under reckless policies, and measure what the shield costs.

The exit status is 1 if a goal is missed.
"""

import argparse
import sys
import time
from itertools import count, product
from statistics import median

import numpy as np

from opencda_marl.core.world import Policy, View
from opencda_marl.envs import make_driver, make_world
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.constants import TOP_SPEED_MPS
from opencda_marl.evaluation.evaluator import evaluate

RATES, LANE_CHOICES, WORLDS = range(100, 700, 100), ("dedicated", "any"), 32
NO_FEATURES = {"hazard": 0, "idling": 0}  # the reward plays no part here, and these terms are slow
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
        for kind, lanes, rate, varied in product(Reckless.KINDS, LANE_CHOICES, RATES, (True, False)):
            scenario = {"lane_choice": lanes, "rate_vph": rate, "vary_vehicles": varied}
            world = make_world(IntersectionConfig(shield=True, num_worlds=WORLDS, reward=NO_FEATURES, **scenario))
            result = evaluate(world, Reckless(kind, seed), WORLDS, seed := seed + 1)
            episodes += WORLDS
            # Those that never left their queue would flatter the count.
            cars += sum(int((e.agents["decisions"] > 0).sum()) for e in result.episodes)
            crashed += sum(e.totals["crashed"] for e in result.episodes)
        print(f"{crashed} collisions among {cars:,} cars that drove, in {episodes:,} episodes", flush=True)
    return int(crashed)


def timed(policy: Policy, seed: int, **scenario: object) -> tuple[float, float]:
    """Seconds for each vehicle-tick, and the share of cars served."""
    world, started = make_world(IntersectionConfig(num_worlds=50, **scenario)), time.perf_counter()
    summary = evaluate(world, policy, 50, seed).summary
    return (time.perf_counter() - started) / summary["agent_ticks"], summary["success_rate"]


def measure_cost(seed: int) -> bool:
    vanilla, met = make_driver("vanilla"), True
    timed(vanilla, seed, shield=True, max_steps=100)
    for lanes in LANE_CHOICES:
        runs = [
            [timed(vanilla, seed + n, lane_choice=lanes, shield=on) for on in (False, True)]
            for n in range(3)
        ]
        cost = median(shielded[0] / bare[0] for bare, shielded in runs)
        served = median(shielded[1] for _, shielded in runs)
        print(f"vanilla, {lanes}: {served:.2%} served, at {cost:.2f} times the cost of a vehicle-tick")
        met &= cost <= MOST_COST and served >= LEAST_SERVED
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
