"""The `env.hazards` section: cars that break down, and cars that run the junction."""

from typing import Self

from pydantic import Field, model_validator

from opencda_marl.support.settings import Section
from opencda_marl.worlds.traffic.config.quantities import Fraction


class HazardsConfig(Section):
    """Automated cars that stop obeying their policy for a part of their trip."""

    breakdown_share: Fraction = Field(
        0,
        ge=0,
        le=1,
        description="The share of automated cars that brake as hard as they can at a random place "
        "on their trip, and then stand for 10 s.",
    )
    runner_share: Fraction = Field(
        0,
        ge=0,
        le=1,
        description="The share of automated cars that keep their speed from 15 m before the "
        "junction to its far side, and heed nobody.",
    )

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if (total := self.breakdown_share + self.runner_share) > 1 + 1e-9:
            raise ValueError(
                f"must have breakdown_share and runner_share that sum to at most 1, not {total:g}"
            )
        return self

    @property
    def any(self) -> bool:
        return self.breakdown_share + self.runner_share > 0

    @property
    def label(self) -> str:
        shares = self.model_dump(exclude_defaults=True).items()
        return ",".join(f"{key}:{share:g}" for key, share in shares) or "none"
