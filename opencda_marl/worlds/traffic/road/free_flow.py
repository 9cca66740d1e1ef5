"""How long a lone car needs for each route, against which delay is measured."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.routes import Routes, speed_limit_at
from opencda_marl.worlds.traffic.vehicles.cars import CAR, equip
from opencda_marl.worlds.traffic.vehicles.limits import BEND_RESERVE_MPS, Vehicle
from opencda_marl.worlds.traffic.vehicles.motion import motion_of, next_motion

NETWORK_STEP_M = 4.0  # a network has too many routes to keep a time for each sample


class FreeFlow(NamedTuple):
    """A lone car that drives flat out from its start."""

    ticks: np.ndarray  # for each trip
    seconds: np.ndarray  # to each multiple of `step_m`, route by route
    starts: np.ndarray  # where each route's seconds begin
    step_m: float


def free_flow(routes: Routes, tick_s: float, vehicle: Vehicle, top_mps: float) -> FreeFlow:
    table, points, legs = routes
    step_m = SAMPLE_M if len(legs) == len(table) else NETWORK_STEP_M
    ends_m = (legs["start"][table["last_leg"]] + points.shape[1] - 1) * SAMPLE_M
    counts = np.ceil(ends_m / step_m).astype(np.int64) + 1
    starts = np.r_[0, counts.cumsum()]
    found = FreeFlow(np.zeros(len(table), np.int64), np.zeros(starts[-1]), starts, step_m)
    equip(cars := np.zeros(1, CAR), vehicle)
    for route, count in enumerate(counts.tolist()):
        trace = _flat_out_trace(route, routes, cars, tick_s, top_mps, (count - 1) * step_m)
        found.ticks[route] = trace.searchsorted(table[route]["length"])
        times = np.interp(np.arange(count) * step_m, trace, np.arange(len(trace)) * tick_s)
        found.seconds[starts[route] : starts[route + 1]] = times
    return found


@kernel(error_model="numpy")
def free_flow_seconds(cars: np.ndarray, lone: FreeFlow) -> np.ndarray:
    seconds = np.empty(len(cars))
    for row, car in enumerate(cars):
        steps = car.distance / lone.step_m
        place = lone.starts[car.route] + int(steps)
        before, after = lone.seconds[place], lone.seconds[place + 1]
        # From rest, distance grows with the square of the time, so the squares are interpolated.
        seconds[row] = np.sqrt(before**2 + (steps - int(steps)) * (after**2 - before**2))
    return seconds


@kernel
def entry_speed(routes: Routes, route: int) -> float:
    """The speed at which a car enters an empty road."""
    allowed = speed_limit_at(routes, route, 0) - BEND_RESERVE_MPS
    return max(min(routes.table[route].start_speed, allowed), 0.0)


@kernel(error_model="numpy")
def _flat_out_trace(
    route: int, routes: Routes, cars: np.ndarray, tick_s: float, top_mps: float, end_m: float
) -> np.ndarray:
    car = cars[0]
    car.route, car.speed = route, entry_speed(routes, route)
    motion, trace = motion_of(car), [0.0]
    while motion.distance < end_m:
        motion = next_motion(car, motion, top_mps, routes, tick_s)
        trace.append(motion.distance)
    return np.array(trace)
