"""The road that a car needs to stop, and the target speed that stops it within a given room."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import CONTROL_S, SPEED_LAG_S
from opencda_marl.worlds.traffic.vehicles.limits import (
    EMERGENCY_GAP_MPS,
    EMERGENCY_JERK_MPS3,
    SERVICE_BRAKING_MPS2,
    Vehicle,
)

REACTION_S = 0.6  # a decision and the controller's lag
HELD_LAG_S = SPEED_LAG_S + CONTROL_S / 2  # a held target gives less and less acceleration


@kernel(inline="always")
def braking_distance(speed: float, braking: float, lag: float) -> float:
    """A car that is already braking fully goes on so, and at last slows with its lag."""
    knee = np.minimum(speed, braking * lag)
    return (speed * speed - knee * knee) / (2 * braking) + knee * lag


@inlined
def _with_jerk(speed: float, acceleration: float, braking: float, jerk: float) -> float:
    """The same for a car whose braking first has to build up."""
    until_rest_s = (acceleration + math.sqrt(acceleration**2 + 2 * jerk * speed)) / jerk
    seconds = min(max(acceleration + braking, 0.0) / jerk, until_rest_s)
    covered = seconds * (speed + seconds * (acceleration / 2 - jerk * seconds / 6))
    left = max(speed + seconds * (acceleration - jerk * seconds / 2), 0.0)
    return covered + braking_distance(left, braking, SPEED_LAG_S)


@inlined
def gentle_stopping_distance(speed: float, acceleration: float, vehicle: Vehicle) -> float:
    """The road that a car uses if it stops without braking hard."""
    braking = min(vehicle.braking, SERVICE_BRAKING_MPS2)
    if not vehicle.jerk:
        return braking_distance(speed, braking, SPEED_LAG_S)
    return _with_jerk(speed, acceleration, braking, vehicle.jerk)


@inlined
def stopping_distance(speed: float, acceleration: float, vehicle: Vehicle) -> float:
    """The road that a car uses after its target drops to 0."""
    if not vehicle.jerk:
        return braking_distance(speed, vehicle.braking, SPEED_LAG_S)
    if vehicle.braking <= SERVICE_BRAKING_MPS2:
        return gentle_stopping_distance(speed, acceleration, vehicle)
    sudden = _with_jerk(
        speed, acceleration, vehicle.braking, max(vehicle.jerk, EMERGENCY_JERK_MPS3)
    )
    # A car that never reaches the speed of an emergency stops gently, which may take more road.
    calm_mps = max(EMERGENCY_GAP_MPS - max(acceleration, 0.0) ** 2 / (2 * vehicle.jerk), 0.0)
    return max(sudden, gentle_stopping_distance(min(speed, calm_mps), acceleration, vehicle))


@kernel
def stopping_distances(cars: np.ndarray, vehicle: Vehicle) -> np.ndarray:
    return np.array([stopping_distance(car.speed, car.acceleration, vehicle) for car in cars])


def approach_speed(
    room: np.ndarray, speed: np.ndarray, acceleration: np.ndarray, vehicle: Vehicle
) -> np.ndarray:
    """The highest target with which a car still stops within `room`: gently, if it can."""
    if not vehicle.jerk:
        knee, room = vehicle.braking * SPEED_LAG_S, (room - REACTION_S * speed).clip(min=0)
        braked = np.sqrt((2 * vehicle.braking * room - knee**2).clip(min=0))
        return np.where(room < knee * SPEED_LAG_S, room / SPEED_LAG_S, braked)
    braking = vehicle.planned_braking
    # As before a bend, the speed to spare is what it takes to ease into the planned braking.
    allowed = np.sqrt(2 * braking * (room - CONTROL_S * speed).clip(min=0))
    spare = allowed - (speed + CONTROL_S * acceleration).clip(min=0)
    eased = np.where(spare > 0, np.sqrt(2 * vehicle.jerk * np.abs(spare)), spare / SPEED_LAG_S)
    return (speed + HELD_LAG_S * (eased - braking)).clip(min=0)
