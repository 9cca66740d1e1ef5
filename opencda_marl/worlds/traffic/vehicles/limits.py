"""What a kind of car can do. Kernels take it as an argument, and configs read it without numba."""

import math
from typing import NamedTuple

from opencda_marl.worlds.traffic.constants import (
    ACCELERATION_MPS2,
    BEND_BRAKING_MPS2,
    BRAKING_MPS2,
    LATERAL_LIMIT_MPS2,
)

SERVICE_BRAKING_MPS2 = 4.0  # the most that a car with a jerk limit brakes, emergencies aside
EMERGENCY_GAP_MPS = 2.5  # a target this far below the speed is an emergency
EMERGENCY_JERK_MPS3 = 20.0
# A car with a jerk limit stays this far below a bend's limit, to have time to ease into braking.
BEND_RESERVE_MPS = 0.5
PLANNED_SHARE = 0.65


class Vehicle(NamedTuple):
    """The limits of the automated cars. People always drive the `USUAL_VEHICLE`."""

    acceleration: float
    braking: float
    jerk: float  # 0 for no limit
    lateral: float

    @property
    def bend_braking(self) -> float:
        """How hard the car slows ahead of a bend."""
        firm = BEND_BRAKING_MPS2 * min(self.braking / BRAKING_MPS2, 1)
        return min(firm, math.sqrt(2 * BEND_RESERVE_MPS * self.jerk)) if self.jerk else firm

    @property
    def planned_braking(self) -> float:
        """How hard a rule plans to stop a car that has a jerk limit, with some to spare."""
        return PLANNED_SHARE * min(self.braking, SERVICE_BRAKING_MPS2, 2 * math.sqrt(self.jerk))

    def longest_stop_s(self, speed: float) -> float:
        """A generous bound on the time that a stop takes, even for the weakest of varied cars."""
        braking = min(self.braking * 2 / 3, SERVICE_BRAKING_MPS2)
        if not self.jerk:
            return speed / braking + 4
        gained = self.acceleration**2 / (2 * self.jerk)
        return (speed + gained) / braking + 4 + (self.acceleration + 2 * braking) / self.jerk


USUAL_VEHICLE = Vehicle(ACCELERATION_MPS2, BRAKING_MPS2, 0.0, LATERAL_LIMIT_MPS2)
