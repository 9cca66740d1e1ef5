"""The kinds of value that several of the intersection's sections hold."""

from typing import Annotated, Literal

from pydantic import Field

from opencda_marl.contracts.settings import AnyCase, Number
from opencda_marl.envs.traffic.constants import LANE_OFFSETS_M

LANES = tuple(range(len(LANE_OFFSETS_M)))
ARM_NAMES = ("north", "east", "south", "west")
TURNS = {"left": -1, "straight": 0, "right": 1}

Arm = Annotated[Literal["north", "east", "south", "west"], AnyCase]
Rate = Annotated[Number, Field(ge=0, le=3600)]
Kmh = Annotated[Number, Field(ge=0, le=200)]
Weight = Annotated[Number, Field(ge=-1e9, le=1e9)]
NotNegative = Annotated[Number, Field(ge=0)]
