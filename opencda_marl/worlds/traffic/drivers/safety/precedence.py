"""The shield's pairwise test: whether one car can pass before another if both then brake."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import Motion, lag_of, motion_of, next_motion

CREEPING_MPS = 0.5  # below this, the rest of a stop is summed and not simulated
PULLING_AWAY_M = 3.5  # added to the margin of a car that is not braking, since pedals respond late


class Course(NamedTuple):
    """The constants of a prediction."""

    routes: Routes
    limits: np.ndarray
    tick_s: float
    decision_ticks: int
    overrun: float = 0.0  # the share by which a physical car may need more road to stop


class Paths(NamedTuple):
    """For each car, the nearest sample of its route at each tick from now until it has stopped."""

    samples: np.ndarray
    lengths: np.ndarray  # how many of those there are
    furthest: np.ndarray  # the sample that the car creeps up to after that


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
    paths.furthest[row] = nearest_sample(stop + margin, route)
    if motion.distance >= route.length:
        tick += 1
        samples[row, tick] = paths.furthest[row] = course.routes.points.shape[1] - 1
    paths.lengths[row] = tick + 1


@kernel(error_model="numpy", inline="always")
def can_precede(
    first: int, second: int, cars: np.ndarray, limits: np.ndarray, paths: Paths, short: int = 0
) -> bool:
    """Whether `second` stays short of the road that `first` has yet to use, at every tick.

    It allows for `first` being `short` samples behind its predicted path.
    """
    samples, furthest = paths.samples, paths.furthest[second]
    route, other = cars[first].route, cars[second].route
    last, other_last = paths.lengths[first] - 1, paths.lengths[second] - 1
    least, most = samples[first, 0], limits.shape[2] - 1
    if furthest >= limits[route, other, min(max(samples[first, last] - short, least), most)]:
        return False
    for tick in range(last):
        limit = limits[route, other, min(max(samples[first, tick] - short, least), most)]
        if furthest < limit:  # limits only rise, so the later ticks are safe too
            return True
        if tick > other_last or samples[second, tick] >= limit:
            return False
    return True


def most_ticks(road: RoadMap, decision_ticks: int) -> int:
    """A generous bound on a path's length."""
    return decision_ticks + int(road.vehicle.longest_stop_s(road.top_speed_mps) / road.tick_s) + 2
