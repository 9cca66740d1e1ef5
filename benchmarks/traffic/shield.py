"""Collisions behind the shield under reckless policies, and what the shield costs."""

import time
from collections import Counter
from itertools import count, product
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.bench import Bench, Cores
from benchmarks.tables import PER_CENT, Table
from opencda_marl.contracts.progress import Stopwatch
from opencda_marl.contracts.world import View
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import TOP_SPEED_MPS
from opencda_marl.worlds.traffic.drivers.safety.shield import Shield

RATES, LANE_CHOICES, WORLDS = range(100, 700, 100), ("dedicated", "any"), 32
NO_FEATURES = {"hazard": 0, "idling": 0}  # the reward plays no part here, and these terms are slow
COST_EPISODES = {300: 100, 600: 16}
LEAST_CARS, MOST_COST, LEAST_SERVED = 1_000_000, 2, 0.99


class Reckless:
    """`random` draws each target anew, and `jerking` draws between a stop and full speed.

    `braking` goes flat out, but stops dead now and then.
    """

    KINDS = ("random", "jerking", "flat_out", "braking")

    def __init__(self, kind: str, seed: int) -> None:
        self.kind, self.rng, self.steps = kind, np.random.default_rng(seed), count()

    def act(self, view: View) -> np.ndarray:
        ids, step = view.agent_ids[:, None], next(self.steps)
        if self.kind == "random":
            return self.rng.uniform(0, TOP_SPEED_MPS, ids.shape)
        if self.kind == "jerking":
            return TOP_SPEED_MPS * (self.rng.random(ids.shape) < 0.7)
        # Each car has its own rhythm: 2.5 s of braking in every 6 to 15.
        stops = (step + 7 * ids) % (24 + ids % 37) < 10
        return np.where(stops & (self.kind == "braking"), 0.0, TOP_SPEED_MPS)


def shield_collisions(bench: Bench) -> Table:
    """Demands run from 100 to 600 vph, and half of the episodes have varied vehicles."""
    cases = {
        (kind, lanes): (kind, lanes, bench.size(RATES, RATES[:1]), bench.size(WORLDS, 1))
        for kind, lanes in product(Reckless.KINDS, LANE_CHOICES)
    }
    found, names = bench.run(collisions, cases), ("episodes", "cars", "crashed")
    sums = {case: [sum(found[case][name]) for name in names] for case in cases}
    _, cars, crashed = in_all = np.sum(list(sums.values()), axis=0)
    rows = [[f"`{kind}`", f"`{lanes}`", *each] for (kind, lanes), each in sums.items()]
    rows = [
        [a, b, *(f"{n:,.0f}" for n in rest)] for a, b, *rest in [*rows, ["All", "Both", *in_all]]
    ]
    goals = {f"none of at least {LEAST_CARS:,} cars crashes": cars >= LEAST_CARS and not crashed}
    return Table(["Policy", "Lane choice", "Episodes", "Cars that drove", "Crashed"], rows, goals)


def collisions(kind: str, lanes: str, rates: range, worlds: int, seed: int) -> Counter:
    tally: Counter = Counter()
    for number, (rate, varied) in enumerate(product(rates, (True, False))):
        scenario = {"lane_choice": lanes, "rate_vph": rate, "vary_vehicles": varied}
        config = IntersectionConfig(
            shield=True, num_worlds=worlds, drain_steps=0, reward=NO_FEATURES, **scenario
        )
        own = 100 * seed + number
        for episode in evaluate(make_world(config), Reckless(kind, own), worlds, own).episodes:
            # Cars that never left their queue could not crash, and so are not counted.
            drove = int((episode.agents["decisions"] > 0).sum())
            tally.update(episodes=1, cars=drove, crashed=int(episode.totals["crashed"]))
    return tally


def shield_cost(bench: Bench) -> Table:
    """At 600 vph, the cars that do not get through are still queueing when the episode ends."""
    cases = {
        (rate, lanes): (rate, lanes, bench.size(episodes, 1))
        for (rate, episodes), lanes in product(COST_EPISODES.items(), LANE_CHOICES)
    }
    found = bench.run(cost, cases, Cores.ONE_ALONE)
    rows = [
        [
            f"{rate} vph",
            f"`{lanes}`",
            each.spread("served", PER_CENT),
            each.spread("cost", "{:.2f}"),
        ]
        for (rate, lanes), each in found.items()
    ]
    served = min(found[300, lanes].median("served") for lanes in LANE_CHOICES)
    goals = {
        f"the cost is at most {MOST_COST}": all(
            f.median("cost") <= MOST_COST for f in found.values()
        ),
        f"{LEAST_SERVED:.0%} get through at 300 vph": served >= LEAST_SERVED,
    }
    return Table(["Demand", "Lane choice", "Success", "Cost"], rows, goals)


def cost(rate: int, lanes: str, episodes: int, seed: int) -> dict[str, float]:
    """The cost is the time of a test of `vanilla`, divided by that time less the shield's part."""
    stopwatch, filtering = Stopwatch(), Shield.filter

    def timed_filter(*arguments: Any, **named: Any) -> np.ndarray:
        with stopwatch.measure("shield"):
            return filtering(*arguments, **named)

    config = IntersectionConfig(shield=True, rate_vph=rate, lane_choice=lanes, num_worlds=episodes)
    with patch.object(Shield, "filter", timed_filter):
        world, vanilla = make_world(config), make_driver("vanilla")
        view = world.reset(seed)
        for _ in range(200):  # so that the kernels are loaded
            view = world.step(vanilla.act(view)).view
        stopwatch.seconds.clear()
        started = time.perf_counter()
        served = evaluate(world, vanilla, episodes, seed).summary["success_rate"]
        seconds = time.perf_counter() - started
    return {"served": served, "cost": seconds / (seconds - stopwatch.total)}
