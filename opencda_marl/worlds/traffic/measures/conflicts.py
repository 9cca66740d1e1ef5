"""Time to collision: until two cars' outlines touch, at their speeds along their routes."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, CAR_WIDTH_M, REACH_M, SAMPLE_M
from opencda_marl.worlds.traffic.vehicles.boxes import Box, separation
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import pose_at

CONFLICT_TTC_S = 1.5  # the threshold of the Surrogate Safety Assessment Model
STEP_S = 0.05
LONGEST_TTC_S = 60.0
CORNER_SWING = 2.0  # how many times faster than its centre a car's corner moves in a 2.7 m bend


@inlined
def shared_time(
    car: Record, other: Record, start: np.ndarray, stop: np.ndarray, horizon_s: float
) -> tuple[float, float]:
    """The span of time in which two cars could touch, by `Zones`. For most pairs it is empty."""
    if stop[car.route, other.route] == 0:
        return np.inf, 0.0
    if car.route == other.route:
        apart = other.distance - car.distance
        later = apart + (other.speed - car.speed) * horizon_s
        catches_up = (min(apart, later) < REACH_M) & (max(apart, later) > -REACH_M)
        return 0.0 if catches_up else np.inf, horizon_s
    enters, leaves = _time_in_zone(car, other, start, stop)
    other_enters, other_leaves = _time_in_zone(other, car, start, stop)
    return max(enters, other_enters, 0.0), min(leaves, other_leaves, horizon_s)


@inlined
def _time_in_zone(
    car: Record, other: Record, start: np.ndarray, stop: np.ndarray
) -> tuple[float, float]:
    pace = 1 / max(car.speed, 1e-6)
    entry_m, exit_m = (
        (start[car.route, other.route] - 1) * SAMPLE_M,
        stop[car.route, other.route] * SAMPLE_M,
    )
    return (entry_m - car.distance) * pace, (exit_m - car.distance) * pace


@inlined
def time_to_touch(
    car: Record, other: Record, from_s: float, to_s: float, table: np.ndarray, points: np.ndarray
) -> float:
    """The first multiple of STEP_S in that span at which two cars touch, or inf if none."""
    step, closing_m = int(from_s / STEP_S), max(car.speed + other.speed, 1e-6) * STEP_S
    while step * STEP_S < to_s + STEP_S / 2:
        seconds = step * STEP_S
        own, theirs = car.distance + car.speed * seconds, other.distance + other.speed * seconds
        if own >= table[car.route].length or theirs >= table[other.route].length:
            break
        a = outline(points, car.route, own, CAR_LENGTH_M + car.extra_length)
        b = outline(points, other.route, theirs, CAR_LENGTH_M + other.extra_length)
        clearance = math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2) - REACH_M
        if clearance < 0:
            clearance = separation(a, b) / CORNER_SWING
        if clearance < 0:
            return seconds
        step += int(clearance / closing_m) + 1
    return np.inf


@inlined
def outline(points: np.ndarray, route: int, distance: float, length: float) -> Box:
    x, y, heading = pose_at(points, route, distance)
    return Box(x, y, heading, length, CAR_WIDTH_M)
