"""The `env` sections of the three echelons."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from opencda_marl.contracts.sections import FROM_STAGES, StageConfig, WorldConfig
from opencda_marl.contracts.settings import (
    AnyCase,
    File,
    Number,
    PositiveCount,
    Section,
    Share,
    Worlds,
)

MAX_SIDE = 256
CHECKPOINT_KEYS = ("battalion_checkpoint", "brigade_checkpoint")
ECHELON_BELOW = {"brigade": "battalion", "division": "brigade"}

Side = Annotated[PositiveCount, Field(le=MAX_SIDE)]
Metres = Annotated[float, Field(gt=0, le=1e6)]
Script = Annotated[Literal["stationary", "random", "line", "veteran"], AnyCase]
Frame = Annotated[Literal["heading", "world"], AnyCase]
OrderWeight = Annotated[
    Number,
    Field(ge=0, description="With `under_orders`, the cost of a tick of not carrying them out"),
]


class BattleConfig(WorldConfig):
    MIXABLE: ClassVar[tuple[str, ...]] = ("red",)

    num_worlds: Worlds = 32
    red: Script = Field(
        "stationary", description="Red's script: `stationary`, `random`, `line` or `veteran`"
    )
    battalion_checkpoint: File = Field(None, description="A frozen policy for Red's battalions")
    max_steps: PositiveCount = Field(500, le=100_000, description="Ticks until a draw")
    map_width: Metres = Field(1000, description="In metres")
    map_height: Metres = Field(1000, description="In metres")
    randomize_terrain: bool = Field(True, description="False gives flat, open ground")
    hill_speed_factor: Share = Field(0.5, description="Share of its speed a unit keeps on the peak")
    visibility_radius: Metres = Field(600, description="How far a battalion sees enemies")

    @property
    def sides(self) -> tuple[int, int]:
        """How many battalions Blue and Red have."""
        raise NotImplementedError

    @property
    def decision_every(self) -> int:
        """In ticks; with fixed options, at most."""
        raise NotImplementedError

    @property
    def battalions_commanded(self) -> int:
        """By one agent."""
        return 1

    @property
    def takes_orders(self) -> bool:
        return bool(getattr(self, "under_orders", False))

    @property
    def frozen_red(self) -> dict[str, str]:
        """The checkpoint that plays Red in place of a script, by its key; empty if none does."""
        return {key: path for key in CHECKPOINT_KEYS if (path := getattr(self, key, None))}

    @property
    def scenario(self) -> dict[str, Any]:
        red = next(iter(self.frozen_red.values()), self.red)
        n_blue, n_red = self.sides
        return {"red": red, "n_blue": n_blue, "n_red": n_red, "max_steps": self.max_steps}

    @model_validator(mode="after")
    def _has_one_red(self) -> Self:
        given = [*(["red"] if self.red != "stationary" else []), *self.frozen_red]
        if len(given) > 1:
            raise ValueError(f"has both {given[0]} and {given[1]}, and only one can play Red")
        return self


class _TwoSides(BattleConfig):
    n_blue: Side = Field(2, description="Blue's battalions")
    n_red: Side = Field(2, description="Red's battalions")

    @property
    def sides(self) -> tuple[int, int]:
        return self.n_blue, self.n_red


class BattalionConfig(_TwoSides):
    name: Annotated[Literal["battalion"], AnyCase] = Field("battalion", description="The world")
    decision_ticks: PositiveCount = Field(1, le=100, description="Ticks between decisions")
    under_orders: bool = Field(False, description="Learn to carry out orders, given at random")
    order_weight: OrderWeight = 0.3

    @property
    def decision_every(self) -> int:
        return self.decision_ticks


class CommanderConfig(BattleConfig):
    temporal_ratio: PositiveCount = Field(
        30, le=100_000, description="An option's cap in ticks; a flank's is half of it"
    )
    bearing_frame: Frame = Field(
        "heading", description="Bearings are from a unit's `heading`, or the `world`'s x axis"
    )
    subordinates: File = Field(
        None,
        description="A checkpoint of the echelon below, in place of the fixed options; "
        f"`{FROM_STAGES}` to train them first",
    )

    @property
    def decision_every(self) -> int:
        return self.temporal_ratio

    @property
    def commanders(self) -> int:
        """Blue's agents in one battle."""
        return 1

    @property
    def battalions_commanded(self) -> int:
        return self.sides[0] // self.commanders

    @property
    def battalions_each(self) -> int:
        """In a formation that gets one order."""
        return self.battalions_commanded // self.formations

    @property
    def formations(self) -> int:
        """How many orders the commander gives at a time."""
        raise NotImplementedError


class BrigadeConfig(_TwoSides, CommanderConfig):
    name: Annotated[Literal["brigade"], AnyCase] = Field("brigade", description="The world")

    n_brigades: Side = Field(1, description="With `subordinates`, agents that share Blue evenly")
    under_orders: bool = Field(False, description="Learn to carry out commands, given at random")
    order_weight: OrderWeight = 0.12

    @property
    def commanders(self) -> int:
        return self.n_brigades

    @property
    def formations(self) -> int:
        return self.n_blue // self.n_brigades

    @model_validator(mode="after")
    def _can_be_led(self) -> Self:
        if self.n_blue % self.n_brigades:
            raise ValueError(
                f"cannot share {self.n_blue} battalions among {self.n_brigades} brigades"
            )
        if (self.under_orders or self.n_brigades > 1) and not self.subordinates:
            raise ValueError("needs subordinates for under_orders, or for several brigades")
        return self


class DivisionConfig(CommanderConfig):
    name: Annotated[Literal["division"], AnyCase] = Field("division", description="The world")
    n_brigades: Side = Field(2, description="Blue's brigades")
    n_blue_per_brigade: Side = Field(2, description="Battalions in each")
    n_red_brigades: Side | None = Field(None, description="Null for as many as Blue's")
    n_red_per_brigade: Side | None = Field(None, description="Null for as many as Blue's")
    n_blue: Side | None = Field(None, description="Blue's battalions in all; only checked")
    n_red: Side | None = Field(None, description="Red's in all, in place of `n_red_per_brigade`")
    brigade_checkpoint: File = Field(None, description="A frozen policy for Red's brigades")

    @property
    def formations(self) -> int:
        return self.n_brigades

    @property
    def red_brigades(self) -> int:
        return self.n_red_brigades or self.n_brigades

    @property
    def red_per_brigade(self) -> int:
        shared_out = (self.n_red or 0) // self.red_brigades
        return self.n_red_per_brigade or shared_out or self.n_blue_per_brigade

    @property
    def sides(self) -> tuple[int, int]:
        return self.n_brigades * self.n_blue_per_brigade, self.red_brigades * self.red_per_brigade

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        for key, stated, brigades, each in (
            ("n_blue", self.n_blue, self.n_brigades, self.n_blue_per_brigade),
            ("n_red", self.n_red, self.red_brigades, self.red_per_brigade),
        ):
            size = f"{brigades} brigades of {each} make {brigades * each} battalions"
            if stated not in (None, brigades * each):
                raise ValueError(f"has {key} {stated}, but {size}")
            if brigades * each > MAX_SIDE:
                raise ValueError(f"is too large: {size}, and a side may have {MAX_SIDE}")
        return self


ECHELONS: dict[str, type[BattleConfig]] = {
    "battalion": BattalionConfig,
    "brigade": BrigadeConfig,
    "division": DivisionConfig,
}


class StagesConfig(Section):
    battalion: StageConfig = StageConfig()
    brigade: StageConfig = StageConfig()
