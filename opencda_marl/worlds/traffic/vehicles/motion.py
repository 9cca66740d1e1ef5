"""How one car moves along its route."""

import math
from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.constants import (
    ACCELERATION_MPS2,
    BRAKING_MPS2,
    CAR_LENGTH_M,
    MOVING_MPS,
    SAMPLE_M,
    SPEED_LAG_S,
    TICK_S,
)
from opencda_marl.worlds.traffic.vehicles.boxes import Box
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.legs import Routes, leg_at, within_onward_limit
from opencda_marl.worlds.traffic.vehicles.limits import (
    EMERGENCY_GAP_MPS,
    EMERGENCY_JERK_MPS3,
    SERVICE_BRAKING_MPS2,
)


class Motion(NamedTuple):
    distance: float
    speed: float
    acceleration: float


@borrowing
def motion_of(car: Record) -> Motion:
    return Motion(car.distance, car.speed, car.acceleration)


@borrowing
def sample_of(car: Record) -> int:
    """The last sample of its route that a car has passed."""
    return int(car.distance / SAMPLE_M)


@kernel(inline="always")
def _between(routes: Routes, route: int, distance: float) -> tuple[Record, Record, float, Record]:
    """The samples either side of a distance, the share of the way from the first, and the leg."""
    leg, points = routes.legs[leg_at(routes, route, int(distance / SAMPLE_M))], routes.points
    samples = distance / SAMPLE_M - leg.start
    sample = min(int(samples), points.shape[1] - 2)
    # With unsigned indices, numba does not test each one for being negative.
    row, before, after = np.uint64(leg.piece), np.uint64(sample), np.uint64(sample + 1)
    return points[row, before], points[row, after], samples - sample, leg


@borrowing
def pose_at(routes: Routes, route: int, distance: float) -> tuple[float, float, float]:
    before, after, share, _ = _between(routes, route, distance)
    return (
        before.x + share * (after.x - before.x),
        before.y + share * (after.y - before.y),
        before.heading + share * (after.heading - before.heading),
    )


@borrowing
def place(car: Record, routes: Routes) -> None:
    """Set a car's pose from its distance along its route."""
    car.x, car.y, car.heading = pose_at(routes, car.route, car.distance)


@borrowing
def body(car: Record, routes: Routes) -> Box:
    length, width = CAR_LENGTH_M + car.extra_length, routes.table[car.route].body_width
    return Box(car.x, car.y, car.heading, length, width)


@borrowing
def body_at(car: Record, routes: Routes, distance: float) -> Box:
    """A car's outline at any distance along its route."""
    x, y, heading = pose_at(routes, car.route, distance)
    return Box(x, y, heading, CAR_LENGTH_M + car.extra_length, routes.table[car.route].body_width)


@borrowing
def lag_of(car: Record) -> float:
    return SPEED_LAG_S + car.extra_lag


@borrowing
def next_motion(car: Record, now: Motion, target: float, routes: Routes, tick_s: float) -> Motion:
    """One tick of tracking a target speed, within the limits of the car and of the bends."""
    if car.jerk:
        acceleration = smooth_acceleration(car, now, target, routes, tick_s)
    else:
        wanted = max((target - now.speed) / lag_of(car), -BRAKING_MPS2 - car.extra_braking)
        acceleration = min(wanted, ACCELERATION_MPS2 + car.extra_acceleration)
    # A person's target is below 0 while they brake to a stop.
    speed = max(now.speed + acceleration * tick_s, 0.0)
    distance = now.distance + speed * tick_s
    before, after, share, leg = _between(routes, car.route, distance)
    if car.person:
        speed = min(speed, before.people_limit + share * (after.people_limit - before.people_limit))
    else:
        speed = min(speed, before.speed_limit + share * (after.speed_limit - before.speed_limit))
    speed = within_onward_limit(speed, leg, distance)
    return Motion(now.distance + speed * tick_s, speed, (speed - now.speed) / tick_s)


@borrowing
def smooth_acceleration(
    car: Record, now: Motion, target: float, routes: Routes, tick_s: float
) -> float:
    """The next acceleration of a car that has a jerk limit."""
    braking, gap, change = BRAKING_MPS2 + car.extra_braking, target - now.speed, car.jerk * tick_s
    sudden_change = max(car.jerk, EMERGENCY_JERK_MPS3) * tick_s
    if gap <= -EMERGENCY_GAP_MPS and braking > SERVICE_BRAKING_MPS2:
        return max(now.acceleration - sudden_change, -braking)
    wanted = math.copysign(min(abs(gap) / lag_of(car), _eased(abs(gap), car.jerk, tick_s)), gap)
    if target <= 0:  # the lag alone would never quite stop it
        wanted = min(wanted, -change)
    wanted = min(wanted, _before_bends(car, now, routes, tick_s))
    service = min(braking, SERVICE_BRAKING_MPS2)
    wanted = min(max(wanted, -service), ACCELERATION_MPS2 + car.extra_acceleration)
    most = max(now.acceleration + change, min(now.acceleration + sudden_change, -service))
    return min(max(wanted, now.acceleration - change), most)


@borrowing
def _eased(speed_change: float, jerk: float, tick_s: float) -> float:
    """The most acceleration that can be eased off, tick by tick, within a change of speed."""
    half_step = jerk * tick_s / 2
    return math.sqrt(2 * jerk * speed_change + half_step * half_step) - half_step


@borrowing
def _before_bends(car: Record, now: Motion, routes: Routes, tick_s: float) -> float:
    """The most acceleration from which a car can still ease into its braking for the bends.

    `bend_speed` falls no faster than that braking, so this bound falls no faster than the jerk.
    """
    distance = now.distance + now.speed * tick_s
    before, after, share, leg = _between(routes, car.route, distance)
    allowed = before.bend_speed + share * (after.bend_speed - before.bend_speed)
    spare = within_onward_limit(allowed, leg, distance) - now.speed
    if spare < 0:  # a physical car may overshoot
        return spare / lag_of(car) - car.bend_braking
    return _eased(spare, car.jerk, tick_s) - car.bend_braking


@borrowing
def drive(car: Record, routes: Routes, tick_s: float = TICK_S) -> None:
    moved = next_motion(car, motion_of(car), car.target_speed, routes, tick_s)
    car.distance, car.speed, car.acceleration = moved
    note_standing(car, tick_s)
    place(car, routes)


@borrowing
def note_standing(car: Record, tick_s: float) -> None:
    car.standing_s = 0.0 if car.speed > MOVING_MPS else car.standing_s + tick_s


@kernel
def next_speeds(cars: np.ndarray, routes: Routes, tick_s: float) -> np.ndarray:
    """What the controller asks of each car, for a simulator that moves the cars itself."""
    speeds = np.empty(len(cars))
    for row, car in enumerate(cars):
        speeds[row] = next_motion(car, motion_of(car), car.target_speed, routes, tick_s).speed
    return speeds
