"""Building blocks for validated config sections."""

import re
import unicodedata
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from opencda_marl.support.plugins import is_reference


class Section(BaseModel):
    """An immutable config section that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )


def _number(value: Any) -> Any:
    """Refuse `true`, which pydantic reads as 1, and accept a minus sign pasted from a paper."""
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value.replace("\N{MINUS SIGN}", "-") if isinstance(value, str) else value


def _whole_number(value: Any) -> Any:
    """Let `1e5` mean 100000; pydantic reports whatever is not a whole number."""
    value = _number(value)
    if isinstance(value, str) and re.fullmatch(r"\s*[1-9]\d{0,2}\.000\s*", value):
        raise ValueError("must be written without a point, which could mark thousands or decimals")
    if isinstance(value, str) and "e" in value.lower():
        try:
            return float(value)
        except ValueError:
            return value
    return value


def _within_64_bits(value: int) -> int:
    if abs(value) >= 2**63:
        raise ValueError("is too large")
    return value


def _low_and_high(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) != 2 or not -1e9 <= ends[0] < ends[1] <= 1e9:
        raise ValueError("must be a range [LOW, HIGH] with LOW below HIGH, as in [-2, -0.5]")
    return ends


def _path(value: Any) -> Any:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("must be a path")
    return str(value) if isinstance(value, PurePath) else value or None


def keyword(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return re.sub(r"[-\s]", "_", unicodedata.normalize("NFKC", value).strip().lower())


def same_setting(first: Any, second: Any) -> bool:
    """Whether two values are equal, though either may still be text: "300" equals 300.0."""
    try:
        return float(first) == float(second)
    except (TypeError, ValueError, OverflowError):
        return keyword(str(first)) == keyword(str(second))


Number = Annotated[float, BeforeValidator(_number)]
Whole = Annotated[int, BeforeValidator(_whole_number), AfterValidator(_within_64_bits)]
Count = Annotated[Whole, Field(ge=0)]
PositiveCount = Annotated[Whole, Field(ge=1)]
Share = Annotated[Number, Field(ge=0, le=1)]
Range = Annotated[tuple[Number, ...], AfterValidator(_low_and_high)]
AnyCase = BeforeValidator(keyword)
KeywordOrCode = BeforeValidator(lambda name: name.strip() if is_reference(name) else keyword(name))
File = Annotated[str | None, BeforeValidator(_path)]
Worlds = Annotated[
    PositiveCount,
    Field(
        le=8192, description="The number of copies of the world that are simulated side by side."
    ),
]
