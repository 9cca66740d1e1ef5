"""An entry of `env.flows`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from opencda_marl.support.settings import AnyCase, Count, Section, Share
from opencda_marl.worlds.traffic.config.quantities import LANES, Arm, NotNegative, Rate


class Peak(Section):
    intensity: NotNegative = Field(
        1,
        le=1000,
        description="The weight of the rush. For every 7 cars that arrive evenly, 3 times this "
        "many arrive in the rush: none at 0, 30% of the flow at 1, and 68% at 5.",
    )
    position: Share = Field(
        0.5, description="The time of the peak's centre, as a share of the flow's duration."
    )
    width: NotNegative = Field(
        0.3,
        description="The spread of the peak. The standard deviation of its arrival times is 0.3 "
        "times this value, as a share of the flow's duration.",
    )

    @property
    def share(self) -> float:
        """The share of the flow's cars that arrive in the rush."""
        return 3 * self.intensity / (7 + 3 * self.intensity)


class Flow(Section):
    name: str = Field(
        "",
        description="The label of the flow's cars in `agents.csv`. If it is empty, the label is "
        "the flow's `direction`.",
    )
    direction: Arm = Field(
        description="The arm that the flow's cars come from: `north`, `east`, `south` or `west`."
    )
    rate_vph: Rate = Field(
        300, description="The mean number of cars that arrive per hour in each of the flow's lanes."
    )
    lanes: tuple[Annotated[Count, Field(le=LANES[-1])], ...] = Field(
        LANES,
        min_length=1,
        description="The entry lanes that the flow uses, from 0 for the inner lane to 2 for the "
        "outer lane.",
    )
    turn: Annotated[Literal["left", "straight", "right"], AnyCase] | None = Field(
        None,
        description="The turn that all the flow's cars take: `left`, `straight` or `right`. They "
        "use those of its lanes that allow the turn. Null means every turn that a lane allows.",
    )
    start_step: Count = Field(
        0, description="The tick of the episode at which the flow's cars start to arrive."
    )
    end_step: Count | None = Field(
        None,
        description="The tick of the episode at which the flow's cars stop arriving; null means "
        "`env.max_steps`.",
    )
    speed_variation: Annotated[Share, Field(lt=1)] = Field(
        0,
        description="The largest share by which a car's cruising speed is randomly raised or "
        "lowered under a rule-based driver. A learner only sees the drawn share, as the "
        "`haste` feature.",
    )
    middle_peak: Peak | None = Field(
        None,
        description="A section that makes some of the flow's cars arrive in one rush; null keeps "
        "the arrival rate constant.",
    )

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_step is not None and self.end_step < self.start_step:
            raise ValueError(f"has an end_step of {self.end_step}, before its start_step")
        return self

    def ticks(self, max_steps: int) -> range:
        end = max_steps if self.end_step is None else min(self.end_step, max_steps)
        return range(min(self.start_step, end), end)
