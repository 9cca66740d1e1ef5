"""The embedded simulator: cars keep to their centre lines, and worlds run in parallel."""

import numpy as np
from numba import njit, prange

from opencda_marl.envs.kernel import inlined
from opencda_marl.envs.traffic.constants import TICK_S, TOP_SPEED_MPS
from opencda_marl.envs.traffic.road.routes import Routes
from opencda_marl.envs.traffic.simulators.starts import body, roll_call, start_due_cars
from opencda_marl.envs.traffic.vehicles.boxes import overlap
from opencda_marl.envs.traffic.vehicles.cars import ARRIVED, CRASHED, DRIVING
from opencda_marl.envs.traffic.vehicles.motion import drive


class EmbeddedSimulator:
    def __init__(
        self, routes: Routes, tick_s: float = TICK_S, first_target: float = TOP_SPEED_MPS
    ) -> None:
        self._routes, self._tick_s, self._first_target = routes, tick_s, first_target

    def advance(self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray) -> None:
        _advance_worlds(fleet, clocks, ticks, *self._routes, self._tick_s, self._first_target)

    def forget(self) -> None:
        """It holds nothing but `fleet`."""

    def close(self) -> None:
        pass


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
    queued, on_road = roll_call(cars, stop)
    for tick in range(start, stop):
        if queued:
            start_due_cars(cars, queued, on_road, tick, points, first_target)
        for slot in on_road:
            drive(cars[slot], points, tick_s)
        _mark_crashes(cars, on_road)
        _remove_finished(cars, on_road, tick + 1, table)


@inlined
def _mark_crashes(cars: np.ndarray, on_road: list[int]) -> None:
    for position in range(len(on_road)):
        car = cars[on_road[position]]
        for earlier in range(position):
            other = cars[on_road[earlier]]
            if overlap(body(car), body(other)):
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
