"""Conflicts: two cars whose outlines would soon touch, at their speeds along their routes."""

import math

import numpy as np

from opencda_marl.envs.traffic.constants import CAR_LENGTH_M, CAR_WIDTH_M, REACH_M, SAMPLE_M
from opencda_marl.envs.traffic.vehicles.boxes import Box, overlap
from opencda_marl.envs.traffic.vehicles.cars import Record
from opencda_marl.envs.traffic.vehicles.motion import pose_at
from opencda_marl.support.kernels import inlined, kernel

CONFLICT_TTC_S = 1.5  # the threshold of the Surrogate Safety Assessment Model
STEP_S = 0.05


@inlined
def may_conflict(car: Record, other: Record, start: np.ndarray, stop: np.ndarray) -> bool:
    """A quick test with the bounds of `Zones`, which rules out most pairs."""
    apart = other.distance - car.distance
    later = apart + (other.speed - car.speed) * CONFLICT_TTC_S
    catches_up = (min(apart, later) < REACH_M) & (max(apart, later) > -REACH_M)
    both_reach = _reaches_zone(car, other, start, stop) & _reaches_zone(other, car, start, stop)
    return both_reach & (catches_up | (car.route != other.route))  # branches would be mispredicted


@inlined
def _reaches_zone(car: Record, other: Record, start: np.ndarray, stop: np.ndarray) -> bool:
    furthest = car.distance + car.speed * CONFLICT_TTC_S
    reaches = furthest > (start[car.route, other.route] - 1) * SAMPLE_M
    return reaches & (car.distance < stop[car.route, other.route] * SAMPLE_M)


@kernel(error_model="numpy")
def time_to_touch(car: Record, other: Record, table: np.ndarray, points: np.ndarray) -> float:
    """To the next STEP_S; inf if it is not within CONFLICT_TTC_S, or not before a trip's end."""
    step, closing_m = 0, max(car.speed + other.speed, 0.01) * STEP_S
    while step * STEP_S < CONFLICT_TTC_S + STEP_S / 2:
        seconds = step * STEP_S
        own, theirs = car.distance + car.speed * seconds, other.distance + other.speed * seconds
        if own >= table[car.route].length or theirs >= table[other.route].length:
            break
        a = outline(points, car.route, own, CAR_LENGTH_M + car.extra_length)
        b = outline(points, other.route, theirs, CAR_LENGTH_M + other.extra_length)
        clearance = math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2) - REACH_M
        if clearance < 0 and overlap(a, b):
            return seconds
        step += max(1, int(clearance / closing_m) + 1)
    return np.inf


@inlined
def outline(points: np.ndarray, route: int, distance: float, length: float) -> Box:
    x, y, heading = pose_at(points, route, distance)
    return Box(x, y, heading, length, CAR_WIDTH_M)
