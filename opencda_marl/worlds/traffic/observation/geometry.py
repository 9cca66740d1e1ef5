"""A scene's cars as the kernels read them: which can see which, and how two lie to each other."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, TTC_RADIUS_M
from opencda_marl.worlds.traffic.road.claims import SIGHT, samples_in_sight
from opencda_marl.worlds.traffic.road.grid import Grid, grid_of
from opencda_marl.worlds.traffic.road.routes import Routes, leg_at
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record
from opencda_marl.worlds.traffic.vehicles.limits import Vehicle
from opencda_marl.worlds.traffic.vehicles.motion import sample_of
from opencda_marl.worlds.traffic.vehicles.stopping import (
    gentle_stopping_distance,
    stopping_distance,
)

FOLLOWING_COS = 0.85  # of the widest angle between the headings of a follower and its leader
RANGE_M = 150.0  # on a network, features that go by position alone see this far

# What the radio adds to each row of a scene. In a true scene it is all 0.
RECEPTION = np.dtype(
    [
        ("age_s", "f4"),  # the age of the message
        ("is_message", "i1"),  # whether the row is a message about a car, and not the car itself
        ("has_message", "i1"),  # whether the row before this car is the message about it
        ("is_stale", "i1"),  # whether a later message about the car was lost
    ]
)
# It is smaller than a CAR, so that a world's cars stay in the processor's cache.
POSE = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "cos", "sin", "speed", "distance", "heading")),
        *((name, "f8") for name in ("time_on_road", "extra_acceleration", "stopping_m")),
        *((name, "f4") for name in ("acceleration", "gentle_stopping_m", "standing_s")),
        *((name, "f8") for name in ("length", "width")),
        *RECEPTION.descr[:-1],
        *SIGHT.descr,
        *((name, "i1") for name in ("turn", "status", "person")),
    ],
    align=True,
)


@kernel
def poses_of(
    cars: np.ndarray,
    reception: np.ndarray,
    time_on_road: np.ndarray,
    routes: Routes,
    vehicle: Vehicle,
) -> np.ndarray:
    poses = np.empty(len(cars), POSE)
    for row, car in enumerate(cars):
        pose, radio = poses[row], reception[row]
        pose.x, pose.y, pose.speed, pose.distance = car.x, car.y, car.speed, car.distance
        pose.heading, pose.cos, pose.sin = car.heading, math.cos(car.heading), math.sin(car.heading)
        pose.time_on_road, pose.extra_acceleration = time_on_road[row], car.extra_acceleration
        pose.acceleration, pose.standing_s = car.acceleration, car.standing_s
        pose.stopping_m = stopping_distance(car.speed, car.acceleration, vehicle)
        pose.gentle_stopping_m = gentle_stopping_distance(car.speed, car.acceleration, vehicle)
        pose.is_message, pose.has_message = radio.is_message, radio.has_message
        pose.age_s, pose.route, pose.sample = radio.age_s, car.route, sample_of(car)
        pose.horizon = pose.sample + samples_in_sight(car.speed, pose.gentle_stopping_m)
        pose.turn = routes.legs[leg_at(routes, car.route, pose.sample)].turn
        pose.length, pose.width = (
            routes.table[car.route].body_length,
            routes.table[car.route].body_width,
        )
        pose.status, pose.person = car.status, car.person
    return poses


@kernel
def grid_for_range(poses: np.ndarray, range_m: float) -> Grid:
    """A grid of one world's rows. If the range is infinite, all are near any place."""
    rows = list(range(len(poses)))
    return (
        grid_of(poses, rows) if range_m < np.inf else Grid(np.empty(0), np.empty(0, np.int64), rows)
    )


@inlined
def squared_distance(car: Record, other: Record) -> float:
    return (other.x - car.x) ** 2 + (other.y - car.y) ** 2


@inlined
def is_agent(pose: Record) -> bool:
    """Whether the row needs observations, which people and messages do not."""
    return (pose.person | pose.is_message) == 0


@inlined
def sees(poses: np.ndarray, row: int, other: int) -> bool:
    """A car sees every row that is on the road, except itself and the message about itself."""
    return (poses[other].status == DRIVING) & (other != row - poses[row].has_message)


@inlined
def ahead_of(car: Record, x: float, y: float) -> float:
    """How far a point lies ahead of a car."""
    return (x - car.x) * car.cos + (y - car.y) * car.sin


@inlined
def right_of(car: Record, x: float, y: float) -> float:
    """How far a point lies to the right of a car."""
    return (y - car.y) * car.cos - (x - car.x) * car.sin


@inlined
def alignment(car: Record, other: Record) -> float:
    """The cosine of the angle between two cars' headings."""
    return car.cos * other.cos + car.sin * other.sin


@inlined
def is_behind(car: Record, other: Record) -> bool:
    """Whether `car` is more than a car's length behind `other`, along the heading of `other`."""
    return ahead_of(other, car.x, car.y) < -CAR_LENGTH_M


@inlined
def follows(car: Record, other: Record) -> bool:
    """Whether `car` is behind `other` and heads the same way."""
    return is_behind(car, other) & (alignment(car, other) > FOLLOWING_COS)


@inlined
def relative_velocity(car: Record, other: Record) -> tuple[float, float]:
    return (
        other.speed * other.cos - car.speed * car.cos,
        other.speed * other.sin - car.speed * car.sin,
    )


@inlined
def time_to_collision(car: Record, other: Record) -> float:
    """Seconds until two centres are within TTC_RADIUS_M at constant velocity; inf for never."""
    dx, dy = other.x - car.x, other.y - car.y
    dvx, dvy = relative_velocity(car, other)
    excess = dx * dx + dy * dy - TTC_RADIUS_M**2
    closing = -(dx * dvx + dy * dvy)
    discriminant = closing * closing - (dvx * dvx + dvy * dvy) * excess
    # The three tests share one branch, which is seldom taken and so is predicted well.
    if (excess <= 0) | ((closing > 0) & (discriminant >= 0)):
        return excess / max(closing + math.sqrt(discriminant), 1e-300) if excess > 0 else 0.0
    return np.inf
