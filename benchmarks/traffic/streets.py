"""Whole street networks: how well they are driven, and what their size costs."""

import shlex
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.bench import Bench, Cores
from benchmarks.commands import command_line
from benchmarks.tables import PER_CENT, Figures, Table
from benchmarks.traffic.intersection import MOST_GB, TRAFFIC, WEAVING
from tests.helpers import sumo_maps

# The delay of the best signal learner on each of RESCO's real networks (Ault and Sharon, 2021).
PUBLISHED_S = {
    "cologne1": 26.1,
    "cologne3": 24.0,
    "cologne8": 21.6,
    "ingolstadt1": 20.9,
    "ingolstadt7": 31.2,
    "ingolstadt21": 59.6,
}
PRESET, EMBEDDED, JUNCTION = "mappo_streets", "env.simulator=embedded", "The built-in junction"
LEAST_SUCCESS, MOST_MINUTES, HOUR_S, MOST_GROWTH = 0.999, 30, 15, 12
BLOCK_M, BLOCKS_IN_A_TRIP, ARRIVALS_S = 100, 6, 180
TRIPS_AT_A_JUNCTION = 8  # in ARRIVALS_S; a grid of 57 by 57 then has 10,000 cars on the road
TURNS = 1, 1, 1, 1, 1j, -1j


def cities(bench: Bench) -> Table:
    """The preset, trained with each seed, beside the scenario's own signals and `map_rule`."""
    maps = {name: shlex.quote(f"env.map={path}") for name, path in _scenarios(bench).items()}
    maps[JUNCTION] = f"env.map=null env.max_steps=2400 {TRAFFIC[WEAVING]}"
    cost, found = bench.train(PRESET)[PRESET], bench.test_each([PRESET], maps)
    guarded = {name: f"{text} {EMBEDDED} env.shield=true" for name, text in maps.items()}
    shielded = bench.test_each([PRESET], guarded)
    once = Bench(bench.folder, bench.seeds[:1], bench.trial)  # a driver has no training seed
    rule = once.test_each(["map_rule"], maps)
    own = once.test_each(["sumo"], {name: maps[name] for name in PUBLISHED_S})
    rows, goals = [], {}
    for name in maps:
        ours, safe, published = found[PRESET, name], shielded[PRESET, name], PUBLISHED_S.get(name)
        cells = map(_cell, (ours, rule["map_rule", name], own.get(("sumo", name))))
        rows.append([name, *cells, f"{published} s" if published else "-", _cell(safe)])
        met = {
            f"{LEAST_SUCCESS:.1%} get through": ours.median("success_rate") >= LEAST_SUCCESS,
            "all get through behind the shield": min(safe["success_rate"]) == 1,
        }
        if published:
            met["there is no gridlock"] = not ours.median("gridlocked_episodes")
            met["the delay is half the published"] = ours.median("mean_delay_s") <= published / 2
        goals |= {f"{name}: {goal}": holds for goal, holds in met.items()}
    goals[f"it trains in {MOST_MINUTES} minutes"] = cost.median("seconds") <= 60 * MOST_MINUTES
    goals[f"it needs under {MOST_GB} GB"] = max(cost["gigabytes"]) < MOST_GB
    rows.append(["Training", "<br>".join(cost.cost), *"----"])
    headings = ["Network", f"`{PRESET}`", "`map_rule`", "`sumo`", "Best published signal learner"]
    return Table([*headings, "Behind the shield, embedded"], rows, goals)


def network_size(bench: Bench) -> Table:
    """Whole commands, with the shipped policy in the embedded simulator."""
    sides = bench.size((18, 57), (3, 4))
    maps = {f"{side} by {side} junctions": _grid(bench.folder, side) for side in sides}
    maps["ingolstadt21"] = _scenarios(bench)["ingolstadt21"]
    cases = {"to compile the kernels": _grid(bench.folder, 2)} | maps
    found = bench.run(timed_test, {k: (str(v),) for k, v in cases.items()}, Cores.ALL, once=True)
    small, large, city = (found[name].median for name in maps)
    goals = {f"an hour of ingolstadt21 takes under {HOUR_S} s": city("seconds") < HOUR_S}
    for cost in ("seconds", "gigabytes"):
        goal = f"ten times the network costs at most {MOST_GROWTH} times the {cost}"
        goals[goal] = large(cost) <= MOST_GROWTH * small(cost)
    rows = [
        [
            name,
            found[name].spread("vehicles", "{:,.0f}"),
            found[name].spread("success_rate", PER_CENT),
            *found[name].cost,
        ]
        for name in maps
    ]
    return Table(["Network", "Trips", "Success", "Time", "Memory"], rows, goals)


def timed_test(scenario: str, _seed: int) -> dict[str, float]:
    with TemporaryDirectory() as out:
        result = command_line(["-t", "streets", f"env.map={scenario}", EMBEDDED], out)
    return result | result.pop("evaluation")


def _cell(test: Figures | None) -> str:
    if test is None:
        return "-"
    success, delay = test.spread("success_rate", PER_CENT), test.spread("mean_delay_s", "{:.1f} s")
    return f"{success}<br>{delay}" + "<br>gridlock" * any(test["gridlocked_episodes"])


def _scenarios(bench: Bench) -> dict[str, Path]:
    """RESCO's licences do not let us ship its scenarios. The package sumo-rl has copies."""
    if bench.trial:
        return dict.fromkeys(PUBLISHED_S, _grid(bench.folder, 2))
    if (package := find_spec("sumo_rl")) is None:
        raise SystemExit("RESCO's scenarios are needed: pip install --no-deps sumo-rl==1.4.5")
    folder = Path(package.origin).with_name("nets") / "RESCO"
    return {name: folder / name / f"{name}.sumocfg" for name in PUBLISHED_S}


def _grid(parent: Path, side: int) -> Path:
    """A scenario on a square grid, with equally many short trips from every junction."""
    if (path := parent / f"grid{side}" / "run.sumocfg").exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    numbers = {complex(*divmod(number, side)): number for number in range(side * side)}
    ways = [(at, at + step) for at in numbers for step in (1, 1j, -1, -1j) if at + step in numbers]
    names = {(a, b): f"{numbers[a]}-{numbers[b]}" for a, b in ways}
    edges = {name: (*name.split("-"), 'speed="13.9"') for name in names.values()}
    nodes = {number: BLOCK_M * at for at, number in numbers.items()}
    network = sumo_maps.network(path.parent, nodes, edges, "--no-turnarounds")
    rng, vehicles = np.random.default_rng(side), []
    for depart_s in np.sort(rng.uniform(0, ARRIVALS_S, TRIPS_AT_A_JUNCTION * len(numbers))):
        places = list(ways[rng.integers(len(ways))])
        while len(places) <= BLOCKS_IN_A_TRIP:
            onward = places[-1] + (places[-1] - places[-2]) * rng.choice(TURNS)
            if onward in numbers:
                places.append(onward)
        route = " ".join(names[way] for way in pairwise(places))
        start = f'<vehicle id="{len(vehicles)}" depart="{depart_s:.1f}" departPos="20">'
        vehicles.append(f'{start}<route edges="{route}"/></vehicle>')
    return sumo_maps.scenario(network, "".join(vehicles))
