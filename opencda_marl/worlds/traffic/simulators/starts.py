"""The rule, shared by all simulators, for when a queued car has room to enter the road."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, CAR_WIDTH_M, START_GAP_M, VARIATION
from opencda_marl.worlds.traffic.vehicles.boxes import Box, overlap
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record
from opencda_marl.worlds.traffic.vehicles.motion import place
from opencda_marl.worlds.traffic.vehicles.queues import (
    NOBODY,
    Queues,
    still_driving,
    store_in_order,
)

LONGEST_M = float(VARIATION["length"][1])


@kernel(inline="always")
def body(car: Record) -> Box:
    return Box(car.x, car.y, car.heading, CAR_LENGTH_M + car.extra_length, CAR_WIDTH_M)


@inlined
def first_due(cars: np.ndarray, heads: np.ndarray) -> float:
    """The earliest tick at which a queue has a car to start."""
    due = np.inf
    for slot in heads:
        if slot != NOBODY:
            due = min(due, cars[slot].demand_tick)
    return due


@inlined
def start_from_queues(
    cars: np.ndarray,
    heads: np.ndarray,
    behind: np.ndarray,
    on_road: list[int],
    tick: int,
    points: np.ndarray,
    first_target: float,
) -> None:
    """Cars of one lane need the same room, so only the first of each queue can start.

    People decide for themselves when to start.
    """
    for lane in range(len(heads)):
        slot = heads[lane]
        is_due = slot != NOBODY and cars[slot].demand_tick <= tick and not cars[slot].person
        if is_due and start_if_room(cars, slot, on_road, tick, points, first_target):
            heads[lane] = behind[slot]


@kernel
def start_in_all_worlds(
    fleet: np.ndarray, queues: Queues, ticks: np.ndarray, points: np.ndarray, first_target: float
) -> None:
    heads, behind, slots, counts = queues
    for world, cars in enumerate(fleet):
        on_road = still_driving(cars, slots[world, : counts[world]])
        start_from_queues(
            cars, heads[world], behind[world], on_road, ticks[world], points, first_target
        )
        counts[world] = store_in_order(on_road, slots[world])


@kernel
def start_if_room(
    cars: np.ndarray,
    slot: int,
    on_road: list[int],
    tick: int,
    points: np.ndarray,
    first_target: float,
) -> bool:
    car = cars[slot]
    place(car, points)
    if not _has_room(car, cars, on_road):
        return False
    car.status, car.start_tick, car.target_speed = DRIVING, tick, first_target
    on_road.append(slot)
    return True


@kernel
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
