"""The shield's pairwise test: whether one car can pass before another if both then brake."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, SAMPLE_M
from opencda_marl.worlds.traffic.drivers.safety.orders import Orders, limit_after
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.boxes import Box, gap_between
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import (
    Motion,
    body_at,
    lag_of,
    motion_of,
    next_motion,
)

CREEPING_MPS = 0.5  # below this, the rest of a stop is summed and not simulated
PULLING_AWAY_M = 3.5  # added to the margin of a car that is not braking, since pedals respond late
ARRIVED_SAMPLES = 16  # a car that has left the road counts as this far past its route's end
SWEEP_STEP_M, SWEEP_PADDING_M = 0.1, 0.1


class Course(NamedTuple):
    """The constants of a prediction."""

    routes: Routes
    tick_s: float
    decision_ticks: int
    overrun: float = 0.0  # the share by which a physical car may need more road to stop


class Paths(NamedTuple):
    """For each car, the nearest sample of its route at each tick from now until it has stopped."""

    samples: np.ndarray
    lengths: np.ndarray  # how many of those there are
    furthest: np.ndarray  # the sample that the car creeps up to after that
    stops_m: np.ndarray  # the same as a distance
    forgiven: np.ndarray  # the samples by which the car has overrun its planned stop


@kernel(inline="always")
def nearest_sample(distance: float, route: Record) -> int:
    return min(int(distance / SAMPLE_M + 0.5), route.samples - 1)


@kernel(inline="always")
def is_still_stopping(car: Record, motion: Motion) -> bool:
    """Whether a stop needs more simulating. With a jerk limit, its end has no simple sum."""
    if car.jerk:
        return motion.speed > 0 or motion.acceleration > 0
    return motion.speed > CREEPING_MPS


@kernel(error_model="numpy")
def predict(car: Record, target: float, course: Course, paths: Paths, row: int) -> None:
    """The car's path if it follows `target` for one decision and then brakes."""
    route, samples = course.routes.table[car.route], paths.samples
    motion, tick = motion_of(car), 0
    samples[row, 0] = nearest_sample(motion.distance, route)
    while (
        is_still_stopping(car, motion) or (target > 0 and tick < course.decision_ticks)
    ) and motion.distance < route.length:
        wanted = target if tick < course.decision_ticks else 0.0
        motion = next_motion(car, motion, wanted, course.routes, course.tick_s)
        tick += 1
        samples[row, tick] = nearest_sample(motion.distance, route)
    stop = motion.distance + motion.speed * (lag_of(car) - course.tick_s)
    # The margin shrinks as a car slows, so a car that stops within it keeps the invariant.
    margin = course.overrun * (stop - car.distance + (target > 0) * PULLING_AWAY_M)
    paths.furthest[row], paths.stops_m[row] = nearest_sample(stop + margin, route), stop + margin
    if motion.distance >= route.length:
        tick += 1
        samples[row, tick] = paths.furthest[row] = route.samples + ARRIVED_SAMPLES
    paths.lengths[row] = tick + 1


@borrowing
def can_precede(first: int, link: Record, orders: Orders, paths: Paths, short: int) -> bool:
    """Whether the linked car stays short of the road that `first` has yet to use, at every tick.

    It allows for `first` being `short` samples behind its predicted path.
    """
    samples, second = paths.samples, link.other
    last, other_last = paths.lengths[first] - 1, paths.lengths[second] - 1
    least, furthest = samples[first, 0], paths.furthest[second]
    if furthest >= limit_after(orders, link, max(samples[first, last] - short, least)):
        return False
    for tick in range(last):
        limit = limit_after(orders, link, max(samples[first, tick] - short, least))
        if furthest < limit:  # limits only rise, so the later ticks are safe too
            return True
        if tick > other_last or samples[second, tick] >= limit:
            return False
    return True


@kernel(error_model="numpy")
def stop_apart(row: int, other: int, cars: np.ndarray, routes: Routes, paths: Paths) -> bool:
    """Whether two cars keep off the ground that the other covers until it has stopped."""
    distance = cars[row].distance
    while distance < paths.stops_m[row] + SWEEP_STEP_M:
        own, least = body_at(cars[row], routes, distance), np.inf
        other_distance = cars[other].distance
        while other_distance < paths.stops_m[other] + SWEEP_STEP_M:
            spare = _spare_m(own, body_at(cars[other], routes, other_distance))
            if spare < 0:
                return False
            least, other_distance = min(least, spare), other_distance + max(spare, SWEEP_STEP_M)
        distance += max(least / 2, SWEEP_STEP_M)
    return True


@borrowing
def _spare_m(own: Box, other: Box) -> float:
    """How far either car can surely drive without a touch, though its corners swing."""
    return (gap_between(own, other, CAR_LENGTH_M) - SWEEP_PADDING_M) / 2


def most_ticks(road: RoadMap, decision_ticks: int) -> int:
    """A generous bound on a path's length."""
    return decision_ticks + int(road.vehicle.longest_stop_s(road.top_speed_mps) / road.tick_s) + 2
