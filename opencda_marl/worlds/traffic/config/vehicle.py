"""The `env.vehicle` section: the limits of the automated cars."""

from typing import Any

from pydantic import Field

from opencda_marl.support.settings import Number
from opencda_marl.worlds.traffic.config.named import NamedSection
from opencda_marl.worlds.traffic.constants import (
    ACCELERATION_MPS2,
    BRAKING_MPS2,
    KMH_PER_MPS,
    LATERAL_LIMIT_MPS2,
)
from opencda_marl.worlds.traffic.vehicles.limits import Vehicle

_NAMED: dict[str, dict[str, Any]] = {
    "comfortable": {},
    "abrupt": {"acceleration_mps2": ACCELERATION_MPS2, "jerk_mps3": None},
}


class VehicleConfig(NamedSection):
    """The limits of the automated cars. In place of its keys, give `comfortable` or `abrupt`."""

    NAMES = _NAMED

    acceleration_mps2: Number = Field(
        2.3, ge=0.5, le=10, description="The most that a car accelerates, in m/s²."
    )
    braking_mps2: Number = Field(
        BRAKING_MPS2,
        ge=1,
        le=10,
        description="The most that a car brakes, in m/s². With a jerk limit, it brakes harder "
        "than 4 m/s² only in an emergency, which is a target speed 2.5 m/s or more below its own.",
    )
    jerk_mps3: Number | None = Field(
        4,
        ge=0.5,
        le=1000,
        description="The fastest that a car's acceleration changes outside an emergency, in m/s³; "
        "null means no limit.",
    )
    lateral_mps2: Number = Field(
        LATERAL_LIMIT_MPS2,
        ge=0.5,
        le=10,
        description="The most sideways acceleration with which a car takes a bend, in m/s².",
    )

    top_speed_kmh: Number = Field(
        65,
        ge=65,
        le=130,
        description="The highest target speed that a policy can ask for, in km/h. Only a network "
        "allows more than 65.",
    )

    @property
    def top_speed_mps(self) -> float:
        return self.top_speed_kmh / KMH_PER_MPS

    @property
    def limits(self) -> Vehicle:
        jerk = self.jerk_mps3 or 0.0
        return Vehicle(self.acceleration_mps2, self.braking_mps2, jerk, self.lateral_mps2)

    @staticmethod
    def _text(value: float | None) -> str:
        return str(value or "null")
