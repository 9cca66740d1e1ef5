"""Limits on a cost, a dial between two aims, and cars that talk."""

from itertools import pairwise

import numpy as np

from benchmarks.bench import Bench
from benchmarks.runs import config_of
from benchmarks.tables import DELAY, PER_CENT, TIME, Table

LIMITS = 0.005, 0.05
HEAVY = "env.rate_vph=500 env.lane_choice=any"
SILENT = "mappo_talking MARL.mappo.encoder=max_pool"  # the same settings, without messages
FUEL = "{:.1f} mL"


def costs(bench: Bench) -> Table:
    recipes = {
        limit: f"mappo_constrained MARL.mappo.cost_limits.hard_braking={limit}" for limit in LIMITS
    }
    trained, env = bench.train(*recipes.values()), config_of("mappo_constrained").env
    traffic = " ".join(
        f"env.{key}={env.label_of(key)}" for key in ("rate_vph", "lane_choice", "vehicle")
    )
    tests = {f"A limit of {limit:.1%}": (recipe, "") for limit, recipe in recipes.items()}
    found = bench.test(tests | {"`map_rule`": ("map_rule", traffic)})
    columns = {"hard_braking_rate": PER_CENT, "mean_delay_s": DELAY, "success_rate": PER_CENT}
    times = [*(each.spread("training", TIME) for each in trained.values()), "-"]
    rows = [
        [name, *(each.spread(*column) for column in columns.items()), time]
        for (name, each), time in zip(found.items(), times, strict=True)
    ]
    tight, loose, _ = found.values()
    goals = {
        f"at most {1.5 * limit:.2%} brake hard": each.median("hard_braking_rate") <= 1.5 * limit
        for limit, each in zip(LIMITS, (tight, loose), strict=True)
    }
    is_quicker = loose.median("mean_delay_s") < tight.median("mean_delay_s")
    goals["the looser limit has less delay"] = is_quicker
    return Table(["Policy", "Hard braking", "Mean delay", "Success", "Training"], rows, goals)


def dial(bench: Bench) -> Table:
    weights = np.linspace(*config_of("mappo_dial").env.reward.delay, 5).round(3)
    tests = {f"{weight:g}": ("mappo_dial", f"env.preference.delay={weight}") for weight in weights}
    found = bench.test(tests | {"`map_rule`": ("map_rule", "")})
    columns = {
        "mean_delay_s": DELAY,
        "fuel_ml": FUEL,
        "discomfort_rate": PER_CENT,
        "success_rate": PER_CENT,
    }
    rows = [[name, *(each.spread(*c) for c in columns.items())] for name, each in found.items()]
    delay, fuel, _, success = ([found[key].median(name) for key in tests] for name in columns)
    goals = {
        "delay rises from each setting to the next": all(a < b for a, b in pairwise(delay)),
        "fuel falls from each setting to the next": all(a > b for a, b in pairwise(fuel)),
        "fuel falls by 10% in all": fuel[-1] <= 0.9 * fuel[0],
        "99.9% get through at each setting": min(success) >= 0.999,
    }
    return Table(
        ["Weight of `delay`", "Mean delay", "Fuel", "Outside comfort", "Success"], rows, goals
    )


def talking(bench: Bench) -> Table:
    """`vanilla` is the only rule on `raw` cues, and `map_rule` knows more than these learners."""
    trained = bench.train("mappo_talking", "mappo_raw", SILENT)
    policies = *trained, "vanilla", "map_rule"
    found = bench.test_each(policies, {"light": "", "heavy": HEAVY})
    rows = [
        [
            f"`{policy}`",
            *(
                found[policy, traffic].spread("collision_rate", PER_CENT)
                for traffic in ("light", "heavy")
            ),
            found[policy, "heavy"].spread("mean_delay_s", DELAY),
            trained[policy].spread("training", TIME) if policy in trained else "-",
        ]
        for policy in policies
    ]
    talks, silent, _ = (found[policy, "heavy"].median("collision_rate") for policy in trained)
    goals = {"talking halves the crashes in heavy traffic": talks <= silent / 2}
    return Table(
        ["Policy", "Crashed, light", "Crashed, heavy", "Delay, heavy", "Training"], rows, goals
    )
