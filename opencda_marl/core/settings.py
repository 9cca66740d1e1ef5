"""Building blocks for validated config sections."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    """An immutable config section that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )


def _whole_number(value: Any) -> Any:
    """Let `1e5` mean 100000; pydantic reports whatever is not a whole number."""
    if isinstance(value, str) and "e" in value.lower():
        try:
            return float(value)
        except ValueError:
            return value
    return value


def keyword(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_whole_number)]
Count = Annotated[Whole, Field(ge=0)]
PositiveCount = Annotated[Whole, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
AnyCase = BeforeValidator(keyword)
