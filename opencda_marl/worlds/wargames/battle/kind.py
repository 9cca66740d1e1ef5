"""The battle's `WorldKind`. Kernels load only when a world is built."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from opencda_marl.contracts.codec import Codec, ModelInput, Record
from opencda_marl.contracts.contest import Stage
from opencda_marl.contracts.kind import Arena, KeyRoles, Mix, Problem, Purpose
from opencda_marl.contracts.reports import Axis, Episodes, Report, Suggestion
from opencda_marl.contracts.sections import FROM_STAGES, WorldConfig
from opencda_marl.contracts.spec import ActionKind, WorldSpec
from opencda_marl.contracts.views import RecordsView
from opencda_marl.contracts.world import Policy, World
from opencda_marl.support.files import is_file
from opencda_marl.worlds.wargames.battle.config import (
    CHECKPOINT_KEYS,
    ECHELON_BELOW,
    BattleConfig,
    BrigadeConfig,
    CommanderConfig,
)
from opencda_marl.worlds.wargames.battle.constants import COMMAND_NAMES, OPTION_NAMES, SCRIPT_NAMES
from opencda_marl.worlds.wargames.battle.observation.derived import DERIVED, derived_features
from opencda_marl.worlds.wargames.battle.observation.views import BattleRecordsView
from opencda_marl.worlds.wargames.battle.spec import CHAIN_FEATURES, battle_spec, observation_low
from opencda_marl.worlds.wargames.common.kind import TAKES_NO_ORDERS, WargameKind

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording

ECHELON_ABOVE = {below: above for above, below in ECHELON_BELOW.items()}
FIRST_PRESETS = {
    "battalion": "experiment_mappo_2v2",
    "brigade": "experiment_brigade",
    "division": "experiment_division",
}


class BattleReport(Report):
    baselines = ("random",)

    def __init__(self, env: BattleConfig) -> None:
        super().__init__(env)
        self.title = "a {}v{} {}".format(*env.sides, env.name)
        self.episodes = Episodes(agents=env.sides[0] // env.battalions_commanded)
        self.first_preset = FIRST_PRESETS[env.name]

    def axis(self) -> Axis:
        return Axis(
            "red",
            SCRIPT_NAMES,
            title="Against each Red",
            metrics=("win_rate", "loss_rate"),
            also=dict.fromkeys(self.env.opponent_files),
        )

    def suggestions(self, features: Sequence[str], trained: Path | None) -> Iterator[Suggestion]:
        env = self.env
        yield from super().suggestions(features, trained)
        yield Suggestion(
            "Against another Red", [f"env.red={'veteran' if env.red == 'line' else 'line'}"]
        )
        plays_red = env.name in ECHELON_ABOVE and set(CHAIN_FEATURES).isdisjoint(features)
        if trained and plays_red and env.sides == (2, 2):
            above, red = ECHELON_ABOVE[env.name], f"env.{env.name}_checkpoint={trained}"
            yield Suggestion(f"Train a {above} against it", [red], FIRST_PRESETS[above])


class BattleCodec(Codec):
    def model_input(
        self, features: Sequence[str], context_features: Sequence[str], max_neighbours: int
    ) -> ModelInput:
        if not set(features) <= {"observation", *DERIVED}:
            return ModelInput()
        return ModelInput(feature="observation", derive=partial(derived_features, self.env))

    def as_record(self, observation: Any) -> Record | None:
        size = len(observation_low(self.env))
        if not isinstance(observation, Mapping) and np.shape(observation) == (size,):
            return {"observation": observation}
        return super().as_record(observation)

    def view_of(self, records: Sequence[Record]) -> RecordsView:
        return BattleRecordsView(self.env, records)

    def from_env(self, agent: Hashable, observation: Any, infos: Any) -> Any:
        return observation if isinstance(observation, Mapping) else {"observation": observation}

    def to_env(self, actions: np.ndarray, team: str | None = None) -> list[Any]:
        discrete = self.spec.action.kind is ActionKind.DISCRETE
        return list(actions.astype(np.int64 if discrete else np.float32))


class Battle(WargameKind):
    env: BattleConfig

    Config = BrigadeConfig
    drivers = ("random", *OPTION_NAMES, *COMMAND_NAMES)
    policy_keys: tuple[str, ...] = (
        *("decision_ticks", "temporal_ratio", "bearing_frame"),
        *("subordinates", "under_orders", "order_weight"),
    )
    input_files = (*CHECKPOINT_KEYS, "subordinates")

    def __init__(self, env: BattleConfig) -> None:
        super().__init__(env)
        if isinstance(env, BrigadeConfig):  # in a division, it sets the size of the sides
            self.policy_keys += ("n_brigades",)

    @property
    def key_roles(self) -> KeyRoles:
        # A frozen Red brigade's options last as long as Blue's, so that ratio is part of the task.
        own_clock = () if "brigade_checkpoint" in self.env.opponent_files else ("temporal_ratio",)
        checkpoints = [f"env.{key}" for key in CHECKPOINT_KEYS]
        field_keys = BattleConfig.model_fields.keys() - WorldConfig.model_fields.keys()
        return KeyRoles(
            shaping=("decision_ticks", *own_clock, "bearing_frame", "order_weight"),
            arena=Arena(self.env.sides, field_keys),
            alternatives=[(red, *checkpoints) for red in ("env.red", "training.mix.red")],
        )

    def build(self, purpose: Purpose) -> World:
        from opencda_marl.worlds.wargames.battle import worlds

        if not isinstance(self.env, CommanderConfig):
            return worlds.BattalionWorld(self.env, purpose.mix)
        world = worlds.ChainWorld if self.env.subordinates else worlds.CommanderWorld
        return world(self.env, purpose.mix)

    @cached_property
    def spec(self) -> WorldSpec:
        return battle_spec(self.env)

    def driver(self, name: str, world: World | None, seed: int) -> Policy:
        if name == "random":
            return super().driver(name, world, seed)
        from opencda_marl.worlds.wargames.battle.options import ConstantOrder

        names = OPTION_NAMES if name in OPTION_NAMES else COMMAND_NAMES
        return ConstantOrder(self.env, names.index(name))

    def problems(self, trains: bool, mix: Mix) -> Iterator[Problem]:
        for key, path in self.env.opponent_files.items():
            if not is_file(path):
                yield Problem(f"env.{key}", f"names no file; got {path!r}")
            if "red" in mix:
                yield Problem("training.mix.red", f"has no effect while env.{key} plays Red")

    @cached_property
    def report(self) -> Report:
        return BattleReport(self.env)

    @cached_property
    def codec(self) -> Codec:
        return BattleCodec(self.env, self.spec)

    def recording(self, world: Any) -> "Recording":
        from opencda_marl.worlds.wargames.battle.replay.recording import BattleRecording

        return BattleRecording(world)

    @property
    def scripted_opponents(self) -> Mapping[str, dict[str, Any]]:
        return {script: self.without_opponent | {"red": script} for script in SCRIPT_NAMES}

    @property
    def can_swap_sides(self) -> bool:
        return super().can_swap_sides and not self.env.takes_orders

    def self_play_problems(self) -> Iterator[Problem]:
        env = self.env
        obstacles = {
            "equal sides, and they are {}v{}".format(*env.sides): len(set(env.sides)) > 1,
            "a Red that no checkpoint plays": bool(env.opponent_files),
            "the top of a chain of command, and this is under orders": env.takes_orders,
        }
        for need in (need for need, unmet in obstacles.items() if unmet):
            yield Problem(
                "training.self_play.snapshots", f"needs {need}; set it to 0 for no self-play"
            )

    def stage_below(self, top: WorldConfig) -> Stage:
        echelon, (n_blue, n_red) = ECHELON_BELOW[self.env.name], self.env.sides
        fixed = {"name": echelon, "n_blue": n_blue, "n_red": n_red, "under_orders": True}
        if echelon in ECHELON_BELOW:
            fixed |= {"n_brigades": self._commander.formations, "subordinates": FROM_STAGES}
        shared = top.model_dump(mode="json", include=set(BattleConfig.model_fields))
        return Stage(echelon, shared, fixed)

    def subordinate_problem(self, below: WorldConfig) -> str | None:
        env = self._commander
        wanted = ECHELON_BELOW[env.name], env.battalions_each, env.sides
        needs = f"this {env.name} needs a policy for {_role(*wanted)}"
        if not isinstance(below, BattleConfig):
            return f"is a policy for the {below.name}, but {needs}"
        if (role := (below.name, below.battalions_commanded, below.sides)) != wanted:
            return f"is a policy for {_role(*role)}, but {needs}"
        if not below.takes_orders:
            return TAKES_NO_ORDERS
        if env.temporal_ratio % below.decision_every:
            return (
                f"decides every {below.decision_every} ticks, so the {env.name}'s "
                f"env.temporal_ratio must be a multiple of the {below.decision_every} ticks; "
                f"got {env.temporal_ratio}"
            )
        return None

    @property
    def _commander(self) -> CommanderConfig:
        assert isinstance(self.env, CommanderConfig)
        return self.env


def _role(echelon: str, battalions: int, sides: tuple[int, int]) -> str:
    size = "" if echelon == "battalion" else f" of {battalions} battalions"
    return "a {}{} in a {}v{} battle".format(echelon, size, *sides)
