"""How well the learners and the rule-based drivers do at the built-in junction."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from benchmarks import pictures
from benchmarks.bench import Bench
from benchmarks.runs import config_of
from benchmarks.tables import DELAY, PER_CENT, Figures, Table

# The first has about 30,000 cars, and the others 10,000.
TRAFFIC = {
    "300 vph, `dedicated`": "evaluation.episodes=256",
    "300 vph, `any`": "env.lane_choice=any evaluation.episodes=90",
    "500 vph, `any`": "env.lane_choice=any env.rate_vph=500 evaluation.episodes=52",
}
LIGHT, *_ = TRAFFIC
MOST_GB, MOST_SAVING = 2, 0.03
# DQN has no neighbours by default, and without a planner its ego features say little of them.
NEIGHBOURS = "'MARL.dqn={max_neighbours: 5, encoder: max_pool}'"
RUNGS = (
    *(f"{preset} env.cues=raw" for preset in ("td3_simple_v4", "sac", "q_learning")),
    *(f"dqn env.cues={cues} {NEIGHBOURS}" for cues in ("raw", "map")),
    "mappo env.cues=right_of_way",
    *(f"{preset} env.cues=gaps" for preset in ("dqn", "q_learning")),
)
PICTURED = "mappo", "vanilla", "gap_rule", "traffic_light", "all_way_stop", "reservation"


class Goal(NamedTuple):
    minutes: float
    success: Sequence[float]  # in each kind of traffic; 0 where there is no goal
    delay_s: float = math.inf  # in the first kind of traffic


def headline(bench: Bench) -> Table:
    presets = "mappo", "td3_simple_v4"
    costs, found = bench.train(*presets), bench.test_each([*presets, "behavior"], TRAFFIC)
    times = {name: f"{cost.median('seconds'):.0f} s" for name, cost in costs.items()}

    def medians(test: Figures) -> str:
        return f"{test.median('success_rate'):.2%}, {test.median('mean_delay_s'):.2f} s"

    rows = [
        [f"`{name}`", time, *(medians(found[name, traffic]) for traffic in TRAFFIC)]
        for name, time in (times | {"behavior": ""}).items()
    ]
    headings = ["Policy", "Trains and tests in", "300 vehicles an hour in each lane"]
    headings += ["300, with lane changes", "500, with lane changes"]
    scene = "env.max_steps=400 env.rate_vph=450 env.lane_choice=any"
    drawn = {
        "intersection.gif": partial(pictures.replay, bench, "mappo", scene),
        "comparison.png": partial(pictures.against_demand, bench, PICTURED),
    }
    return Table(headings, rows, pictures=drawn)


def learners(bench: Bench) -> Table:
    goals = {
        "mappo": Goal(4, (0.999, 0.99, 0.97), delay_s=1),
        "mappo_raw": Goal(5, (0.99, 0, 0), delay_s=2),
        "td3_simple_v4": Goal(5, (0.995, 0.97, 0), delay_s=1),
        "sac": Goal(6, (0.99, 0, 0)),
    }
    return _presets(bench, goals, drivers=("vanilla", "behavior"))


def guided_learners(bench: Bench) -> Table:
    goals = {
        "q_learning_guided": Goal(2, (0.95, 0, 0)),
        "dqn_guided": Goal(4, (0.99, 0, 0)),
        "sac_guided": Goal(10, (0.99, 0, 0)),
        "td3_guided": Goal(5, (0.998, 0.99, 0), delay_s=2.5),
        "mappo_guided": Goal(4, (0.999, 0, 0.99)),
    }
    return _presets(bench, goals, drivers=("rule_based", "gap_rule", "reservation"))


def large_learner(bench: Bench) -> Table:
    return _presets(bench, {"td3_large": Goal(20, (0.995, 0, 0))})


def ladder(bench: Bench) -> Table:
    """Presets at other levels of cues than their own, with no further tuning."""
    return _driving(bench, RUNGS)


def baselines(bench: Bench) -> Table:
    ours, shielded = ("mappo_guided", True), "env.shield=true"
    policies = [("reservation", False), ("mappo_guided", False), ours, ("vanilla", True)]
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


def _presets(bench: Bench, goals: Mapping[str, Goal], drivers: Sequence[str] = ()) -> Table:
    costs, found = bench.train(*goals), bench.test_each(list(goals), TRAFFIC)
    table, met = _driving(bench, list(goals)), {}
    for preset, goal in goals.items():
        cost, delay = costs[preset], found[preset, LIGHT].median("mean_delay_s")
        met[f"`{preset}` takes {goal.minutes} minutes"] = (
            cost.median("seconds") <= 60 * goal.minutes
        )
        met[f"`{preset}` needs under {MOST_GB} GB"] = max(cost["gigabytes"]) < MOST_GB
        saving = cost.median("saving") / cost.median("in_all")
        met[f"`{preset}` spends under {MOST_SAVING:.0%} of its time saving"] = saving < MOST_SAVING
        met[f"`{preset}` has at most {goal.delay_s} s of delay"] = not delay > goal.delay_s
        for traffic, least in zip(TRAFFIC, goal.success, strict=True):
            success = found[preset, traffic].median("success_rate")
            met[f"`{preset}` gets {least:.1%} through at {traffic}"] = success >= least
    rows = [[*row, *costs[preset].cost] for row, preset in zip(table.rows, goals, strict=True)]
    rows += [[*row, "", ""] for row in _driving(bench, drivers).rows]
    return Table([*table.headings, "Time", "Memory"], rows, met)


def _driving(bench: Bench, recipes: Sequence[str]) -> Table:
    found = bench.test_each(recipes, TRAFFIC)
    rows = [
        [f"`{recipe.split()[0]}`", f"`{config_of(recipe).env.cues}`"]
        + [_cell(found[recipe, traffic]) for traffic in TRAFFIC]
        for recipe in recipes
    ]
    return Table(["Policy", "Cues", *TRAFFIC], rows)


def _cell(test: Figures) -> str:
    return f"{test.spread('success_rate', PER_CENT)}<br>{test.spread('mean_delay_s', DELAY)}"
