"""Automated cars among people and on poor messages, and the measures of safety and comfort."""

import time
from collections.abc import Mapping
from functools import partial

from benchmarks.bench import Bench, Cores
from benchmarks.pictures import line_chart
from benchmarks.runs import Runs
from benchmarks.tables import DELAY, PER_CENT, Figures, Table
from benchmarks.wargames.duels import contestant
from opencda_marl.evaluation.evaluator import evaluate

EPISODES = "evaluation.episodes=128"
SHARES, LISTED_SHARES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1), (0, 0.25, 0.5, 0.75, 1)
QUALITIES = ("perfect", "good", "realistic", "harsh")
AT_A_STOP = f"env.rate_vph=200 env.drain_steps=1200 {EPISODES}"
QUARTER_HOUR = "env.max_steps=18000 env.drain_steps=72000 evaluation.episodes=16"
MOST_S = 600
WORLDS = {
    "Neither people nor noise": "env.automated_share=1",
    "Half people": "env.automated_share=0.5",
    "Only people": "env.automated_share=0",
    "`realistic`": "env.v2x=realistic",
    "`harsh`": "env.v2x=harsh",
}


def shares(bench: Bench) -> Table:
    at_each = {share: f"{AT_A_STOP} env.automated_share={share}" for share in SHARES}
    charted = bench.test_each(["mappo_mixed", "mappo", "gap_rule"], at_each)
    ours, longer = "`mappo_mixed`", "`mappo_mixed`, 15 minutes"
    found = bench.test(
        {(ours, share): ("mappo_mixed", at_each[share]) for share in LISTED_SHARES}
        | {
            (longer, s): ("mappo_mixed", f"{QUARTER_HOUR} env.automated_share={s}")
            for s in (0, 0.5)
        }
        | {(f"`{name}`", 0.5): (name, at_each[0.5]) for name in ("mappo", "gap_rule", "map_rule")}
        | {("`mappo_mixed+shield`", 0.5): ("mappo_mixed", f"{at_each[0.5]} env.shield=true")}
    )
    columns = {
        "Success": ("success_rate", PER_CENT),
        "Mean delay": ("mean_delay_s", DELAY),
        "People's delay": ("people.mean_delay_s", DELAY),
        "Automated cars' delay": ("automated.mean_delay_s", DELAY),
        "People who brake hard": ("people.hard_braking_rate", PER_CENT),
    }
    rows = [
        [label, f"{share:.0%}", *(each.spread(*column) for column in columns.values())]
        for (label, share), each in found.items()
    ]
    goals = _trains_in_time(bench, "mappo_mixed")
    for label in (ours, longer):
        alone, half = found[label, 0].median("mean_delay_s"), found[label, 0.5].median
        goals |= {
            f"{label} gets 99.5% through": half("success_rate") >= 0.995,
            f"{label} makes under 1% brake hard": half("people.hard_braking_rate") < 0.01,
            f"{label} saves 40% of the delay": half("mean_delay_s") <= 0.6 * alone,
            f"{label} delays people no more than people do": half("people.mean_delay_s") <= alone,
        }
    among = {key: each for key, each in charted.items() if key[1] < 1}
    panels = {
        "Mean delay of all cars, seconds": _lines(charted, "mean_delay_s"),
        "Mean delay of people, seconds": _lines(among, "people.mean_delay_s"),
        "Success": _lines(charted, "success_rate"),
    }
    drawn = {"shares.png": partial(line_chart, "Automated share", panels)}
    return Table(["Policy", "Share", *columns], rows, goals, drawn)


