"""The kinds of value that several of the intersection's sections hold."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from opencda_marl.support.settings import AnyCase, Number
from opencda_marl.worlds.traffic.constants import LANE_OFFSETS_M

LANES = tuple(range(len(LANE_OFFSETS_M)))
ARM_NAMES = ("north", "east", "south", "west")
GEOGRAPHIC_ARM_NAMES = ("south", "east", "north", "west")  # of the same four arms
TURNS = {"left": -1, "straight": 0, "right": 1}

Arm = Annotated[Literal["north", "east", "south", "west"], AnyCase]
Rate = Annotated[Number, Field(ge=0, le=3600)]
Kmh = Annotated[Number, Field(ge=0, le=200)]
Weight = Annotated[Number, Field(ge=-1e9, le=1e9)]
NotNegative = Annotated[Number, Field(ge=0)]


def _as_text(value: Any) -> Any:
    """YAML reads `7` and `2026-03-10` as other things."""
    return (
        str(value)
        if isinstance(value, int | float | date) and not isinstance(value, bool)
        else value
    )


Label = Annotated[str, BeforeValidator(_as_text)]
