"""The `env` sections of the three echelons."""

from abc import abstractmethod
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from opencda_marl.contracts.sections import FROM_STAGES, StageConfig
from opencda_marl.support.settings import (
    AnyCase,
    File,
    Number,
    PositiveCount,
    Section,
    Share,
    Worlds,
)
from opencda_marl.worlds.wargames.common.config import WargameConfig

MAX_SIDE = 256
CHECKPOINT_KEYS = ("battalion_checkpoint", "brigade_checkpoint")
_NOT_IN_SCENARIO = ("bearing_frame", "subordinates", "order_weight")
_NAME = "The echelon at which the agents act: `battalion`, `brigade` or `division`."
ECHELON_BELOW = {"brigade": "battalion", "division": "brigade"}

Side = Annotated[PositiveCount, Field(le=MAX_SIDE)]
Metres = Annotated[float, Field(gt=0, le=1e6)]
Script = Annotated[Literal["stationary", "random", "line", "veteran"], AnyCase]
Frame = Annotated[Literal["heading", "world"], AnyCase]
OrderWeight = Annotated[
    Number,
    Field(
        ge=0,
        description="The weight of the penalty for each tick in which battalions do not move and "
        "face as ordered. It applies only with `under_orders`.",
    ),
]


class BattleConfig(WargameConfig):
    num_worlds: Worlds = 32
    red: Script = Field(
        "stationary",
        description="The script that plays Red: `stationary` (does nothing), `random`, `line` "
        "(advances and fires) or `veteran` (does so at full speed and fire).",
    )
    battalion_checkpoint: File = Field(
        None,
        description="A checkpoint whose frozen battalion policy plays each Red battalion, in "
        "place of the `red` script.",
    )
    max_steps: PositiveCount = Field(
        500,
        le=100_000,
        description="The number of ticks after which an undecided battle ends as a draw.",
    )
    map_width: Metres = Field(
        1000,
        description="The width of the battlefield in metres. The two sides start at opposite ends "
        "of this width.",
    )
    map_height: Metres = Field(1000, description="The height of the battlefield in metres.")
    randomize_terrain: bool = Field(
        True,
        description="Whether each battle has its own random hills and woods. If false, the ground "
        "is flat and open.",
    )
    hill_speed_factor: Share = Field(
        0.5, description="The share of its speed that a battalion keeps on the highest hilltop."
    )
    visibility_radius: Metres = Field(
        600,
        description="The distance in metres within which a battalion sees enemies. Commanders see "
        "the whole battlefield.",
    )

    @property
    def battalions_commanded(self) -> int:
        """The number of battalions that one agent decides for."""
        return 1

    @property
    def opponent_files(self) -> dict[str, str]:
        return {key: path for key in CHECKPOINT_KEYS if (path := getattr(self, key, None))}

    @property
    def scenario(self) -> dict[str, Any]:
        red = next(iter(self.opponent_files.values()), self.red)
        n_blue, n_red = self.sides
        usual = {"red": red, "n_blue": n_blue, "n_red": n_red, "max_steps": self.max_steps}
        return usual | self.changed_from_default(*usual, *CHECKPOINT_KEYS, *_NOT_IN_SCENARIO)

    @model_validator(mode="after")
    def _has_one_red(self) -> Self:
        given = [*(["red"] if self.red != "stationary" else []), *self.opponent_files]
        if len(given) > 1:
            raise ValueError(f"has both {given[0]} and {given[1]}, and only one can play Red")
        return self


class _TwoSides(BattleConfig):
    n_blue: Side = Field(2, description="The number of battalions on Blue, the learner's side.")
    n_red: Side = Field(2, description="The number of battalions on Red, the opposing side.")

    @property
    def sides(self) -> tuple[int, int]:
        return self.n_blue, self.n_red


