"""A bicycle model with slow pedals and limited grip. It shares no code with the simulators."""

import cmath
import math
from dataclasses import dataclass, field


@dataclass
class Car:
    """Larger than the embedded car, and after a published fit of CARLA's Lincoln.

    Full steering gives 0.44 1/m, and holding 10 m/s takes 0.45 throttle. `plant` scales the
    engine, the brakes and the steering together.
    """

    place: complex
    yaw: float
    height: float  # above the road, until it has dropped
    speed: float = 0.0
    length: float = 4.9
    width: float = 2.1
    wheelbase: float = 2.9
    plant: float = 1.0
    full_lock_curvature: float = 0.44
    grip_mps2: float = 7.5
    engine_mps2: float = 8.0
    brakes_mps2: float = 7.5
    throttle_lag_s: float = 0.3
    brake_lag_s: float = 0.12
    steering_lag_s: float = 0.1
    controls: tuple = (0.0, 0.0, 0.0)  # throttle, steer, brake
    applied: list = field(default_factory=lambda: [0.0, 0.0, 0.0])
    falling: float = 0.0
    slip: float = 0.0
    neutral_s: float = 2.25  # until it finds first gear by itself
    has_ground: bool = True

    @property
    def velocity(self):
        return cmath.rect(self.speed, self.yaw + self.slip)

    def advance(self, seconds):
        lags = self.throttle_lag_s, self.steering_lag_s, self.brake_lag_s
        for index, (wanted, lag) in enumerate(zip(self.controls, lags, strict=True)):
            self.applied[index] += (wanted - self.applied[index]) * -math.expm1(-seconds / lag)
        self.neutral_s -= seconds
        if self.height > 0 or not self.has_ground:
            self.falling += 9.81 * seconds
            self.height = max(
                self.height - self.falling * seconds, 0.0 if self.has_ground else -1e9
            )
        else:
            self._roll(seconds)
        self.place += self.velocity * seconds

    def _roll(self, seconds):
        throttle, steer, brake = self.applied
        pull = throttle * (self.neutral_s <= 0) * self.engine_mps2 / (1 + self.speed / 40)
        resistance = 0.9 + 0.18 * self.speed + 0.002 * self.speed**2
        push = max(self.plant * (pull - brake * self.brakes_mps2) - resistance, -self.grip_mps2)
        self.speed = max(self.speed + push * seconds, 0.0)
        # The lock shrinks with speed, and braking leaves less grip for turning.
        lock = math.atan(self.plant * self.full_lock_curvature * self.wheelbase)
        wheels = lock * steer * max(1 - self.speed / 80, 0.7)
        grip = math.sqrt(max(self.grip_mps2**2 - push**2, 1.0))
        tightest = grip / max(self.speed**2, 1e-6)
        curvature = max(-tightest, min(math.tan(wheels) / self.wheelbase, tightest))
        self.slip = math.atan(curvature * self.wheelbase / 2)
        self.yaw += self.speed * math.cos(self.slip) * curvature * seconds

    def touches(self, other):
        if abs(self.place - other.place) > self.length + self.width:
            return False
        return not (self._clear_of(other) or other._clear_of(self))

    def _clear_of(self, other):
        """Whether all the other's corners lie beyond one of this car's sides."""
        turn, back = cmath.rect(1, other.yaw), cmath.rect(1, -self.yaw)
        corners = [
            (other.place + turn * complex(x * other.length, y * other.width) - self.place) * back
            for x in (-0.5, 0.5)
            for y in (-0.5, 0.5)
        ]
        return any(
            all(sign * getattr(corner, axis) >= size / 2 for corner in corners)
            for axis, size in (("real", self.length), ("imag", self.width))
            for sign in (-1, 1)
        )
