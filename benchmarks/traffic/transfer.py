"""Policies from the embedded simulator, without fine-tuning, in SUMO and on the CARLA stand-in."""

import time
from contextlib import closing
from itertools import product
from typing import Any

from benchmarks.bench import Bench, Cores
from benchmarks.runs import Runs, test
from benchmarks.tables import DELAY, PER_CENT, Table
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.road.road_map import default_map
from tests.carla_stand_in.launch import StandIn, lateral_errors

PRESETS = ("mappo", "td3_simple_v4", "mappo_guided", "td3_guided")
ON_THE_STAND_IN = "evaluation.episodes=4"
PLANTS = {0.6: "40% weaker", 1.4: "40% stronger"}
LEAST_IN_SUMO, LEAST_ON_THE_STAND_IN, LEAST_WITH_ANY_PLANT = 0.98, 0.95, 0.99
MOST_LATERAL_M, MOST_TICK_MS, CARS = 0.5, 2.0, 30


def transfer(bench: Bench) -> Table:
    names, in_sumo = (*PRESETS, "map_rule", "vanilla"), "env.simulator=sumo evaluation.episodes=30"
    sumo, rows, goals = bench.test({name: (name, in_sumo) for name in names}), [], {}
    cases = {name: (name, ON_THE_STAND_IN, {"blocked_spawns": 20}, bench.runs) for name in names}
    for name, carla in bench.run(on_the_stand_in, cases).items():
        tests = {
            "SUMO": (sumo[name], LEAST_IN_SUMO),
            "the stand-in": (carla, LEAST_ON_THE_STAND_IN),
        }
        cells = (each.spread("success_rate", PER_CENT) for each, _ in tests.values())
        rows.append([f"`{name}`", *cells, f"{max(carla['lateral_m']):.2f}"])
        goals[f"`{name}` keeps within {MOST_LATERAL_M} m"] = (
            max(carla["lateral_m"]) < MOST_LATERAL_M
        )
        for where, (found, least) in tests.items() if name in PRESETS else ():
            goals[f"`{name}` gets {least:.0%} through in {where}"] = (
                found.median("success_rate") >= least
            )
    goals["`mappo` gets 99.9% through in SUMO"] = sumo["mappo"].median("success_rate") >= 0.999
    goals["`vanilla` crashes in SUMO too"] = max(sumo["vanilla"]["success_rate"]) < 0.95
    return Table(["Policy", "SUMO", "The stand-in", "Furthest from the route, in m"], rows, goals)


def plants(bench: Bench) -> Table:
    """The engines, brakes and steering of the stand-in's cars are scaled."""
    bench.train("mappo")
    names = "mappo", "all_way_stop", "vanilla+shield"
    cases = {
        (name, plant): (name, ON_THE_STAND_IN, {"car": {"plant": plant}}, bench.runs)
        for name, plant in product(names, PLANTS)
    }
    found = bench.run(on_the_stand_in, cases)
    cells = {
        case: f"{each.spread('success_rate', PER_CENT)}<br>{each.spread('mean_delay_s', DELAY)}"
        for case, each in found.items()
    }
    goals = {
        f"`{name}` gets {LEAST_WITH_ANY_PLANT:.0%} through with {PLANTS[plant]} cars": (
            each.median("success_rate") >= LEAST_WITH_ANY_PLANT
        )
        for (name, plant), each in found.items()
    }
    rows = [[f"`{name}`", *(cells[name, plant] for plant in PLANTS)] for name in names]
    return Table(["Policy", *PLANTS.values()], rows, goals)


def on_the_stand_in(
    name: str, overrides: str, options: dict[str, Any], runs: Runs, seed: int
) -> dict[str, Any]:
    with StandIn(**options) as server:
        carla = f"env.simulator=carla env.carla.port={server.port}"
        found = test(name, f"{overrides} {carla}", runs, seed)
        return found | {"lateral_m": lateral_errors(server.report(), default_map()).max()}


def carla_tick(bench: Bench) -> Table:
    found = bench.run(tick_cost, {"": (bench.size(400, 5),)}, Cores.ONE_ALONE)[""]
    scaled = found.median("milliseconds") * max(1, CARS / found.median("cars"))
    return Table(
        ["Cars on the road", "Milliseconds of a tick outside the server"],
        [[found.spread("cars", "{:.0f}"), found.spread("milliseconds", "{:.2f}")]],
        {f"under {MOST_TICK_MS:g} ms for {CARS} cars": scaled < MOST_TICK_MS},
    )


def tick_cost(timed_steps: int, seed: int) -> dict[str, float]:
    with StandIn() as server:
        carla = {"simulator": "carla", "carla": {"port": server.port}}
        config = IntersectionConfig(rate_vph=900, max_steps=9000, **carla)
        with closing(make_world(config)) as world:
            view, driver, marks, cars = world.reset(seed), make_driver("vanilla"), [], []
            for steps in (80, timed_steps):  # the first 80 steps fill the road
                started, cars = time.perf_counter(), []
                for _ in range(steps):
                    view = world.step(driver.act(view)).view
                    cars.append(len(view.agent_ids))
                marks.append((time.perf_counter() - started, server.report()))
    (_, before), (seconds, after) = marks
    ours = seconds - (after["busy_s"] - before["busy_s"])
    ticks = after["ticks"] - before["ticks"]
    return {"milliseconds": 1000 * ours / ticks, "cars": sum(cars) / len(cars)}
