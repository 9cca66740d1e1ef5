"""Human drivers against the Highway Capacity Manual, and their crashes in 100,000 trips.

python benchmarks/people.py [--seed N] [all_way_stop] [two_way_stop] [saturation] [crashes]

The exit status is 1 if a goal is missed.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import product

import numpy as np
import transportations_library as hcm

from opencda_marl.envs import make_world
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.drivers import Vanilla
from opencda_marl.evaluation.evaluator import Evaluation, evaluate

QUARTER_HOUR = 18_000  # ticks
WARM_UP_S = 60
APPROACHES_M = (40, 150)
SATURATION_VPH = 1900
TURNS = ("left", "through", "right")
# The arm, the turn, and the Manual's number for each movement that gives way.
MOVEMENTS = {
    "minor through": ("south", "straight", "8"),
    "minor right": ("south", "right", "9"),
    "minor left": ("south", "left", "7"),
    "major left": ("west", "left", "1"),
}

Row = tuple[str, bool]  # of a table, and whether it meets its goal


def scenario(control: str, episodes: int, **settings) -> IntersectionConfig:
    usual = {"automated_share": 0, "max_steps": QUARTER_HOUR, "drain_steps": 72_000}
    usual["decision_ticks"] = 100  # nobody is automated, so this only saves time
    return IntersectionConfig(**usual | settings, people={"control": control}, num_worlds=episodes)


def play(config: IntersectionConfig, seed: int) -> Evaluation:
    return evaluate(make_world(config), Vanilla(), config.num_worlds, seed)


def against(label: str, manual: float, found: list[float], tolerance: float, style: str) -> Row:
    cells = [f"{value:{style}} ({value / manual - 1:+.0%})" for value in found]
    met = all(abs(value / manual - 1) <= tolerance for value in found)
    return " | ".join([label, f"{manual:{style}}", *cells]), met


def manuals_all_way_delay(lanes: int, vph: float) -> float:
    shared = [{f"volume_{turn}": vph / 3 for turn in TURNS}]
    arm = {"lanes": shared if lanes == 1 else [{f"volume_{turn}": vph} for turn in TURNS]}
    junction = hcm.Awsc(json.dumps(dict.fromkeys(("eb", "wb", "nb", "sb"), arm)))
    junction.analyze()
    return junction.intersection_delay


def all_way_stop(seed: int) -> Iterator[Row]:
    cases = [(1, vph, 0.3) for vph in (150, 200, 250, 300)]
    cases += [(1, 500, np.inf), *((3, vph, 0.4) for vph in (100, 150, 200))]
    for lanes, vph, tolerance in cases:
        configs = (
            scenario("all_way_stop", 48, lanes=lanes, rate_vph=vph, approach_m=metres)
            for metres in APPROACHES_M
        )
        found = [play(config, seed).summary["mean_delay_s"] for config in configs]
        label = f"All-way stop, {lanes} lane{'s' * (lanes > 1)}, {vph} vph: delay in s"
        text, met = against(label, manuals_all_way_delay(lanes, vph), found, tolerance, ".1f")
        yield text, met and (vph < 500 or min(found) > 50)


def manuals_capacity(number: str, major_vph: float) -> float:
    demand = {"v2": major_vph, "v5": major_vph, f"v{number}": 100}
    geometry = {"major_lanes_per_direction": 1, "is_three_leg": False}
    junction = hcm.Twsc(json.dumps({"demand": demand, "geometry": geometry}))
    junction.analyze()
    return junction.get_movement_capacity(number)


def capacity(arm: str, turn: str, major_vph: float, approach_m: float, seed: int) -> float:
    """The cars that finish in an hour from a queue that never ends."""
    flows = [{"direction": arm, "turn": turn, "rate_vph": 2000}]
    others = [other for other in ("east", "west") if other != arm]
    flows += [{"direction": each, "turn": "straight", "rate_vph": major_vph} for each in others]
    settings = {"lanes": 1, "flows": flows, "approach_m": approach_m, "drain_steps": 0}
    episodes = play(scenario("two_way_stop", 32, **settings), seed).episodes
    served = [
        (cars["flow"] == arm)
        & (cars["outcome"] == "success")
        & (cars["demand_s"] + cars["trip_s"] > WARM_UP_S)
        for cars in (episode.agents for episode in episodes)
    ]
    return np.mean([each.sum() for each in served]) * 3600 / (900 - WARM_UP_S)


def two_way_stop(seed: int) -> Iterator[Row]:
    for (name, (arm, turn, number)), vph in product(MOVEMENTS.items(), (200, 400)):
        found = [capacity(arm, turn, vph, metres, seed) for metres in APPROACHES_M]
        label = f"Two-way stop, {name} against {vph} vph each way: capacity in vph"
        yield against(label, manuals_capacity(number, vph), found, 0.15, ".0f")


def saturation_flow(approach_m: float, seed: int) -> float:
    """From the headways at the stop line after the fourth car of each green, as in the field."""
    flows = [{"direction": arm, "turn": "straight", "rate_vph": 2500} for arm in ("east", "north")]
    world = make_world(
        config := scenario(
            "signal", 8, lanes=1, decision_ticks=5, flows=flows, approach_m=approach_m
        )
    )
    world.reset(seed)
    line = world.population.junction.rules["line"][world.fleet["route"]] + 1
    crossed = np.zeros(world.fleet.shape)
    for _ in range(QUARTER_HOUR // config.decision_ticks):
        world.step(np.zeros((0, 1)))
        crossed += (world.fleet["distance"] < line) * config.decision_ticks * config.tick_s
    headways = []
    for times, cars in zip(crossed, world.fleet, strict=True):
        times = np.sort(times[(cars["flow"] == 0) & (times > WARM_UP_S) & (times < 890)])
        greens = np.split(times, np.flatnonzero(np.diff(times) > 20) + 1)
        headways += [np.diff(green[3:]) for green in greens[1:]]
    return 3600 / np.concatenate(headways).mean()


def saturation(seed: int) -> Iterator[Row]:
    found = [saturation_flow(metres, seed) for metres in APPROACHES_M]
    yield against("Signal, straight on: saturation flow in vph", SATURATION_VPH, found, 0.1, ".0f")


def crashes(seed: int) -> Iterator[Row]:
    """Each control in turn, with every number of lanes, lane changes and varied cars."""
    for control in ("all_way_stop", "two_way_stop", "signal"):
        results = []
        for lanes, vph, varied in product((1, 2, 3), (150, 300), (False, True)):
            settings = {"lane_choice": "any" if varied else "dedicated", "vary_vehicles": varied}
            episodes = -(-8_400 // (lanes * vph))
            config = scenario(control, episodes, lanes=lanes, rate_vph=vph, **settings)
            results.append(play(config, seed).summary)
        trips = sum(result["vehicles"] for result in results)
        crashed, unfinished, braked = (
            round(sum(result["vehicles"] * result[f"{name}_rate"] for result in results))
            for name in ("collision", "unfinished", "hard_braking")
        )
        text = f"{trips:,} trips | {crashed} crashed | {unfinished} unfinished"
        yield f"{control} | {text} | {braked / trips:.2%} braked hard", not crashed


if __name__ == "__main__":
    parts = {part.__name__: part for part in (all_way_stop, two_way_stop, saturation, crashes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=303)
    options = parser.parse_args()
    missed = False
    for name in options.parts:
        for text, met in parts[name](options.seed):
            print(f"| {text} |{'' if met else ' MISSED'}", flush=True)
            missed |= not met
    sys.exit(missed)
