"""How long a lone car needs for each route, against which delay is measured."""

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.cars import CAR, equip
from opencda_marl.worlds.traffic.vehicles.limits import Vehicle
from opencda_marl.worlds.traffic.vehicles.motion import drive


def free_flow(
    routes: Routes, tick_s: float, vehicle: Vehicle, top_mps: float
) -> tuple[np.ndarray, np.ndarray]:
    """For a lone car flat out from rest: each trip's ticks, and the seconds to each sample."""
    samples = np.arange(routes.points.shape[1]) * SAMPLE_M
    equip(cars := np.zeros(1, CAR), vehicle)
    traces = [
        np.array(_flat_out_trace(route, routes.points, cars.copy(), tick_s, top_mps))
        for route in range(len(routes.table))
    ]
    lengths = routes.table["length"]
    ticks = [np.searchsorted(trace, length) for trace, length in zip(traces, lengths, strict=True)]
    seconds = [np.interp(samples, trace, np.arange(len(trace)) * tick_s) for trace in traces]
    return np.array(ticks), np.array(seconds)


@kernel(error_model="numpy")
def free_flow_seconds(cars: np.ndarray, by_sample: np.ndarray) -> np.ndarray:
    seconds = np.empty(len(cars))
    for row, car in enumerate(cars):
        sample = int(car.distance / SAMPLE_M)
        before, after = by_sample[car.route, sample], by_sample[car.route, sample + 1]
        # From rest, distance grows with the square of the time, so the squares are interpolated.
        squared = before**2 + (car.distance / SAMPLE_M - sample) * (after**2 - before**2)
        seconds[row] = np.sqrt(squared)
    return seconds


@kernel
def _flat_out_trace(
    route: int, points: np.ndarray, cars: np.ndarray, tick_s: float, top_mps: float
) -> list[float]:
    car = cars[0]
    car.route, car.target_speed = route, top_mps
    trace = [0.0]
    while car.distance < (points.shape[1] - 1) * SAMPLE_M:
        drive(car, points, tick_s)
        trace.append(car.distance)
    return trace
