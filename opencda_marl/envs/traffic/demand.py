"""Who wants to drive where, and when."""

import numpy as np

from opencda_marl.envs.traffic.cars import CAR, QUEUED
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.constants import TICK_S


def draw_arrivals(
    scenario: IntersectionConfig, route_table: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """An episode's cars in order of arrival: a Poisson process in each entry lane."""
    allowed = np.flatnonzero(route_table["dedicated"] | (scenario.lane_choice == "any"))
    entries = route_table["entry"][allowed]
    cars_per_lane = scenario.rate_vph * scenario.max_steps * TICK_S / 3600
    # A lane's arrivals are shared evenly among the routes that start in it.
    routes = np.repeat(allowed, rng.poisson(cars_per_lane / np.bincount(entries)[entries]))
    cars = np.zeros(len(routes), CAR)
    cars["status"] = QUEUED
    cars["route"] = rng.permutation(routes)
    cars["demand_tick"] = np.sort(rng.integers(scenario.max_steps, size=len(cars)))
    return cars
