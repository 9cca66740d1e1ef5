"""Learns how the server's cars answer their controls, by least squares over all that they drive.

acceleration = engine * throttle - brakes * brake - rolling - drag * speed
wheel angle = lock * steer
"""

import math
from typing import NamedTuple

import numpy as np

WHEELBASE_M = 2.8
# The first guess, after a published fit of the Lincoln MKZ.
FULL_THROTTLE_MPS2, FULL_BRAKE_MPS2, COASTING_MPS2, DRAG_PER_S = 6.0, 8.0, 1.0, 0.17
FULL_LOCK_RAD = math.atan(0.44 * WHEELBASE_M)
LAGS_S = np.array([0.3, 0.1, 0.12])  # of throttle, steering and brake

MOVING_MPS, STEERABLE_MPS = 0.3, 2.0
JOLT_MPS2 = 12.0  # more than this is a contact
MOST_ERROR = 3.0  # an estimate stays within this factor of the first guess


class Plant(NamedTuple):
    engine: float = FULL_THROTTLE_MPS2
    brakes: float = FULL_BRAKE_MPS2
    rolling: float = COASTING_MPS2
    drag: float = DRAG_PER_S
    lock: float = FULL_LOCK_RAD


class Calibration:
    def __init__(self) -> None:
        self.plant = Plant()
        self._guess = np.array(self.plant)
        # The guess weighs as much as a few ticks of one car.
        self._squares = np.diag([2.0, 0.5, 5.0, 200.0, 0.2])
        self._products = self._squares @ self._guess

    def add(self, felt: np.ndarray, before: np.ndarray, after: np.ndarray, tick_s: float) -> None:
        """Refit with one more tick. `felt` is the cars' throttle, steering and brake after lags."""
        (throttle, steer, brake), speed = felt.T, after["speed"]
        acceleration = (speed - before["speed"]) / tick_s
        moving = np.minimum(speed, before["speed"]) > MOVING_MPS
        usable = moving & (np.abs(acceleration) < JOLT_MPS2)
        causes = np.column_stack([throttle, -brake, -np.ones_like(speed), -speed])[usable]
        self._squares[:4, :4] += causes.T @ causes
        self._products[:4] += causes.T @ acceleration[usable]

        usable &= speed > STEERABLE_MPS
        turned = np.sin(after["heading"] - before["heading"])[usable]
        angle = np.arctan(WHEELBASE_M * turned / (speed[usable] * tick_s))
        self._squares[4, 4] += steer[usable] @ steer[usable]
        self._products[4] += steer[usable] @ angle

        fitted = np.linalg.solve(self._squares, self._products)
        least = self._guess * [1, 1, 0, 0, 1] / MOST_ERROR
        self.plant = Plant(*fitted.clip(least, self._guess * MOST_ERROR).tolist())


def after_lags(felt: np.ndarray, commanded: np.ndarray, tick_s: float) -> np.ndarray:
    return felt - (commanded - felt) * np.expm1(-tick_s / LAGS_S)