def messages(bench: Bench) -> Table:
    at_each = {quality: f"{EPISODES} env.v2x={quality}" for quality in QUALITIES}
    charted = bench.test_each(["mappo_v2x", "mappo", "gap_rule"], at_each)
    found = charted | bench.test(
        {
            ("map_rule", "realistic"): ("map_rule", at_each["realistic"]),
            ("mappo_v2x+shield", "harsh"): ("mappo_v2x", f"{at_each['harsh']} env.shield=true"),
        }
    )
    forms = {"success_rate": PER_CENT, "mean_delay_s": DELAY, "conflict_rate": PER_CENT}
    rows = [
        [f"`{name}`", f"`{quality}`", *(each.spread(*form) for form in forms.items())]
        for (name, quality), each in found.items()
    ]
    success = found["mappo_v2x", "realistic"].median("success_rate")
    goals = _trains_in_time(bench, "mappo_v2x")
    goals["`mappo_v2x` gets 99% through on `realistic` messages"] = success >= 0.99
    titles = {"Success": "success_rate", "Mean delay, seconds": "mean_delay_s"}
    panels = {title: _lines(charted, metric) for title, metric in titles.items()}
    return Table(
        ["Policy", "Messages", "Success", "Mean delay", "Cars in a conflict"],
        rows,
        goals,
        {"messages.png": partial(line_chart, "Quality of messages", panels)},
    )


def measures(bench: Bench) -> Table:
    names = (
        "vanilla",
        "map_rule",
        "mappo",
        "gap_rule",
        "reservation",
        "people_all_way_stop",
        "people_signal",
    )
    found = bench.test({name: (name, f"{EPISODES} env.rate_vph=200") for name in names})
    for each in found.values():
        for test in each.by_seed:
            test["near_miss_rate"] = test["near_miss_count"] / test["vehicles"]
    columns = {
        "Crashed": ("collision_rate", PER_CENT),
        "Near miss": ("near_miss_rate", "{:.1%}"),
        "Conflict": ("conflict_rate", "{:.1%}"),
        "Post-encroachment under 2 s": ("encroachment_rate", "{:.1%}"),
        "Braked hard": ("hard_braking_rate", "{:.1%}"),
        "Stops a car": ("mean_stops", "{:.2f}"),
        "Fuel": ("fuel_ml", "{:.1f} mL"),
    }
    rows = [[f"`{n}`", *(found[n].spread(*column) for column in columns.values())] for n in names]
    safe, unsafe = (found[name].median("conflict_rate") for name in ("reservation", "vanilla"))
    goals = {"`reservation` has fewer conflicts than `vanilla`": safe < unsafe}
    return Table(["Policy", *columns], rows, goals)


def people_speed(bench: Bench) -> Table:
    """The first column is millions of car ticks a second, and the others are shares of it."""
    bench.train("mappo")
    names, episodes = ("vanilla", "gap_rule", "mappo"), bench.size(128, 1)
    cases = {(n, w): ([n, WORLDS[w]], episodes, bench.runs) for n in names for w in WORLDS}
    found, (clean, *others) = bench.run(car_ticks, cases, Cores.ONE_ALONE, once=True), WORLDS
    rates, rows, goals = {key: each.median("rate") for key, each in found.items()}, [], {}
    for name in names:
        kept = {world: rates[name, world] / rates[name, clean] for world in others}
        rows.append(
            [f"`{name}`", f"{rates[name, clean] / 1e6:.1f}", *map("{:.0%}".format, kept.values())]
        )
        goals |= {f"`{name}` keeps half its speed with {w}": kept[w] >= 0.5 for w in others}
    return Table(["Policy", *WORLDS], rows, goals)


def car_ticks(words: list[str], episodes: int, runs: Runs, seed: int) -> dict[str, float]:
    """The car ticks in a second, observing and acting included. The first repeat also compiles."""
    player, rates = contestant([*words, "env.rate_vph=200"], runs, seed), []
    world = player.world(episodes)
    for _ in range(2):
        started = time.perf_counter()
        found = evaluate(world, player.policy_for(world), episodes, seed)
        rates.append(found.summary["vehicle_ticks"] / (time.perf_counter() - started))
    return {"rate": max(rates)}


def _trains_in_time(bench: Bench, preset: str) -> dict[str, bool]:
    seconds = bench.train(preset)[preset].median("seconds")
    return {f"`{preset}` trains in {MOST_S} s": seconds <= MOST_S}


def _lines(found: Mapping[tuple, Figures], metric: str) -> dict[str, dict[object, float]]:
    lines: dict[str, dict[object, float]] = {}
    for (name, x), each in found.items():
        lines.setdefault(name, {})[x] = each.median(metric)
    return lines
