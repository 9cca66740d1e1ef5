"""How one car moves along its route."""

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import (
    ACCELERATION_MPS2,
    BRAKING_MPS2,
    SAMPLE_M,
    SPEED_LAG_S,
    TICK_S,
)
from opencda_marl.worlds.traffic.vehicles.cars import Record


@inlined
def sample_of(car: Record) -> int:
    """The last sample of its route that a car has passed."""
    return int(car.distance / SAMPLE_M)


@kernel(inline="always")
def _between(points: np.ndarray, route: int, distance: float) -> tuple[Record, Record, float]:
    """The samples either side of a distance, and the share of the way from the first."""
    sample = min(int(distance / SAMPLE_M), points.shape[1] - 2)
    # With unsigned indices, numba does not test each one for being negative.
    row, before, after = np.uint64(route), np.uint64(sample), np.uint64(sample + 1)
    return points[row, before], points[row, after], distance / SAMPLE_M - sample


@inlined
def pose_at(points: np.ndarray, route: int, distance: float) -> tuple[float, float, float]:
    before, after, share = _between(points, route, distance)
    return (
        before.x + share * (after.x - before.x),
        before.y + share * (after.y - before.y),
        before.heading + share * (after.heading - before.heading),
    )


@inlined
def place(car: Record, points: np.ndarray) -> None:
    """Set a car's pose from its distance along its route."""
    car.x, car.y, car.heading = pose_at(points, car.route, car.distance)


@inlined
def lag_of(car: Record) -> float:
    return SPEED_LAG_S + car.extra_lag


@inlined
def next_motion(
    car: Record, distance: float, speed: float, target: float, points: np.ndarray, tick_s: float
) -> tuple[float, float]:
    """The distance and speed after one tick of tracking a target, within the bends' limits."""
    wanted = max((target - speed) / lag_of(car), -BRAKING_MPS2 - car.extra_braking)
    # A person's target is below 0 while they brake to a stop.
    speed = max(speed + min(wanted, ACCELERATION_MPS2 + car.extra_acceleration) * tick_s, 0.0)
    before, after, share = _between(points, car.route, distance + speed * tick_s)
    speed = min(speed, before.speed_limit + share * (after.speed_limit - before.speed_limit))
    return distance + speed * tick_s, speed


@inlined
def drive(car: Record, points: np.ndarray, tick_s: float = TICK_S) -> None:
    car.distance, car.speed = next_motion(
        car, car.distance, car.speed, car.target_speed, points, tick_s
    )
    place(car, points)


@kernel
def next_speeds(cars: np.ndarray, points: np.ndarray, tick_s: float) -> np.ndarray:
    """What the controller asks of each car, for a simulator that moves the cars itself."""
    speeds = np.empty(len(cars))
    for row, car in enumerate(cars):
        speeds[row] = next_motion(car, car.distance, car.speed, car.target_speed, points, tick_s)[1]
    return speeds


@kernel(inline="always")
def stopping_distance(speed: float) -> float:
    """The road that the usual car uses after its target drops to 0."""
    return stopping_distance_with(speed, BRAKING_MPS2, SPEED_LAG_S)


@kernel(inline="always")
def stopping_distance_with(speed: float, braking: float, lag: float) -> float:
    """A car brakes fully at first, and then slows with its controller's lag."""
    knee = np.minimum(speed, braking * lag)
    return (speed * speed - knee * knee) / (2 * braking) + knee * lag


def stopping_speed(room: np.ndarray) -> np.ndarray:
    """The inverse of `stopping_distance`; 0 where there is no room."""
    knee, room = BRAKING_MPS2 * SPEED_LAG_S, room.clip(min=0)
    braking = np.sqrt((2 * BRAKING_MPS2 * room - knee**2).clip(min=0))
    return np.where(room < knee * SPEED_LAG_S, room / SPEED_LAG_S, braking)
