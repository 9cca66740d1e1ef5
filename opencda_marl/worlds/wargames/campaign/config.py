"""The campaign's `env` section."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from opencda_marl.contracts.sections import FROM_STAGES
from opencda_marl.support.settings import (
    AnyCase,
    File,
    Number,
    PositiveCount,
    Section,
    Share,
    Worlds,
    keyword,
)
from opencda_marl.worlds.wargames.campaign.constants import MAX_SIDE, ORDER_TICKS, RED_SCRIPTS
from opencda_marl.worlds.wargames.common.config import WargameConfig

BATTALION_TICKS = 5


def _script_or_run(name: Any) -> Any:
    """A script's name may be in any case. A run's name keeps its case, and may be a number."""
    if keyword(name) in RED_SCRIPTS:
        return keyword(name)
    return str(name) if isinstance(name, Path) or type(name) is int else name


def _listed(names: Any) -> Any:
    return () if names is None else (names,) if isinstance(names, str) else names


Side = Annotated[PositiveCount, Field(le=MAX_SIDE)]
Weight = Annotated[Number, Field(ge=0)]
LowerEchelon = Annotated[Literal["battalion", "brigade"], AnyCase]


class CampaignRewards(Section):
    win: Weight = Field(
        1, description="The reward for winning the campaign. Losing it costs as much."
    )
    score: Weight = Field(
        1,
        description="The weight of each change in the lead that the side would have at the end if "
        "no other objective changed hands. That lead lies between -1 and 1.",
    )
    combat: Weight = Field(
        1,
        description="The weight of the enemy strength that a battalion removes from the field, "
        "less the strength that it loses. A rout removes all the strength that is left.",
    )
    aggression: Weight = Field(
        0,
        description="A further reward for the enemy strength that an agent's own battalions "
        "remove. With `combat` alone, self-play teaches both sides to avoid fighting.",
    )
    order: Weight = Field(
        0.01,
        description="The reward for each tick in which a battalion holds the objective that the "
        "agent was given, or marches to it at full speed. It applies only with `under_orders`.",
    )
    approach: Weight = Field(
        0,
        description="The reward for each tick of marching at full speed towards the nearest "
        "objective that the side does not hold. It helps battalions without orders to find "
        "objectives at all, and falls linearly to 0 over the training budget.",
    )
    team_share: Share = Field(
        1,
        description="The share of `score` and `combat` that an agent gets for the deeds of its "
        "whole side. It gets the rest for those of its own battalions.",
    )
    blame: Share = Field(
        1,
        description="The share of an objective's loss that counts among the own deeds of the "
        "battalions that had taken it. At 0, self-play can teach both sides to hand objectives "
        "back and forth.",
    )


class CampaignConfig(WargameConfig):
    name: Annotated[Literal["campaign"], AnyCase] = Field(
        "campaign", description="The name of the world: `campaign`."
    )
    num_worlds: Worlds = 32
    n_blue: Side = Field(8, description="The number of battalions on Blue, the learner's side.")
    n_red: Side = Field(8, description="The number of battalions on Red, the opposing side.")
    red: Annotated[str, BeforeValidator(_script_or_run), Field(min_length=1)] = Field(
        "nearest",
        description="Who plays Red: the script `nearest` or `mass`, or a run or checkpoint of the "
        "campaign. `nearest_orders` and `mass_orders` give the same orders as the scripts to "
        "copies of Blue's learned battalions.",
    )
    max_steps: PositiveCount = Field(
        1000, le=100_000, description="The number of ticks after which the higher score wins."
    )
    randomize_terrain: bool = Field(
        True,
        description="Whether each campaign has its own random hills and woods. If false, the "
        "ground is flat and open.",
    )
    echelon: Annotated[Literal["battalion", "brigade", "division"], AnyCase] = Field(
        "battalion",
        description="What the policy decides. A `battalion` moves, turns and fires, a `brigade` "
        "gives each battalion an objective, and a `division` gives each brigade one.",
    )
    decision_ticks: PositiveCount | None = Field(
        None,
        le=1000,
        description=f"The number of ticks between two decisions. Null means {BATTALION_TICKS} for "
        f"a battalion and {ORDER_TICKS} for a commander, who needs a multiple of {ORDER_TICKS}.",
    )
    n_brigades: Side = Field(
        4,
        description="The number of brigades that share the battalions, from the right wing to the "
        "left. An army with fewer battalions has a brigade for each.",
    )
    under_orders: bool = Field(
        False,
        description="Whether a scripted superior gives the agents objectives and they are rewarded "
        "for following them, so that they can later serve as `subordinates`.",
    )
    subordinates: File = Field(
        None,
        description="A checkpoint of a lower echelon, whose frozen policy carries out the "
        f"commander's orders. The value `{FROM_STAGES}` trains that policy first, and null leaves "
        "the orders to scripted battalions.",
    )
    scripted: Annotated[tuple[LowerEchelon, ...], BeforeValidator(_listed)] = Field(
        (),
        description="The echelons among the `subordinates` that a script replaces. A scripted "
        "`brigade` passes every order on, and a scripted `battalion` acts as Red's do.",
    )
    contact_radius_m: Number = Field(
        400,
        gt=0,
        le=3000,
        description="The distance within which other units are an agent's neighbours. An agent "
        "has none while its side sees no enemy that close to it.",
    )
    rewards: CampaignRewards = CampaignRewards()

    @property
    def sides(self) -> tuple[int, int]:
        return self.n_blue, self.n_red

    @property
    def opponent_files(self) -> dict[str, str]:
        return {} if self.red in RED_SCRIPTS else {"red": self.red}

    @property
    def is_commander(self) -> bool:
        return self.echelon != "battalion"

    @property
    def decision_every(self) -> int:
        return self.decision_ticks or (ORDER_TICKS if self.is_commander else BATTALION_TICKS)

    def brigade_bounds(self, battalions: int) -> np.ndarray:
        """The first slot of each brigade on a side of that size, followed by the size."""
        count = min(self.n_brigades, battalions)
        return np.arange(count + 1) * battalions // count

    def formation_bounds(self, battalions: int) -> np.ndarray:
        """The same for the agents, each of which decides for one formation."""
        if self.echelon == "division":
            return self.brigade_bounds(battalions)
        return np.arange(battalions + 1)

    @property
    def scenario(self) -> dict[str, Any]:
        usual = {"red": self.label_of("red"), "n_blue": self.n_blue, "n_red": self.n_red}
        changed = self.changed_from_default()
        told = (key for key in ("max_steps", "randomize_terrain", "scripted") if key in changed)
        return usual | {key: self.label_of(key) for key in told}

    def label_of(self, key: str) -> Any:
        if key == "scripted":
            return "+".join(self.scripted) or "none"
        if key == "red" and (file := Path(self.red)).name == "best_checkpoint.pth":
            return file.parent.name or self.red
        return super().label_of(key)

    @model_validator(mode="after")
    def _has_a_place_in_the_chain(self) -> Self:
        if self.is_commander and self.decision_every % ORDER_TICKS:
            raise ValueError(
                f"has decision_ticks {self.decision_ticks}, but orders are given only at "
                f"multiples of {ORDER_TICKS} ticks"
            )
        if self.subordinates and not self.is_commander:
            raise ValueError("has subordinates, but a battalion commands nobody")
        if self.under_orders and self.echelon == "division":
            raise ValueError("has under_orders, but nobody commands a division")
        if self.scripted and not self.subordinates:
            raise ValueError("has scripted, but no subordinates for a script to replace")
        if self.echelon in self.scripted:
            raise ValueError(
                f"has scripted {self.echelon}, which is the policy's own echelon; to replace "
                "that, set driver=nearest_orders or driver=mass_orders"
            )
        return self
