"""The embedded simulator: cars keep to their centre lines, and worlds run in parallel."""

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import ACCELERATION_MPS2, FASTEST_MPS, LONGEST_VEHICLE_M
from opencda_marl.worlds.traffic.road.grid import Grid, find_near, grid_of
from opencda_marl.worlds.traffic.road.routes import Routes, on_one_level
from opencda_marl.worlds.traffic.simulators.base import Simulator
from opencda_marl.worlds.traffic.simulators.starts import first_due, start_from_queues
from opencda_marl.worlds.traffic.vehicles.boxes import overlap
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, CRASHED, DRIVING, Record
from opencda_marl.worlds.traffic.vehicles.motion import body, drive
from opencda_marl.worlds.traffic.vehicles.queues import Queues, still_driving, store_in_order


class EmbeddedSimulator(Simulator):
    def __init__(self, routes: Routes, tick_s: float, first_target: float) -> None:
        self._constants = routes, tick_s, first_target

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
    routes: Routes,
    tick_s: float,
    first_target: float,
) -> None:
    for world in prange(len(fleet)):
        cars = fleet[world]
        on_road = still_driving(cars, slots[world, : counts[world]])
        span = clocks[world], clocks[world] + ticks[world]
        _advance_world(
            cars, heads[world], behind[world], on_road, span, routes, tick_s, first_target
        )
        counts[world] = store_in_order(on_road, slots[world])


@kernel(error_model="numpy")
def _advance_world(
    cars: np.ndarray,
    heads: np.ndarray,
    behind: np.ndarray,
    on_road: list[int],
    span: tuple[int, int],
    routes: Routes,
    tick_s: float,
    first_target: float,
) -> None:
    pairs, paired = [(0, 0) for _ in range(0)], 0  # numba needs the type
    due, grid = first_due(cars, heads), grid_of(cars, on_road)
    for tick in range(span[0], span[1]):
        if tick >= due:
            start_from_queues(cars, heads, behind, on_road, grid, tick, routes, first_target)
        if paired < len(on_road):
            _pair_newcomers(cars, on_road, paired, grid, span, tick, routes, tick_s, pairs)
        arrivals = False
        for slot in on_road:
            drive(cars[slot], routes, tick_s)
            arrivals |= cars[slot].distance >= routes.table[cars[slot].route].length
        if _mark_crashes(cars, pairs, routes) | arrivals:
            _remove_finished(cars, on_road, tick + 1, routes.table)
        paired = len(on_road)


@inlined
def _pair_newcomers(
    cars: np.ndarray,
    on_road: list[int],
    paired: int,
    grid: Grid,
    span: tuple[int, int],
    tick: int,
    routes: Routes,
    tick_s: float,
    pairs: list[tuple[int, int]],
) -> None:
    """List the cars that could touch by the end of the span, so that each tick tests few pairs."""
    seconds, near = (span[1] - tick) * tick_s, on_road[:0]
    # The grid has the cars where they were at the start of the span.
    widest = LONGEST_VEHICLE_M / 2 + 1 + FASTEST_MPS * (span[1] - span[0]) * tick_s
    for position in range(paired, len(on_road)):
        slot, car = on_road[position], cars[on_road[position]]
        own_reach = _reach(car, seconds, routes)
        find_near(grid, car.x, car.y, own_reach + widest, near)
        for other_slot in near:
            other = cars[other_slot]
            # Of two newcomers, the later one lists the pair.
            if other_slot < slot or (paired and other_slot > slot and other.start_tick < tick):
                reach = own_reach + _reach(other, seconds, routes)
                if (car.x - other.x) ** 2 + (car.y - other.y) ** 2 < reach * reach:
                    pairs.append((slot, other_slot))


@inlined
def _reach(car: Record, seconds: float, routes: Routes) -> float:
    """How far from its present centre any part of a car can be within that time."""
    speed = car.speed + (ACCELERATION_MPS2 + car.extra_acceleration) * seconds
    return routes.table[car.route].reach + speed * seconds


@inlined
def _mark_crashes(cars: np.ndarray, pairs: list[tuple[int, int]], routes: Routes) -> bool:
    found = False
    for slot, other_slot in pairs:
        car, other = cars[slot], cars[other_slot]
        on_road = car.end_tick == 0 and other.end_tick == 0
        reach = routes.table[car.route].reach + routes.table[other.route].reach
        close = (car.x - other.x) ** 2 + (car.y - other.y) ** 2 < reach * reach
        touch = on_road and close and overlap(body(car, routes), body(other, routes))
        if touch and on_one_level(car, other, routes):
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
