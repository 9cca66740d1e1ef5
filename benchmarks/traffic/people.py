"""Human drivers against the Highway Capacity Manual, and their crashes in 100,000 trips."""

import json
from collections import Counter
from itertools import product

import numpy as np
import transportations_library as hcm

from benchmarks.bench import Bench
from benchmarks.tables import Table
from opencda_marl.evaluation.evaluator import Evaluation, evaluate
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.drivers.following import Vanilla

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


def people_and_manual(bench: Bench) -> Table:
    stops = [(1, vph, 0.3) for vph in (150, 200, 250, 300)]
    stops += [(1, 500, np.inf), *((3, vph, 0.4) for vph in (100, 150, 200))]
    # Each has its measure, that measure's arguments, the Manual's figure and the tolerance.
    cases = {
        f"All-way stop, {lanes} lane{'s' * (lanes > 1)}, {vph} vph: delay in s": (
            all_way_delay,
            (lanes, vph, bench.size(48, 1)),
            manuals_all_way_delay(lanes, vph),
            tolerance,
        )
        for lanes, vph, tolerance in stops
    }
    for (name, (arm, turn, number)), vph in product(MOVEMENTS.items(), (200, 400)):
        label = f"Two-way stop, {name} against {vph} vph each way: capacity in vph"
        arguments = arm, turn, vph, bench.size(32, 1)
        cases[label] = capacity, arguments, manuals_capacity(number, vph), 0.15
    label = "Signal, straight on: saturation flow in vph"
    cases[label] = saturation_flow, (bench.size(8, 1),), SATURATION_VPH, 0.1
    jobs = {label: (measure.__name__, own) for label, (measure, own, *_) in cases.items()}
    found, rows, goals = bench.run(on_both_lengths, jobs, once=True), [], {}
    for label, (measure, _, manual, tolerance) in cases.items():
        form = ".1f" if measure is all_way_delay else ".0f"
        ours = [found[label].median(str(metres)) for metres in APPROACHES_M]
        cells = (f"{value:{form}} ({value / manual - 1:+.0%})" for value in ours)
        rows.append([label, f"{manual:{form}}", *cells])
        close = all(abs(value / manual - 1) <= tolerance for value in ours)
        # Above capacity, only the level of service has to agree.
        goals[f"the row '{label}' agrees"] = close if tolerance < np.inf else min(ours) > 50
    return Table(["Case", "The Manual", *(f"Arms of {m} m" for m in APPROACHES_M)], rows, goals)


def on_both_lengths(measure: str, arguments: tuple, seed: int) -> dict[int, float]:
    return {metres: globals()[measure](*arguments, metres, seed) for metres in APPROACHES_M}


def people_crashes(bench: Bench) -> Table:
    controls = "all_way_stop", "two_way_stop", "signal"
    found = bench.run(trips, {c: (c, bench.size(8400, 1)) for c in controls}, once=True)
    rows = [
        [
            f"`{control}`",
            *(f"{each.median(n):,}" for n in ("trips", "collision", "unfinished")),
            f"{each.median('hard_braking') / each.median('trips'):.2%}",
        ]
        for control, each in found.items()
    ]
    goals = {"nobody crashes": not any(each.median("collision") for each in found.values())}
    return Table(["Control", "Trips", "Crashed", "Unfinished", "Braked hard"], rows, goals)


def trips(control: str, least_each: int, seed: int) -> Counter:
    """Count the outcomes on one to three lanes, with and without lane changes and varied cars."""
    tally: Counter = Counter()
    for lanes, vph, varied in product((1, 2, 3), (150, 300), (False, True)):
        settings = {"lane_choice": "any" if varied else "dedicated", "vary_vehicles": varied}
        episodes = -(-least_each // (lanes * vph))
        found = play(
            scenario(control, episodes, lanes=lanes, rate_vph=vph, **settings), seed
        ).summary
        names, cars = ("collision", "unfinished", "hard_braking"), int(found["vehicles"])
        tally.update({name: round(cars * found[f"{name}_rate"]) for name in names}, trips=cars)
    return tally


def scenario(control: str, episodes: int, **settings) -> IntersectionConfig:
    usual = {"automated_share": 0, "max_steps": QUARTER_HOUR, "drain_steps": 72_000}
    usual["decision_ticks"] = 100  # nobody is automated, so this only saves time
    people = {"control": control, "major": ("east", "west")}  # even if another arm is busier
    return IntersectionConfig(**usual | settings, people=people, num_worlds=episodes)


def play(config: IntersectionConfig, seed: int) -> Evaluation:
    return evaluate(make_world(config), Vanilla(), config.num_worlds, seed)


def manuals_all_way_delay(lanes: int, vph: float) -> float:
    shared = [{f"volume_{turn}": vph / 3 for turn in TURNS}]
    arm = {"lanes": shared if lanes == 1 else [{f"volume_{turn}": vph} for turn in TURNS]}
    junction = hcm.Awsc(json.dumps(dict.fromkeys(("eb", "wb", "nb", "sb"), arm)))
    junction.analyze()
    return junction.intersection_delay


def all_way_delay(lanes: int, vph: float, episodes: int, approach_m: float, seed: int) -> float:
    config = scenario("all_way_stop", episodes, lanes=lanes, rate_vph=vph, approach_m=approach_m)
    return play(config, seed).summary["mean_delay_s"]


def manuals_capacity(number: str, major_vph: float) -> float:
    demand = {"v2": major_vph, "v5": major_vph, f"v{number}": 100}
    geometry = {"major_lanes_per_direction": 1, "is_three_leg": False}
    junction = hcm.Twsc(json.dumps({"demand": demand, "geometry": geometry}))
    junction.analyze()
    return junction.get_movement_capacity(number)


def capacity(
    arm: str, turn: str, major_vph: float, episodes: int, approach_m: float, seed: int
) -> float:
    """The cars that finish in an hour from a queue that never ends."""
    flows = [{"direction": arm, "turn": turn, "rate_vph": 2000}]
    others = [other for other in ("east", "west") if other != arm]
    flows += [{"direction": each, "turn": "straight", "rate_vph": major_vph} for each in others]
    settings = {"lanes": 1, "flows": flows, "approach_m": approach_m, "drain_steps": 0}
    played = play(scenario("two_way_stop", episodes, **settings), seed).episodes
    served = [
        (cars["flow"] == arm)
        & (cars["outcome"] == "success")
        & (cars["demand_s"] + cars["trip_s"] > WARM_UP_S)
        for cars in (episode.agents for episode in played)
    ]
    return np.mean([each.sum() for each in served]) * 3600 / (900 - WARM_UP_S)


def saturation_flow(episodes: int, approach_m: float, seed: int) -> float:
    """Computed from the headways at the stop line after the fourth car of each green."""
    flows = [{"direction": arm, "turn": "straight", "rate_vph": 2500} for arm in ("east", "north")]
    world = make_world(
        config := scenario(
            "signal", episodes, lanes=1, decision_ticks=5, flows=flows, approach_m=approach_m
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
