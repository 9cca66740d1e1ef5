"""Throttle, brake and steering that keep a physical car to its route and its target speed."""

import math

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M, SPEED_LAG_S
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.simulators.carla.calibration import WHEELBASE_M, Plant
from opencda_marl.worlds.traffic.vehicles.cars import CRASHED, Record
from opencda_marl.worlds.traffic.vehicles.motion import motion_of, next_motion

SHORTFALL_GAIN_PER_S, MOST_SHORTFALL_MPS = 1.5, 1.0
HOLDING_MPS, HOLDING_BRAKE = 0.3, 0.5
STEERING_DELAY_S = 0.12
# A lateral error dies away, without overshoot, over this time or this much road.
SETTLING_S, SETTLING_M = 0.42, 2.2
OFF_ROUTE_M = 3.0  # a car this far from its route has run off the road, and counts as crashed

# `shortfall` is the controller's integral term: the speed that was asked for and not yet reached.
CONTROL = np.dtype([(name, "f8") for name in ("throttle", "steer", "brake", "shortfall", "asked")])


@kernel
def control(
    cars: np.ndarray, controls: np.ndarray, routes: Routes, tick_s: float, plant: Plant
) -> None:
    """Update each car's controls, within the ranges that CARLA expects and does not enforce."""
    for row in range(len(cars)):
        _press_pedals(cars[row], controls[row], routes, tick_s, plant)
        angle = _wheel_angle(cars[row], routes.points[cars[row].route])
        controls[row].steer = min(max(angle / plant.lock, -1.0), 1.0)


@kernel
def _press_pedals(
    car: Record, controls: Record, routes: Routes, tick_s: float, plant: Plant
) -> None:
    """Aim for the acceleration of an embedded car, and note it as the car's own.

    Without a jerk limit that can jump, so the aim looks far enough ahead for slow pedals.
    """
    ahead_s = tick_s if car.jerk else SPEED_LAG_S
    wanted = next_motion(car, motion_of(car), car.target_speed, routes, ahead_s).acceleration
    car.acceleration = wanted
    shortfall = controls.shortfall + controls.asked - car.speed
    controls.shortfall = min(max(shortfall, -MOST_SHORTFALL_MPS), MOST_SHORTFALL_MPS)
    controls.asked = car.speed + wanted * tick_s
    push = (
        wanted + SHORTFALL_GAIN_PER_S * controls.shortfall + plant.rolling + plant.drag * car.speed
    )
    controls.throttle = min(max(push / plant.engine, 0.0), 1.0)
    controls.brake = min(max(-push / plant.brakes, 0.0), 1.0)
    if max(car.speed, car.target_speed) < HOLDING_MPS:
        controls.throttle, controls.brake, controls.shortfall = 0.0, HOLDING_BRAKE, 0.0


@kernel
def _wheel_angle(car: Record, line: np.ndarray) -> float:
    """Steer for the bend ahead, and against errors in position and direction. Right is above 0."""
    nearest = line[_sample(car.distance, line)]
    along, across = _offset(car, nearest)
    bend = _curvature(car.distance, line)
    # In a bend the middle of a car moves inwards of where its nose points.
    direction = car.heading + bend * WHEELBASE_M / 2
    askew = math.sin(direction - nearest.heading - bend * along)
    settling = max(SETTLING_M, SETTLING_S * car.speed)
    wanted = _curvature(car.distance + STEERING_DELAY_S * car.speed, line)
    wanted -= across / settling**2 + 2 * askew / settling
    return math.atan(WHEELBASE_M * wanted)


@kernel
def follow(cars: np.ndarray, motions: np.ndarray, centre: complex, points: np.ndarray) -> None:
    """Copy in each car's x, y, heading and speed, and find how far along its route that is."""
    furthest = (points.shape[1] - 2) * SAMPLE_M
    for row, car in enumerate(cars):
        x, y, heading, speed = motions[row]
        if math.isnan(x):
            car.status = CRASHED
            continue
        car.x, car.y, car.heading, car.speed = x - centre.real, y - centre.imag, heading, speed
        for _ in range(3):
            sample = _sample(car.distance, points[car.route])
            along, across = _offset(car, points[car.route, sample])
            car.distance = min(max(sample * SAMPLE_M + along, 0.0), furthest)
        if abs(across) > OFF_ROUTE_M:
            car.status = CRASHED


@kernel
def _sample(distance: float, line: np.ndarray) -> int:
    return min(max(int(distance / SAMPLE_M + 0.5), 0), len(line) - 1)


@kernel
def _offset(car: Record, point: Record) -> tuple[float, float]:
    """How far the car is beyond a point, and to its right."""
    dx, dy = car.x - point.x, car.y - point.y
    cos, sin = math.cos(point.heading), math.sin(point.heading)
    return dx * cos + dy * sin, dy * cos - dx * sin


@kernel
def _curvature(distance: float, line: np.ndarray) -> float:
    """The route's mean curvature over 2 m, since no car can follow a sudden change."""
    before, after = _sample(distance - 1.0, line), _sample(distance + 1.0, line)
    return (line[after].heading - line[before].heading) / (max(after - before, 1) * SAMPLE_M)
