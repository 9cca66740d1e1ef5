"""The campaign's chain of command against the scripts and flat MAPPO, and with parts replaced."""

import time
from functools import partial
from itertools import combinations

from benchmarks import pictures
from benchmarks.bench import Bench, Cores
from benchmarks.tables import WINS, Table
from benchmarks.wargames.duels import BATTLES, head_to_head
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig

PRESETS, SCRIPTS = ("campaign", "campaign_flat"), ("nearest", "mass")
MOST_S, MOST_GB, LEAST_TICKS_PER_S = 900, 2, 5000
LEAST_WINS = {"nearest": 0.8, "mass": 0.8, "campaign_flat": 0.6}
FEWER = "evaluation.episodes=400"
REPLACED = {
    "Nothing": "",
    "The division, by `nearest`": "driver=nearest_orders",
    "The division, by `mass`": "driver=mass_orders",
    "The brigades, which pass orders on": "env.scripted=brigade",
    "The battalions": "env.scripted=battalion",
}
UNDER = {
    "The learned division": "",
    "Random orders": "driver=random",
    "Random orders, and scripts below": "driver=random env.scripted=[brigade,battalion]",
}


def campaign_duels(bench: Bench) -> Table:
    costs = bench.train(*PRESETS)
    players = {name: [name] for name in PRESETS}
    players |= {name: ["campaign", f"driver={name}"] for name in SCRIPTS}
    pairs = {
        (a, b): (players[a], players[b], bench.size(BATTLES, 2), bench.runs)
        for a, b in combinations(players, 2)
    }
    found, cells = bench.run(head_to_head, pairs), {}
    for (a, b), duel in found.items():
        cells[a, b], cells[b, a] = duel.spread("won", WINS), duel.spread("lost", WINS)
    rows = [
        [f"`{a}`", *(cells.get((a, b), "") for b in players)]
        + (costs[a].cost if a in costs else ["", ""])
        for a in players
    ]
    goals = {
        f"`campaign` wins {least:.0%} against `{red}`": found["campaign", red].median("won")
        >= least
        for red, least in LEAST_WINS.items()
    }
    chain = costs["campaign"]
    goals[f"`campaign` trains in {MOST_S} s"] = chain.median("seconds") <= MOST_S
    goals[f"`campaign` needs under {MOST_GB} GB"] = max(chain["gigabytes"]) < MOST_GB
    headings = ["Wins of", *(f"Against `{name}`" for name in players), "Time", "Memory"]
    drawn = {"campaign.gif": partial(pictures.replay, bench, "campaign", "env.red=campaign_flat")}
    return Table(headings, rows, goals, drawn)


def campaign_large(bench: Bench) -> Table:
    reds = {red: f"env.red={red} env.n_blue=32 env.n_red=32" for red in SCRIPTS}
    return _wins(bench, ["Red", "Wins at 32 a side"], reds, 0.7)


def campaign_orders(bench: Bench) -> Table:
    """The same learned battalions fight on both sides, so only the orders differ."""
    reds = {red: f"env.red={red}_orders" for red in SCRIPTS}
    return _wins(bench, ["Red's orders", "The learned commanders win"], reds, 0.6)


def _wins(bench: Bench, headings: list[str], reds: dict[str, str], least: float) -> Table:
    found = bench.test({red: ("campaign", overrides) for red, overrides in reds.items()})
    rows = [[f"`{red}`", found[red].spread("win_rate", WINS)] for red in reds]
    goals = {f"{least:.0%} against `{r}`": found[r].median("win_rate") >= least for r in reds}
    return Table(headings, rows, goals)


def campaign_levels(bench: Bench) -> Table:
    bench.train(*PRESETS)
    found = bench.test(
        {
            (label, red): ("campaign", f"env.red={red} {change} {FEWER}")
            for label, change in REPLACED.items()
            for red in LEAST_WINS
        }
    )
    rows = [
        [label, *(found[label, red].spread("win_rate", WINS) for red in LEAST_WINS)]
        for label in REPLACED
    ]
    return Table(["Replaced by a script", *(f"Against `{red}`" for red in LEAST_WINS)], rows)


def campaign_obedience(bench: Bench) -> Table:
    """Random orders show whether subordinates obey, or merely agree with their commander."""
    found = bench.test(
        {key: ("campaign", f"env.red=nearest {UNDER[key]} {FEWER}") for key in UNDER}
    )
    rows = [
        [label, *(each.spread(name, WINS) for name in ("passed_on_rate", "obedience_rate"))]
        for label, each in found.items()
    ]
    return Table(["Under", "Orders passed on", "Battalions on task"], rows)


def campaign_fairness(bench: Bench) -> Table:
    found = bench.run(against_itself, {name: (name, bench.size(BATTLES, 2)) for name in SCRIPTS})
    rows = [[f"`{name}`", found[name].spread("win_rate", WINS)] for name in SCRIPTS]
    goals = {f"`{s}` wins 47% to 53%": 0.47 <= found[s].median("win_rate") <= 0.53 for s in SCRIPTS}
    return Table(["Script", "Wins as Blue against itself"], rows, goals)


def against_itself(script: str, battles: int, seed: int) -> dict[str, float | None]:
    world = make_world(CampaignConfig(echelon="brigade", red=script, num_worlds=min(battles, 250)))
    return evaluate(world, make_driver(script, world.config), battles, seed).summary


def campaign_speed(bench: Bench) -> Table:
    cases = {case: case for case in bench.size([(8, 250), (64, 1), (64, 30)], [(8, 1)])}
    found = bench.run(ticks_a_second, cases, Cores.ONE_ALONE)
    rows = [[*map(str, case), each.spread("thousands", "{:,.0f}")] for case, each in found.items()]
    slowest = 1000 * min(each.median("thousands") for each in found.values())
    goals = {f"{LEAST_TICKS_PER_S:,} world-ticks a second": slowest >= LEAST_TICKS_PER_S}
    return Table(["Battalions a side", "Worlds", "Thousands of world-ticks a second"], rows, goals)


def ticks_a_second(side: int, worlds: int, seed: int) -> dict[str, float]:
    """Time whole campaigns between the scripts, with their orders, views and results."""
    env = CampaignConfig(echelon="brigade", n_blue=side, n_red=side, num_worlds=worlds)
    world, driver = make_world(env), make_driver("mass", env)
    evaluate(world, driver, worlds, 0)
    started = time.perf_counter()
    evaluate(world, driver, 4 * worlds, seed)
    return {"thousands": 4 * worlds * env.max_steps / 1000 / (time.perf_counter() - started)}
