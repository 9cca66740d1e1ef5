"""The battalion game's chains of command against the scripts and flat MAPPO, and their orders."""

from contextlib import closing

from benchmarks.bench import Bench
from benchmarks.runs import Runs, run_name
from benchmarks.tables import WINS, Table
from benchmarks.wargames.duels import BATTLES, contestant, head_to_head
from benchmarks.wargames.order_statistics import OrderStatistics
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds.wargames.battle.constants import COMMAND_NAMES, OPTION_NAMES

LARGER = "env.n_blue=4 env.n_red=4 env.num_worlds=256"
# Each chain's sides, its orders, and flat MAPPO with about as much time.
CHAINS = {
    "brigade_league": ("2v2", OPTION_NAMES, "flat_league training.total_timesteps=7500000"),
    "division_league": (
        "4v4",
        COMMAND_NAMES,
        f"flat_league {LARGER} training.total_timesteps=17000000",
    ),
}
LEAST_WINS = {
    "brigade_league": {"veteran": 0.8, "line": 0.9, "stationary": 0.95},
    "division_league": {"veteran": 0.7, "line": 0.9, "stationary": 0.95},
}
REDS = {red: f"env.red={red}" for red in ("veteran", "line", "stationary")}
MOST_S, WATCHED_BATTLES = 900, 100
# For each order in turn, the measure in which it must be the highest (1) or the lowest (-1).
EFFECTS = [("closing", 1), ("speed", -1), ("leftwards", 1), ("leftwards", -1), ("closing", -1)]
EFFECTS.append(("same_target", 1))


def chains(bench: Bench) -> Table:
    recipes = [each for chain, (*_, flat) in CHAINS.items() for each in (chain, flat)]
    costs, found = bench.train(*recipes), bench.test_each(recipes, REDS)
    pairs = {
        chain: ([chain], [run_name(flat)], bench.size(BATTLES, 2), bench.runs)
        for chain, (*_, flat) in CHAINS.items()
    }
    duels, rows, goals = bench.run(head_to_head, pairs), [], {}
    for chain, (sides, _, flat) in CHAINS.items():
        for recipe, label, side in ((chain, f"`{chain}`", "won"), (flat, "Flat MAPPO", "lost")):
            wins = [found[recipe, red].spread("win_rate", WINS) for red in REDS]
            rows.append([sides, label, *wins, duels[chain].spread(side, WINS), *costs[recipe].cost])
        goals[f"`{chain}` trains in {MOST_S} s"] = costs[chain].median("seconds") <= MOST_S
        for red, least in LEAST_WINS[chain].items():
            won = found[chain, red].median("win_rate")
            goals[f"`{chain}` wins {least:.0%} against `{red}`"] = won >= least
    headings = ["Sides", "Policy", *(f"`{red}`" for red in REDS), "The other", "Time", "Memory"]
    return Table(headings, rows, goals)


def brigade_orders(bench: Bench) -> Table:
    return _orders(bench, "brigade_league")


def division_orders(bench: Bench) -> Table:
    return _orders(bench, "division_league")


def _orders(bench: Bench, chain: str) -> Table:
    """Each order is held through whole battles against `veteran`.

    Closing, leftwards and speed are the battalions' speeds towards the nearest enemy, to its left
    and in any direction, as shares of full speed. Same target is how often, when a battalion fires,
    a friend fires at the same enemy.
    """
    orders = CHAINS[chain][1]
    drivers = {f"`{order}`": f"driver={order}" for order in (*orders, "random")}
    drivers["The trained commander"] = ""
    wins = bench.test({label: (chain, driver) for label, driver in drivers.items()})
    cases = {
        label: ([chain, *driver.split()], bench.size(WATCHED_BATTLES, 2), bench.runs)
        for label, driver in drivers.items()
    }
    found = bench.run(order_statistics, cases)
    rows = [
        [
            label,
            *(found[label].spread(key, "{:z.2f}") for key in ("closing", "leftwards", "speed")),
            found[label].spread("same_target", "{:.0%}"),
            wins[label].spread("win_rate", WINS),
        ]
        for label in drivers
    ]
    *constant, _, commander = drivers
    leaders = [max(constant, key=lambda o: sign * found[o].median(key)) for key, sign in EFFECTS]
    best = max(drivers, key=lambda label: wins[label].median("win_rate"))
    goals = {
        "each order leads in the effect that it names": leaders == constant,
        "the commander wins more than any one order does": best == commander,
    }
    return Table(["Order", "Closing", "Leftwards", "Speed", "Same target", "Wins"], rows, goals)


def order_statistics(words: list[str], battles: int, runs: Runs, seed: int) -> dict[str, float]:
    player, watcher = contestant(words, runs, seed), OrderStatistics()
    with closing(player.world(battles)) as world:
        world.field.controllers.append(watcher)
        evaluate(world, player.policy_for(world), battles, player.test_seed)
    return {name: value or 0.0 for name, value in watcher.summary().items()}
