"""Tunes `map_rule` by the cross-entropy method, on the traffic that the learners train on.

python benchmarks/traffic/tune_map_rule.py junction|streets [GENERATIONS]
"""

import sys

import numpy as np

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.drivers.map_rule import ON_NETWORKS, TUNED, MapRule, Tuning
from opencda_marl.worlds.traffic.world import IntersectionWorld

CANDIDATES, ELITE = 24, 6
# The settings, the mix and the tuning to start from.
PLACES = {
    "junction": (
        {"num_worlds": 20, "drain_steps": 600},
        {"rate_vph": [300, 300, 350], "lane_choice": ["any"]},
        TUNED,
    ),
    "streets": (
        {"num_worlds": 48, "drain_steps": 800, "map": "streets"},
        {"rate_vph": [250, 350, 450]},
        ON_NETWORKS,
    ),
}
# In seconds of delay.
COSTS = {
    "mean_delay_s": 1,
    "collision_rate": 300,
    "unfinished_rate": 300,
    "close_pass_rate": 10,
    "hard_braking_rate": 5,
}


def main(place: str, generations: int = 20) -> None:
    settings, mix, start = PLACES[place]
    config = IntersectionConfig(max_steps=1600, **settings)
    world, rng = IntersectionWorld(config, mix=mix, validation=True), np.random.default_rng(0)
    mean = np.array(start)
    spread = 0.35 * np.maximum(np.abs(mean), 0.2)
    for generation in range(generations):
        drawn = mean + spread * rng.standard_normal((CANDIDATES, len(mean)))
        drawn = drawn.clip(min=0.01)
        rules = [MapRule(None, config.vehicle.limits, Tuning(*row.tolist())) for row in drawn]
        results = [evaluate(world, rule, world.num_worlds, generation).summary for rule in rules]
        costs = [sum(cost * (each[name] or 0) for name, cost in COSTS.items()) for each in results]
        best = np.argsort(costs)[:ELITE]
        spread = 0.7 * spread + 0.3 * np.sqrt(((drawn[best] - mean) ** 2).mean(axis=0))
        mean = drawn[best].mean(axis=0)
        figures = {name: round(np.mean([results[at][name] for at in best]), 4) for name in COSTS}
        print(generation, *(f"{name} {value}" for name, value in figures.items()), flush=True)
    print(Tuning(*mean.round(2).tolist()))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
