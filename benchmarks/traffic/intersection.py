"""How well the learners and the rule-based drivers do at the built-in junction."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import median_low
from typing import NamedTuple

from benchmarks import pictures
from benchmarks.bench import Bench
from benchmarks.runs import config_of
from benchmarks.tables import DELAY, PER_CENT, Figures, Table

# The first has about 100,000 cars, and the others 50,000.
TRAFFIC = {
    "Light": "evaluation.episodes=834",
    "Weaving": "env.lane_choice=any evaluation.episodes=417",
    "Heavy": "env.lane_choice=any env.rate_vph=500 env.max_steps=18000 evaluation.episodes=34",
}
LIGHT, WEAVING, HEAVY = TRAFFIC
# A fifth of the cars, for the planners, which are slow to test.
FEWER = {
    name: f"{text} evaluation.episodes={episodes}"
    for (name, text), episodes in zip(TRAFFIC.items(), (167, 84, 7), strict=True)
}
RIDE = {
    "Braked hard": "hard_braking_rate",
    "Outside comfort": "discomfort_rate",
    "Close passes": "close_pass_rate",
}
HAZARDS = "env.hazards.breakdown_share={0} env.hazards.runner_share={0}".format
FINE_PER_CENT, COUNT = "{:.3%}", "{:,.0f}"
MOST_GB, MOST_SAVING = 2, 0.03
LONG_TIMESTEPS = 100_000_000
MOST_DISCOMFORT = 0.02
RUNGS = (
    "mappo_raw",
    *(f"{preset} env.cues=raw" for preset in ("td3_simple_v4", "sac", "dqn")),
    "mappo env.cues=right_of_way",
    "dqn env.cues=gaps",
)
PICTURED = "mappo", "map_rule", "gap_rule", "traffic_light", "all_way_stop", "reservation"


class Goal(NamedTuple):
    minutes: float  # on one core
    success: Sequence[float]  # in each kind of traffic; 0 where there is no goal
    weaving_delay_s: float = math.inf
    hard_braking: float = 1  # in light traffic


def headline(bench: Bench) -> Table:
    found = bench.test_each(["mappo", "td3_simple_v4", "map_rule"], TRAFFIC)

    def row(name: str) -> list[str]:
        tests = [found[name, traffic].median for traffic in TRAFFIC]
        cells = (f"{test('success_rate'):.3%}, {test('mean_delay_s'):.2f} s" for test in tests)
        return [f"`{name}`", *cells, f"{tests[0]('hard_braking_rate'):.2%}"]

    headings = ["Policy", "300 vehicles an hour in each lane", "300, with lane changes"]
    headings += ["500, with lane changes", "Cars that brake hard, at 300"]
    scene = "env.max_steps=400 env.rate_vph=450 env.lane_choice=any"
    drawn = {
        "intersection.gif": partial(pictures.replay, bench, "mappo", scene),
        "comparison.png": partial(pictures.against_demand, bench, PICTURED),
    }
    return Table(headings, list(map(row, ("mappo", "td3_simple_v4", "map_rule"))), pictures=drawn)


def learners(bench: Bench) -> Table:
    goals = {
        "mappo": Goal(8, (0.99995, 0.9998, 0.997), 1.5, 0.02),
        "td3_simple_v4": Goal(8, (0.998, 0.99, 0), 2, 0.05),
        "sac": Goal(8, (0.998, 0.99, 0), 2, 0.05),
        "dqn": Goal(8, (0.995, 0.98, 0), 3, 0.05),
        "q_learning": Goal(8, (0.97, 0, 0)),
    }
    table = _presets(bench, goals, TRAFFIC, drivers=["map_rule"])
    found = bench.test_each(["mappo", "map_rule"], TRAFFIC)
    own = {
        "`mappo` never gridlocks": not any(found["mappo", HEAVY]["gridlocked_episodes"]),
        "under 2% of `mappo`'s cars pass close": found["mappo", LIGHT].median("close_pass_rate")
        < 0.02,
    }
    for traffic in (WEAVING, HEAVY):
        ours, rule = (
            found[name, traffic].median("collision_rate") for name in ("mappo", "map_rule")
        )
        own[f"`mappo` has a tenth of `map_rule`'s crashes in {traffic}"] = ours <= rule / 10
    return replace(table, goals={**table.goals, **own})


def guided_learners(bench: Bench) -> Table:
    goals = {
        "q_learning_guided": Goal(2, (0.95, 0, 0)),
        "dqn_guided": Goal(4, (0.99, 0, 0)),
        "sac_guided": Goal(10, (0.99, 0, 0)),
        "td3_guided": Goal(5, (0.998, 0.99, 0)),
        "mappo_guided": Goal(4, (0.999, 0.99, 0)),
    }
    return _presets(bench, goals, FEWER, drivers=("rule_based", "gap_rule", "reservation"))


def large_learner(bench: Bench) -> Table:
    return _presets(bench, {"td3_large": Goal(20, (0.995, 0, 0))}, TRAFFIC)


def hazards(bench: Bench) -> Table:
    names, tests = (
        ("mappo", "mappo_careful", "map_rule"),
        {"plain": HAZARDS(0), "risky": HAZARDS(0.02)},
    )
    found = bench.test_each(names, {key: f"{TRAFFIC[LIGHT]} {text}" for key, text in tests.items()})
    rows = [
        [
            f"`{name}`",
            _crashes(found[name, "risky"]),
            found[name, "risky"].spread("hazards.collision_rate", FINE_PER_CENT),
            *(found[name, key].spread("mean_delay_s", DELAY) for key in ("risky", "plain")),
        ]
        for name in names
    ]
    usual, careful = (found[name, "risky"].median("collision_rate") for name in names[:2])
    headings = ["Policy", "Crashes a million", "Crashed, of the other cars", "Delay"]
    goals = {"`mappo_careful` has a quarter of `mappo`'s crashes": careful <= usual / 4}
    return Table([*headings, "Delay without hazards"], rows, goals)


def prize(bench: Bench) -> Table:
    """A long training on one core, and a test on 3 million weaving cars."""
    recipe = (
        f"mappo training.total_timesteps={LONG_TIMESTEPS} training.eval_freq={LONG_TIMESTEPS // 10}"
    )
    cost = bench.train(recipe)[recipe]
    test = bench.test({"": (recipe, "env.lane_choice=any evaluation.episodes=25000")})[""]
    goals = {
        "it takes 30 minutes": cost.median("seconds") <= 1800,
        "under 10 cars in a million crash": test.median("crashes_per_million") < 10,
    }
    row = [_crashes(test), test.spread("mean_delay_s", DELAY), *cost.cost]
    return Table(["Crashes a million", "Delay", "Time", "Memory"], [row], goals)


def ladder(bench: Bench) -> Table:
    """Presets at other levels of cues than their own, with no further tuning."""
    return _driving(bench, RUNGS, FEWER)


def baselines(bench: Bench) -> Table:
    ours, shielded = ("mappo_guided", True), "env.shield=true"
    policies = [
        ("reservation", False),
        ("mappo_guided", False),
        ours,
        ("mappo", True),
        ("vanilla", True),
    ]
    policies += [(name, False) for name in ("all_way_stop", "traffic_light")]
    found = bench.test(
        {
            (name, shield, lanes): (name, f"env.lane_choice={lanes} {shielded * shield}")
            for name, shield in policies
            for lanes in ("dedicated", "any")
        }
    )
    rows = []
    for name, shield in policies:
        tests = [found[name, shield, lanes] for lanes in ("dedicated", "any")]
        overrides = (test.spread("intervention_rate", PER_CENT) if shield else "" for test in tests)
        rows.append([f"`{name}{'+shield' * shield}`", *map(_cell, tests), *overrides])
    usual = {policy: found[*policy, "dedicated"] for policy in policies}
    delay, signal, booked = (
        usual[policy].median("mean_delay_s")
        for policy in (ours, ("traffic_light", False), ("reservation", False))
    )
    safe = ours, *((name, False) for name in ("traffic_light", "all_way_stop", "reservation"))
    goals = {
        "the controllers serve every car": all(usual[p].median("success_rate") == 1 for p in safe),
        "the signal's delay is at most 20 s, and `reservation`'s 4 s": signal <= 20 and booked <= 4,
        "`mappo_guided+shield` has at most a fifth of the signal's delay": delay <= signal / 5,
        "`mappo_guided+shield` has at most the delay of `reservation`": delay <= booked,
    }
    headings = ["Policy", "`dedicated`", "`any`", "Overrides, `dedicated`", "Overrides, `any`"]
    return Table(headings, rows, goals)


def _presets(
    bench: Bench, goals: Mapping[str, Goal], traffic: Mapping[str, str], drivers: Sequence[str] = ()
) -> Table:
    costs, found = bench.train(*goals), bench.test_each(list(goals), traffic)
    table, met = _driving(bench, list(goals), traffic), {}
    for preset, goal in goals.items():
        cost, light = costs[preset], found[preset, LIGHT].median
        delay = found[preset, WEAVING].median("mean_delay_s")
        saving = cost.median("saving") / cost.median("in_all")
        own = {
            f"takes {goal.minutes} minutes": cost.median("seconds") <= 60 * goal.minutes,
            f"needs under {MOST_GB} GB": max(cost["gigabytes"]) < MOST_GB,
            f"spends under {MOST_SAVING:.0%} of its time saving": saving < MOST_SAVING,
            f"weaves with {goal.weaving_delay_s} s of delay": not delay > goal.weaving_delay_s,
            f"has {goal.hard_braking:.0%} brake hard": light("hard_braking_rate")
            <= goal.hard_braking,
            f"is outside comfort for {MOST_DISCOMFORT:.0%}": light("discomfort_rate")
            < MOST_DISCOMFORT,
        }
        for name, least in zip(traffic, goal.success, strict=True):
            own[f"gets {least:.3%} through in {name}"] = (
                found[preset, name].median("success_rate") >= least
            )
        met |= {f"`{preset}` {goal}": holds for goal, holds in own.items()}
    rows = [[*row, *costs[preset].cost] for row, preset in zip(table.rows, goals, strict=True)]
    rows += [[*row, "", ""] for row in _driving(bench, drivers, traffic).rows]
    return Table([*table.headings, "Time", "Memory"], rows, met)


def _driving(bench: Bench, recipes: Sequence[str], traffic: Mapping[str, str]) -> Table:
    found = bench.test_each(recipes, traffic)
    rows = [
        [
            f"`{recipe.split()[0]}`",
            f"`{config_of(recipe).env.cues}`",
            *(_outcome(found[recipe, name]) for name in traffic),
            *(found[recipe, LIGHT].spread(metric, PER_CENT) for metric in RIDE.values()),
        ]
        for recipe in recipes
    ]
    return Table(["Policy", "Cues", *traffic, *RIDE], rows)


def _outcome(test: Figures) -> str:
    success, delay = test.spread("success_rate", FINE_PER_CENT), test.spread("mean_delay_s", DELAY)
    locked = f"<br>{test.spread('gridlocked_episodes', COUNT)} gridlocked"
    return f"{success}<br>{delay}<br>{_crashes(test)}" + locked * any(test["gridlocked_episodes"])


def _crashes(test: Figures) -> str:
    """The crashes in a million cars of the median seed, with that test's 95% interval."""
    figures = (test[f"crashes_per_million{end}"] for end in ("", "_low", "_high"))
    value, low, high = median_low(zip(*figures, strict=True))
    return f"{value:,.0f} [{low:,.0f}, {high:,.0f}]"


def _cell(test: Figures) -> str:
    return f"{test.spread('success_rate', PER_CENT)}<br>{test.spread('mean_delay_s', DELAY)}"
