"""The `env.people` section: what human drivers obey."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from opencda_marl.support.settings import AnyCase, Number, Section
from opencda_marl.worlds.traffic.config.quantities import Arm

Seconds = Annotated[Number, Field(le=600)]


class SignalTiming(Section):
    min_green_s: Seconds = Field(5, ge=3, description="The shortest green, in seconds.")
    max_green_s: Seconds = Field(
        30, ge=3, description="The longest green, in seconds, while a car waits for another phase."
    )
    gap_s: Seconds = Field(
        3,
        ge=0,
        description="A green ends early once no car is within this many seconds of its stop lines.",
    )
    yellow_s: Seconds = Field(4, ge=3, description="The length of each yellow, in seconds.")
    all_red_s: Seconds = Field(
        1, ge=0, description="The seconds between the end of a yellow and the next green."
    )

    @model_validator(mode="after")
    def _greens_are_in_order(self) -> Self:
        if self.max_green_s < self.min_green_s:
            raise ValueError(f"has a max_green_s of {self.max_green_s:g}, below its min_green_s")
        return self


class PeopleConfig(Section):
    control: Annotated[Literal["all_way_stop", "two_way_stop", "signal", "give_way"], AnyCase] = (
        Field(
            "all_way_stop",
            description="What people obey: `all_way_stop`, `two_way_stop`, `signal` or, "
            "for a roundabout, `give_way`. Automated cars need not obey it.",
        )
    )
    major: Annotated[tuple[Arm, ...], Field(min_length=1)] | None = Field(
        None,
        description="The arms that have priority at a two-way stop. People stop on the others. "
        "Null means the map's priority road, else the through road of a T, else the busier road, "
        "else east and west.",
    )
    speed_kmh: Number = Field(
        50,
        ge=10,
        le=65,
        description="The speed in km/h that the average person chooses on an open road. It is "
        "capped by `env.max_speed_kmh`.",
    )
    signal: SignalTiming = SignalTiming()

    @property
    def label(self) -> str:
        """The control's name, followed by its settings that differ from their defaults."""
        major = {"major"} if self.control == "two_way_stop" else set()
        own = self.model_dump(exclude_defaults=True, include={"speed_kmh", *major})
        own |= self.signal.model_dump(exclude_defaults=True) if self.control == "signal" else {}
        values = {key: "+".join(v) if key == "major" else f"{v:g}" for key, v in own.items()}
        return ",".join([self.control, *map(":".join, values.items())])
