"""A bicycle model with slow pedals and limited grip. It shares no code with the simulators."""

import cmath
import math
from dataclasses import dataclass, field


@dataclass
class Car:
    """Larger than the embedded car, and with other constants than the controllers assume."""

    place: complex
    yaw: float
    height: float  # above the road, until it has dropped
    speed: float = 0.0
    length: float = 4.9
    width: float = 2.1
    wheelbase: float = 2.9
    full_lock_deg: float = 70.0
    grip_mps2: float = 7.5
    engine_mps2: float = 4.6
    brakes_mps2: float = 7.5
    throttle_lag_s: float = 0.3
    brake_lag_s: float = 0.12
    steering_lag_s: float = 0.1
    controls: tuple = (0.0, 0.0, 0.0)  # throttle, steer, brake
    applied: list = field(default_factory=lambda: [0.0, 0.0, 0.0])
    falling: float = 0.0
    slip: float = 0.0

    @property
    def velocity(self):
        return cmath.rect(self.speed, self.yaw + self.slip)

    def advance(self, seconds):
        lags = self.throttle_lag_s, self.steering_lag_s, self.brake_lag_s
        for index, (wanted, lag) in enumerate(zip(self.controls, lags, strict=True)):
            self.applied[index] += (wanted - self.applied[index]) * -math.expm1(-seconds / lag)
        if self.height > 0:
            self.falling += 9.81 * seconds
            self.height = max(self.height - self.falling * seconds, 0.0)
        else:
            self._roll(seconds)
        self.place += self.velocity * seconds

    def _roll(self, seconds):
        throttle, steer, brake = self.applied
        push = throttle * self.engine_mps2 / (1 + self.speed / 40) - brake * self.brakes_mps2
        push = max(push, -self.grip_mps2)
        self.speed = max(self.speed + (push - 0.2 - 0.002 * self.speed**2) * seconds, 0.0)
        # The lock shrinks with speed, and braking leaves less grip for turning.
        wheels = math.radians(self.full_lock_deg) * steer * max(1 - self.speed / 80, 0.7)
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
