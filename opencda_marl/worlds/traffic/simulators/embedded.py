"""The embedded simulator: cars keep to their centre lines, and worlds run in parallel."""

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import ACCELERATION_MPS2, REACH_M
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.simulators.base import Simulator
from opencda_marl.worlds.traffic.simulators.starts import body, first_due, start_from_queues
from opencda_marl.worlds.traffic.vehicles.boxes import overlap
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, CRASHED, DRIVING, Record
from opencda_marl.worlds.traffic.vehicles.motion import drive
from opencda_marl.worlds.traffic.vehicles.queues import Queues, still_driving, store_in_order


class EmbeddedSimulator(Simulator):
    def __init__(self, routes: Routes, tick_s: float, first_target: float) -> None:
        self._constants = *routes, tick_s, first_target

    def advance(
        self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray, queues: Queues
    ) -> None:
        _advance_worlds(fleet, clocks, ticks, *queues, *self._constants)


@kernel(parallel=True)
def _advance_worlds(
    fleet: np.ndarray,
    clocks: np.ndarray,
    ticks: np.ndarray,
    heads: np.ndarray,
    behind: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    points: np.ndarray,
    tick_s: float,
    first_target: float,
) -> None:
    for world in prange(len(fleet)):
        cars = fleet[world]
        on_road = still_driving(cars, slots[world, : counts[world]])
        span = clocks[world], clocks[world] + ticks[world]
        _advance_world(
            cars, heads[world], behind[world], on_road, span, table, points, tick_s, first_target
        )
        counts[world] = store_in_order(on_road, slots[world])


@kernel(error_model="numpy")
def _advance_world(
    cars: np.ndarray,
    heads: np.ndarray,
    behind: np.ndarray,
    on_road: list[int],
    span: tuple[int, int],
    table: np.ndarray,
    points: np.ndarray,
    tick_s: float,
    first_target: float,
) -> None:
    near, paired = [(0, 0) for _ in range(0)], 0  # numba needs the type
    due = first_due(cars, heads)
    for tick in range(span[0], span[1]):
        if tick >= due:
            start_from_queues(cars, heads, behind, on_road, tick, points, first_target)
        _pair_newcomers(cars, on_road, paired, (span[1] - tick) * tick_s, near)
        arrivals = False
        for slot in on_road:
            drive(cars[slot], points, tick_s)
            arrivals |= cars[slot].distance >= table[cars[slot].route].length
        if _mark_crashes(cars, near) | arrivals:
            _remove_finished(cars, on_road, tick + 1, table)
        paired = len(on_road)


@inlined
def _pair_newcomers(
    cars: np.ndarray, on_road: list[int], paired: int, seconds: float, near: list[tuple[int, int]]
) -> None:
    """List the cars that could touch within that time, so that each tick tests few pairs."""
    for position in range(paired, len(on_road)):
        car = cars[on_road[position]]
        own_reach = REACH_M + _furthest(car, seconds)
        for earlier in range(position):
            other = cars[on_road[earlier]]
            reach = own_reach + _furthest(other, seconds)
            if (car.x - other.x) ** 2 + (car.y - other.y) ** 2 < reach * reach:
                near.append((on_road[position], on_road[earlier]))


@inlined
def _furthest(car: Record, seconds: float) -> float:
    return (car.speed + (ACCELERATION_MPS2 + car.extra_acceleration) * seconds) * seconds


@inlined
def _mark_crashes(cars: np.ndarray, near: list[tuple[int, int]]) -> bool:
    found = False
    for slot, other_slot in near:
        car, other = cars[slot], cars[other_slot]
        on_road = car.end_tick == 0 and other.end_tick == 0
        close = (car.x - other.x) ** 2 + (car.y - other.y) ** 2 < REACH_M**2
        if on_road and close and overlap(body(car), body(other)):
            car.status = other.status = CRASHED
            found = True
    return found


@inlined
def _remove_finished(cars: np.ndarray, on_road: list[int], tick: int, table: np.ndarray) -> None:
    for position in range(len(on_road) - 1, -1, -1):
        car = cars[on_road[position]]
        if car.status == DRIVING and car.distance >= table[car.route].length:
            car.status = ARRIVED
        if car.status != DRIVING:
            car.end_tick = tick
            on_road.pop(position)
