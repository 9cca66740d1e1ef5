"""The rule, shared by all simulators, for when a queued car has room to enter the road."""

import math

import numpy as np
from numba import njit

from opencda_marl.envs.traffic.constants import CAR_LENGTH_M, CAR_WIDTH_M, START_GAP_M, VARIATION
from opencda_marl.envs.traffic.vehicles.boxes import Box, overlap
from opencda_marl.envs.traffic.vehicles.cars import DRIVING, QUEUED, Record
from opencda_marl.envs.traffic.vehicles.motion import place

LONGEST_M = float(VARIATION["length"][1])


@njit(cache=True, inline="always")
def body(car: Record) -> Box:
    return Box(car.x, car.y, car.heading, CAR_LENGTH_M + car.extra_length, CAR_WIDTH_M)


@njit(cache=True)
def roll_call(cars: np.ndarray, until: int) -> tuple[list[int], list[int]]:
    """The slots of the cars that are due before a tick, and of those on the road."""
    queued, on_road = [slot for slot in range(0)], [slot for slot in range(0)]  # noqa: C416 (typed)
    for slot in range(len(cars)):
        if cars[slot].status == DRIVING:
            on_road.append(slot)
        elif cars[slot].status == QUEUED:
            if cars[slot].demand_tick >= until:
                break  # they are in order of demand
            queued.append(slot)
    return queued, on_road


@njit(cache=True)
def start_due_cars(
    cars: np.ndarray,
    queued: list[int],
    on_road: list[int],
    tick: int,
    points: np.ndarray,
    first_target: float,
) -> None:
    """Cars of one lane need the same room, so going in order of demand keeps each queue fair."""
    for slot in queued:
        car = cars[slot]
        if car.status == QUEUED and car.demand_tick <= tick:
            place(car, points)
            if _has_room(car, cars, on_road):
                car.status, car.start_tick, car.target_speed = DRIVING, tick, first_target
                on_road.append(slot)


@njit(cache=True)
def start_in_each_world(
    fleet: np.ndarray, ticks: np.ndarray, points: np.ndarray, first_target: float
) -> None:
    for world in range(len(fleet)):
        queued, on_road = roll_call(fleet[world], ticks[world] + 1)
        start_due_cars(fleet[world], queued, on_road, ticks[world], points, first_target)


@njit(cache=True)
def _has_room(car: Record, cars: np.ndarray, on_road: list[int]) -> bool:
    x = car.x + START_GAP_M / 2 * math.cos(car.heading)
    y = car.y + START_GAP_M / 2 * math.sin(car.heading)
    # A short car needs as much room as a long one would, which the shield counts on.
    length = LONGEST_M if car.extra_length else CAR_LENGTH_M
    needed = Box(x, y, car.heading, length + START_GAP_M, CAR_WIDTH_M)
    for slot in on_road:  # noqa: SIM110 (numba has no generator expressions)
        if overlap(needed, body(cars[slot])):
            return False
    return True
