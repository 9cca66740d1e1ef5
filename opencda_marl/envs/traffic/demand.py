"""Who wants to drive where, and when."""

import numpy as np

from opencda_marl.envs.traffic.cars import CAR, QUEUED
from opencda_marl.envs.traffic.config import ARM_NAMES, LANES, Flow, IntersectionConfig
from opencda_marl.envs.traffic.constants import USUAL_CAR, VARIATION

PEAK_SHARE = 0.3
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
        entries = ARM_NAMES.index(flow.direction) * len(LANES) + np.array(flow.lanes)
        ticks = flow.ticks(scenario.max_steps)
        mean = flow.rate_vph * len(ticks) * scenario.tick_s / 3600
        cars = _cars(route_table, usable & np.isin(route_table["entry"], entries), mean, rng)
        cars["demand_tick"] = ticks.start + len(ticks) * _moments(flow, len(cars), rng)
        cars["flow"], cars["haste"] = index, flow.speed_variation * rng.uniform(-1, 1, len(cars))
        by_flow.append(cars)
    cars = np.concatenate(by_flow)
    return cars[np.argsort(cars["demand_tick"], kind="stable")]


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
    """In [0, 1), as shares of the flow's time."""
    moments, peak = rng.random(count), flow.middle_peak
    if peak is not None and peak.intensity:
        rushed = rng.normal(peak.position, PEAK_SIGMA_PER_WIDTH * peak.width, count)
        moments = np.where(rng.random(count) < PEAK_SHARE, rushed.clip(0, 1 - 1e-9), moments)
    return moments
