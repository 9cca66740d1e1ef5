"""The `env.v2x` section: the quality of what a car hears about the others."""

from typing import Self

from pydantic import Field, model_validator

from opencda_marl.support.settings import Number, Share
from opencda_marl.worlds.traffic.config.named import NamedSection

_QUALITIES: dict[str, dict[str, float]] = {
    "perfect": {},
    "good": {"range_m": 70, "latency_s": 0.1, "position_m": 0.2, "heading_deg": 0.2},
    "realistic": {
        **{"range_m": 300, "rate_hz": 10, "latency_s": 0.1, "loss": 0.1},
        **{"position_m": 1, "speed_mps": 0.28, "heading_deg": 2},
    },
    "harsh": {
        **{"range_m": 35, "rate_hz": 5, "latency_s": 0.3, "loss": 0.3, "burst": 3},
        **{"position_m": 2, "speed_mps": 0.5, "heading_deg": 3},
    },
}


class V2XConfig(NamedSection):
    NAMES = _QUALITIES

    range_m: Number | None = Field(
        None,
        ge=0,
        description="The distance in metres beyond which a car knows nothing of another; null "
        "means no limit.",
    )
    rate_hz: Number | None = Field(
        None,
        gt=0,
        description="The number of messages about each car in a second; null means one every tick.",
    )
    latency_s: Number = Field(
        0,
        ge=0,
        le=2,
        description="The time in seconds that a message takes to arrive. It must be a whole number "
        "of ticks.",
    )
    position_m: Number = Field(
        0,
        ge=0,
        le=100,
        description="The standard deviation of the error in each coordinate of a position, in "
        "metres.",
    )
    speed_mps: Number = Field(
        0, ge=0, le=100, description="The standard deviation of the error in a speed, in m/s."
    )
    heading_deg: Number = Field(
        0,
        ge=0,
        le=180,
        description="The standard deviation of the error in a heading, in degrees.",
    )
    drift_s: Number = Field(
        3,
        gt=0,
        description="The time in seconds over which the correlation of an error with its earlier "
        "value falls to 1/e.",
    )
    loss: Share = Field(0, description="The share of messages that are lost.")
    burst: Number | None = Field(
        None,
        ge=1,
        description="The mean number of messages that are lost in a row; null means that each is "
        "lost independently.",
    )

    @model_validator(mode="after")
    def _bursts_can_add_up_to_the_loss(self) -> Self:
        if self.burst is not None and self.loss > self.burst / (self.burst + 1):
            raise ValueError(
                f"has a loss of {self.loss:g}, which bursts of {self.burst:g} messages cannot add "
                "up to; raise burst, or set it to null"
            )
        return self

    def latency_fault(self, tick_s: float) -> str | None:
        """If the latency is not a whole number of ticks, the words that follow its key."""
        ticks = self.latency_s / tick_s
        if abs(ticks - round(ticks)) < 1e-6:
            return None
        nearest = " or ".join(f"{whole * tick_s:g}" for whole in (int(ticks), int(ticks) + 1))
        return (
            f"must be a whole number of ticks of {tick_s:g} s (env.tick_s), such as {nearest}; "
            f"got {self.latency_s:g}"
        )

    @property
    def is_perfect(self) -> bool:
        return self.label == "perfect"