class BattalionConfig(_TwoSides):
    name: Annotated[Literal["battalion"], AnyCase] = Field("battalion", description=_NAME)
    decision_ticks: PositiveCount = Field(
        1, le=100, description="The number of ticks between two decisions of a battalion."
    )
    under_orders: bool = Field(
        False,
        description="Whether battalions get random orders and learn to follow them, so that they "
        "can later serve as a brigade's `subordinates`.",
    )
    order_weight: OrderWeight = 0.3

    @property
    def decision_every(self) -> int:
        return self.decision_ticks


class CommanderConfig(BattleConfig):
    temporal_ratio: PositiveCount = Field(
        30,
        le=100_000,
        description="The largest number of ticks for which a commander's order runs; a flanking "
        "order runs for half as many. With `subordinates`, every order runs for this many "
        "ticks.",
    )
    bearing_frame: Frame = Field(
        "heading",
        description="The direction from which a commander's bearings to enemies are measured: "
        "`heading` (the way the unit faces) or `world` (the battlefield's x axis).",
    )
    subordinates: File = Field(
        None,
        description="A checkpoint of the echelon below, whose frozen policy carries out the "
        f"commander's orders. The value `{FROM_STAGES}` trains that policy first, and null "
        "uses fixed scripted behaviours.",
    )

    @property
    def decision_every(self) -> int:
        return self.temporal_ratio

    @property
    def pause_every(self) -> int:
        """A fixed option can end at any tick."""
        return self.temporal_ratio if self.subordinates else 1

    @property
    def commanders(self) -> int:
        """The number of Blue's agents in one battle."""
        return 1

    @property
    def battalions_commanded(self) -> int:
        return self.sides[0] // self.commanders

    @property
    def battalions_each(self) -> int:
        """The number of battalions in each formation, all of which get the same order."""
        return self.battalions_commanded // self.formations

    @property
    @abstractmethod
    def formations(self) -> int:
        """The number of orders that the commander gives at a time."""


class BrigadeConfig(_TwoSides, CommanderConfig):
    name: Annotated[Literal["brigade"], AnyCase] = Field("brigade", description=_NAME)
    n_brigades: Side = Field(
        1,
        description="The number of brigade commanders. Each is an agent that leads an equal share "
        "of Blue's battalions, and more than one needs `subordinates`.",
    )
    under_orders: bool = Field(
        False,
        description="Whether brigades get random commands and learn to follow them, so that they "
        "can later serve as a division's `subordinates`. The brigades need `subordinates` of "
        "their own.",
    )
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
    name: Annotated[Literal["division"], AnyCase] = Field("division", description=_NAME)
    n_brigades: Side = Field(
        2, description="The number of Blue brigades that the division's commander leads."
    )
    n_blue_per_brigade: Side = Field(
        2, description="The number of battalions in each Blue brigade."
    )
    n_red_brigades: Side | None = Field(
        None, description="The number of Red brigades; null means as many as Blue has."
    )
    n_red_per_brigade: Side | None = Field(
        None,
        description="The number of battalions in each Red brigade. Null shares out `n_red` evenly "
        "if that is set, and otherwise means `n_blue_per_brigade`.",
    )
    n_blue: Side | None = Field(
        None,
        description="The total number of Blue battalions that you expect. It sets nothing: any "
        "number but `n_brigades` times `n_blue_per_brigade` is an error, and null skips the "
        "check.",
    )
    n_red: Side | None = Field(
        None,
        description="The total number of Red battalions, as an alternative to "
        "`n_red_per_brigade`. It must divide evenly among Red's brigades.",
    )
    brigade_checkpoint: File = Field(
        None,
        description="A checkpoint whose frozen brigade policy leads each Red brigade, in place of "
        "the `red` script.",
    )
    red_bearing_frame: Frame | None = Field(
        None,
        description="The `bearing_frame` in which a Stable-Baselines3 brigade that plays Red was "
        "trained. Null means the frame that its file records, or else `world`, as in "
        "wargames_training.",
    )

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
