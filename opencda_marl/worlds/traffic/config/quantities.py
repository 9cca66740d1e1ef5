"""The kinds of value that several of the intersection's sections hold."""

import re
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from opencda_marl.support.settings import AnyCase, Number, keyword
from opencda_marl.worlds.traffic.constants import LANE_OFFSETS_M

LANES = tuple(range(len(LANE_OFFSETS_M)))
ARM_NAMES = ("north", "east", "south", "west")
GEOGRAPHIC_ARM_NAMES = ("south", "east", "north", "west")  # of the same four arms
TURNS = {"left": -1, "straight": 0, "right": 1}

Arm = Annotated[Literal["north", "east", "south", "west"], AnyCase]
Rate = Annotated[Number, Field(ge=0, le=3600)]
Kmh = Annotated[Number, Field(ge=0, le=200)]
Factor = Annotated[Number, Field(ge=-1e9, le=1e9)]
NotNegative = Annotated[Number, Field(ge=0)]


def _as_text(value: Any) -> Any:
    """Accept a number or a date, such as `7` or `2026-03-10`, where text is expected."""
    is_label = isinstance(value, int | float | date) and not isinstance(value, bool)
    return str(value) if is_label else value


def _refuse_per_cent(value: Any) -> Any:
    in_per_cent = isinstance(value, str) and value.strip().endswith("%")
    try:
        in_per_cent = in_per_cent or float(value) > 1
    except (TypeError, ValueError):
        return value  # pydantic then reports that it must be a number
    if in_per_cent:
        raise ValueError("is a fraction from 0 to 1, such as 0.5 for 50%")
    return value


def _as_movement(value: Any) -> Any:
    """Write `NBL`, `south left` and the like as `south_left`, by the arm that cars come from."""
    text = keyword(str(value))
    if bound := re.fullmatch(r"([nesw])b_?([ltr])?", text):
        arm = ARM_NAMES["swne".index(bound[1])]
        return f"{arm}_{tuple(TURNS)['ltr'.index(bound[2])]}" if bound[2] else arm
    return re.sub(r"_(through|thru)$", "_straight", text)


Movement = Annotated[str, BeforeValidator(_as_movement)]  # or an arm, for all its movements
Label = Annotated[str, BeforeValidator(_as_text)]
Labels = Annotated[tuple[Label, ...], Field(min_length=1, max_length=100)]
Fraction = Annotated[Number, BeforeValidator(_refuse_per_cent)]
