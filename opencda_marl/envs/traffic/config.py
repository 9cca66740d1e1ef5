"""The `env` section for the intersection."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from opencda_marl.core.settings import AnyCase, Count, PositiveCount, Section


class RewardWeights(Section):
    """The weight of each reward term; 0 turns a term off."""

    arrival: float = Field(1.0, description="For finishing the trip")
    collision: float = Field(-5.0, description="For each car in a crash")
    stuck: float = Field(-5.0, description="For a car removed after `stuck_after_s`")
    delay: float = Field(-0.25, description="Per second lost against a lone car going flat out")
    hazard: float = Field(-1.5, description="Per second too fast to stop where it must give way")
    idling: float = Field(-1.0, description="Per second standing with nobody to give way to")
    custom: dict[str, float] = Field(
        {}, description="Your own terms, as `file.py:function: weight`"
    )

    @property
    def terms(self) -> dict[str, float]:
        return self.model_dump(exclude={"custom"}) | self.custom


class IntersectionConfig(Section):
    MIXABLE: ClassVar[tuple[str, ...]] = ("rate_vph", "lane_choice")

    name: Annotated[Literal["intersection"], AnyCase] = Field(
        "intersection", description="The world"
    )
    simulator: Annotated[Literal["embedded"], AnyCase] = Field(
        "embedded", description="What moves the cars"
    )
    num_worlds: PositiveCount = Field(16, le=1024, description="Copies stepped side by side")
    rate_vph: float = Field(300, ge=0, le=3600, description="Arrivals an hour in each entry lane")
    lane_choice: Annotated[Literal["dedicated", "any"], AnyCase] = Field(
        "dedicated",
        description="`dedicated`: cars start in the lane of their turn. `any`: anywhere",
    )
    max_steps: PositiveCount = Field(2400, le=72_000, description="Ticks during which cars arrive")
    drain_steps: Count = Field(1200, le=72_000, description="Most ticks for the road to empty")
    decision_ticks: PositiveCount = Field(5, le=100, description="Ticks between decisions")
    stuck_after_s: float | None = Field(
        25.0, gt=0, description="In training only, remove a car that has been on the road this long"
    )
    reward: RewardWeights = RewardWeights()

    @property
    def scenario(self) -> dict[str, Any]:
        """The settings that tell one row of results from another."""
        return {key: getattr(self, key) for key in (*self.MIXABLE, "simulator", "max_steps")}
