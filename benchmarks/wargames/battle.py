"""The battalion game's basic presets against the scripts, and the speed of its simulator."""

import math
import time
from functools import partial

from benchmarks import pictures
from benchmarks.bench import Bench, Cores
from benchmarks.runs import test
from benchmarks.tables import WINS, Table, spread
from opencda_marl.contracts.progress import Stopwatch
from opencda_marl.worlds import BUILT_IN, make_driver, make_world
from opencda_marl.worlds.wargames.battle.constants import SCRIPT_NAMES

PRESETS = {
    "Battalion": "experiment_mappo_2v2",
    "Brigade": "experiment_brigade",
    "Division": "experiment_division",
}
# By echelon and the Red that it trains against: the least share of wins, and the most minutes.
GOALS = {
    ("Battalion", "stationary"): (0.97, 4),
    ("Brigade", "stationary"): (0.97, 4),
    ("Brigade", "line"): (0.85, math.inf),
    ("Division", "stationary"): (0.97, 8),
}
RULES = "random", "advance_sector", "defend_position", "concentrate_fire"
# By echelon, battalions a side and worlds: the least world-ticks a second for the whole step.
SPEEDS = {
    ("brigade", 2, 2048): 3_000_000,
    ("brigade", 64, 32): 10_000,
    ("battalion", 2, 2048): 0,
    ("battalion", 64, 32): 0,
}


def echelons(bench: Bench) -> Table:
    """Blue's share of wins in 1,000 unseen battles against each script."""
    recipes = {(echelon, red): f"{PRESETS[echelon]} env.red={red}" for echelon, red in GOALS}
    costs, rows, goals = bench.train(*recipes.values()), [], {}
    found = bench.test_each(list(recipes.values()), {r: f"env.red={r}" for r in SCRIPT_NAMES})
    for (echelon, red), recipe in recipes.items():
        wins = [found[recipe, each].spread("win_rate", WINS) for each in SCRIPT_NAMES]
        rows.append([echelon, f"`{red}`", *wins, *costs[recipe].cost])
        (least, minutes), who = GOALS[echelon, red], f"the {echelon.lower()}"
        won, seconds = found[recipe, red].median("win_rate"), costs[recipe].median("seconds")
        goals[f"{who} wins {least:.0%} against `{red}`"] = won >= least
        goals[f"{who} trains in {minutes} minutes"] = seconds <= 60 * minutes
    headings = ["Echelon", "Trained against", *(f"`{red}`" for red in SCRIPT_NAMES)]
    drawn = {"battle.gif": partial(pictures.replay, bench, recipes["Brigade", "line"], "")}
    return Table([*headings, "Time", "Memory"], rows, goals, drawn)


def battle_rules(bench: Bench) -> Table:
    cases = {
        (echelon, rule, red): (preset, f"driver={rule} env.red={red}", bench.runs)
        for echelon, preset in PRESETS.items()
        for rule in RULES
        for red in SCRIPT_NAMES
    }
    found = bench.run(test, cases)
    rows = [
        [echelon, f"`{rule}`"]
        + [f"{found[echelon, rule, red].median('win_rate'):.1%}" for red in SCRIPT_NAMES]
        for echelon in PRESETS
        for rule in RULES
    ]
    return Table(["Echelon", "Driver", *(f"`{red}`" for red in SCRIPT_NAMES)], rows)


def battle_speed(bench: Bench) -> Table:
    """Thousands of world-ticks a second, with a random Blue against `line`.

    A world-tick is one tick of one battle. The whole step also observes, starts new battles and
    records finished ones. A battalion's world returns to Python at every tick, and a commander's
    only once in each macro-step.
    """
    cases = {case: (*case, bench.size(3, 0.1)) for case in SPEEDS}
    rows, goals = [], {}
    for case, found in bench.run(ticks_a_second, cases, Cores.ALL).items():
        (echelon, side, worlds), least = case, SPEEDS[case]
        rates = (spread([n / 1000 for n in found[part]], "{:,.0f}") for part in ("kernel", "step"))
        rows.append([echelon.capitalize(), f"{side}v{side}", f"{worlds:,}", *rates])
        goal = f"a {echelon}'s step at {side}v{side} makes {least:,} world-ticks a second"
        goals[goal] = found.median("step") >= least
    headings = ["Echelon", "Sides", "Worlds", "Rules, options and scripts", "Whole step"]
    return Table(headings, rows, goals)


def ticks_a_second(
    echelon: str, side: int, worlds: int, seconds: float, seed: int
) -> dict[str, float]:
    env = BUILT_IN[echelon](n_blue=side, n_red=side, num_worlds=worlds, red="line")
    world, driver = make_world(env), make_driver("random", env, seed)
    view = world.step(driver.act(world.reset(seed))).view
    view.feature("observation")
    stopwatch, play, ticks = Stopwatch(), world.field.play, 0

    def timed_play(*arguments: object) -> object:
        nonlocal ticks
        with stopwatch.measure("kernel"):
            rewards = play(*arguments)
        ticks += int(world.field.step_ticks.sum())
        return rewards

    world.field.play, started = timed_play, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        view = world.step(driver.act(view)).view
        view.feature("observation")
    return {"kernel": ticks / stopwatch.total, "step": ticks / elapsed}
