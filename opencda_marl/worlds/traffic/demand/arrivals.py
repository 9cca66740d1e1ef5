"""Draws an episode's random traffic demand: each car's route and arrival time."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from opencda_marl.errors import ConfigError
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.flows import Flow
from opencda_marl.worlds.traffic.config.quantities import LANES, TURNS
from opencda_marl.worlds.traffic.constants import USUAL_CAR, VARIATION
from opencda_marl.worlds.traffic.vehicles.cars import CAR, QUEUED

PEAK_SIGMA_PER_WIDTH = 0.3


def draw_arrivals(
    scenario: IntersectionConfig, route_table: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """An episode's cars in order of arrival: a Poisson process in each entry lane."""
    usable = usable_routes(scenario, route_table)
    if scenario.flows is None:
        hours = scenario.max_steps * scenario.tick_s / 3600
        cars = _cars(route_table, usable, scenario.rate_vph * hours, rng)
        cars["demand_tick"] = np.sort(rng.integers(scenario.max_steps, size=len(cars)))
        return cars
    by_flow = [np.zeros(0, CAR)]
    for index, flow in enumerate(scenario.flows):
        ticks = flow.ticks(scenario.max_steps)
        mean = flow.rate_vph * len(ticks) * scenario.tick_s / 3600
        cars = _cars(
            route_table, usable & routes_of_flow(flow, route_table, scenario.arm_names), mean, rng
        )
        cars["demand_tick"] = ticks.start + len(ticks) * _moments(flow, len(cars), rng)
        cars["flow"], cars["haste"] = index, flow.speed_variation * rng.uniform(-1, 1, len(cars))
        by_flow.append(cars)
    cars = np.concatenate(by_flow)
    return cars[np.argsort(cars["demand_tick"], kind="stable")]


def mean_cars(scenario: IntersectionConfig, route_table: np.ndarray) -> float:
    """The mean number of cars that an episode demands on this map."""
    entry = route_table["entry"]
    return scenario.mean_cars_given(
        lambda flow: len(set(entry[routes_of_flow(flow, route_table, scenario.arm_names)]))
    )


def routes_of_flow(flow: Flow, route_table: np.ndarray, arm_names: Sequence[str]) -> np.ndarray:
    """On an arm with more than three lanes, lane 2 stands for those beyond it too."""
    on_arm, entry = route_table["arm"] == arm_names.index(flow.direction), route_table["entry"]
    lane = np.minimum(entry - entry[on_arm].min(initial=entry.max()), LANES[-1])
    turning = flow.turn is None or route_table["turn"] == TURNS[flow.turn]
    return on_arm & np.isin(lane, flow.lanes) & turning


def require_lanes_for_flows(scenario: IntersectionConfig, route_table: np.ndarray) -> None:
    """The default of all three lanes means whichever lanes the arm has."""
    names, usable = scenario.arm_names, usable_routes(scenario, route_table)
    for index, flow in enumerate(scenario.flows or ()):
        each = (flow.model_copy(update={"lanes": (lane,), "turn": None}) for lane in flow.lanes)
        lacking = [
            one.lanes[0] for one in each if not routes_of_flow(one, route_table, names).any()
        ]
        if lacking and (flow.lanes != LANES or len(lacking) == len(LANES)):
            arm_of_lane = dict(zip(route_table["entry"], route_table["arm"], strict=True))
            lanes = Counter(arm_of_lane.values())
            arms = ", ".join(f"{names[arm]} with {count}" for arm, count in lanes.items())
            raise ConfigError(
                f"env.flows[{index}] wants lanes {lacking} from the {flow.direction}, "
                f"which this junction lacks; its arms and their numbers of lanes are {arms}"
            )
        if not (usable & routes_of_flow(flow, route_table, names)).any():
            raise ConfigError(
                f"env.flows[{index}].turn is {flow.turn}, which none of its lanes from the "
                f"{flow.direction} allows"
            )


def usable_routes(scenario: IntersectionConfig, route_table: np.ndarray) -> np.ndarray:
    return route_table["dedicated"] | (scenario.lane_choice == "any")


def vary_vehicles(cars: np.ndarray, rng: np.random.Generator) -> None:
    for name, (low, high) in VARIATION.items():
        cars[f"extra_{name}"] = rng.uniform(low, high, len(cars)) - USUAL_CAR[name]


def _cars(
    route_table: np.ndarray, usable: np.ndarray, mean_per_lane: float, rng: np.random.Generator
) -> np.ndarray:
    """A lane's arrivals are shared evenly among the routes that start in it."""
    allowed = np.flatnonzero(usable)
    entries = route_table["entry"][allowed]
    routes = np.repeat(allowed, rng.poisson(mean_per_lane / np.bincount(entries)[entries]))
    cars = np.zeros(len(routes), CAR)
    cars["status"], cars["route"] = QUEUED, rng.permutation(routes)
    return cars


def _moments(flow: Flow, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random arrival times in [0, 1), as shares of the flow's duration."""
    moments, peak = rng.random(count), flow.middle_peak
    if peak is not None and peak.intensity:
        rushed = rng.normal(peak.position, PEAK_SIGMA_PER_WIDTH * peak.width, count)
        moments = np.where(rng.random(count) < peak.share, rushed.clip(0, 1 - 1e-9), moments)
    return moments
