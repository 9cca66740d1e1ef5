"""The embedded simulator: cars keep to their centre lines, and worlds run in parallel."""

import math

import numpy as np
from numba import njit, prange

from opencda_marl.envs.traffic.boxes import Box, overlap
from opencda_marl.envs.traffic.cars import ARRIVED, CRASHED, DRIVING, QUEUED, Record
from opencda_marl.envs.traffic.constants import (
    CAR_LENGTH_M,
    CAR_WIDTH_M,
    START_GAP_M,
    TICK_S,
    TOP_SPEED_MPS,
    VARIATION,
)
from opencda_marl.envs.traffic.motion import drive, place
from opencda_marl.envs.traffic.routes import Routes

LONGEST_M = float(VARIATION["length"][1])


class EmbeddedSimulator:
    def __init__(
        self, routes: Routes, tick_s: float = TICK_S, first_target: float = TOP_SPEED_MPS
    ) -> None:
        """A new car follows `first_target` until its first decision, so as to lose no time."""
        self._routes, self._tick_s, self._first_target = routes, tick_s, first_target

    def advance(self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray) -> None:
        _advance_worlds(fleet, clocks, ticks, *self._routes, self._tick_s, self._first_target)


@njit(cache=True, parallel=True)
def _advance_worlds(
    fleet: np.ndarray,
    clocks: np.ndarray,
    ticks: np.ndarray,
    table: np.ndarray,
    points: np.ndarray,
    tick_s: float,
    first_target: float,
) -> None:
    for world in prange(len(fleet)):
        _advance_world(
            fleet[world],
            clocks[world],
            clocks[world] + ticks[world],
            table,
            points,
            tick_s,
            first_target,
        )


@njit(cache=True)
def _advance_world(
    cars: np.ndarray,
    start: int,
    stop: int,
    table: np.ndarray,
    points: np.ndarray,
    tick_s: float,
    first_target: float,
) -> None:
    on_road = [slot for slot in range(len(cars)) if cars[slot].status == DRIVING]
    queued = [
        slot
        for slot in range(len(cars))
        if cars[slot].status == QUEUED and cars[slot].demand_tick < stop
    ]
    for tick in range(start, stop):
        _start_due_cars(cars, queued, on_road, tick, points, first_target)
        for slot in on_road:
            drive(cars[slot], points, tick_s)
        _mark_crashes(cars, on_road)
        _remove_finished(cars, on_road, tick + 1, table)


@njit(cache=True, inline="always")
def _body(car: Record) -> Box:
    return Box(car.x, car.y, car.heading, CAR_LENGTH_M + car.extra_length, CAR_WIDTH_M)


@njit(cache=True)
def _start_due_cars(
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
def _has_room(car: Record, cars: np.ndarray, on_road: list[int]) -> bool:
    x = car.x + START_GAP_M / 2 * math.cos(car.heading)
    y = car.y + START_GAP_M / 2 * math.sin(car.heading)
    # A short car needs as much room as a long one would, which the shield counts on.
    length = LONGEST_M if car.extra_length else CAR_LENGTH_M
    needed = Box(x, y, car.heading, length + START_GAP_M, CAR_WIDTH_M)
    for slot in on_road:  # noqa: SIM110 (numba has no generator expressions)
        if overlap(needed, _body(cars[slot])):
            return False
    return True


@njit(cache=True)
def _mark_crashes(cars: np.ndarray, on_road: list[int]) -> None:
    for position in range(len(on_road)):
        car = cars[on_road[position]]
        for earlier in range(position):
            other = cars[on_road[earlier]]
            if overlap(_body(car), _body(other)):
                car.status = other.status = CRASHED


@njit(cache=True)
def _remove_finished(cars: np.ndarray, on_road: list[int], tick: int, table: np.ndarray) -> None:
    for position in range(len(on_road) - 1, -1, -1):
        car = cars[on_road[position]]
        if car.status == DRIVING and car.distance >= table[car.route].length:
            car.status = ARRIVED
        if car.status != DRIVING:
            car.end_tick = tick
            on_road.pop(position)
