"""The battle's answers about itself. Kernels load only when a world is built."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from opencda_marl.contracts.codec import Codec, ModelInput, Record
from opencda_marl.contracts.contest import ContestKind, Freezer, Stage
from opencda_marl.contracts.kind import Arena, KeyRoles, Mix, Problem, Purpose, Resources, SizeLimit
from opencda_marl.contracts.reports import Axis, Episodes, Report, Suggestion
from opencda_marl.contracts.sections import FROM_STAGES, SelfPlayConfig, WorldConfig
from opencda_marl.contracts.spec import ActionKind, WorldSpec
from opencda_marl.contracts.views import RecordsView
from opencda_marl.contracts.world import Policy, World
from opencda_marl.support.files import is_file
from opencda_marl.worlds.wargames.battle.config import (
    CHECKPOINT_KEYS,
    ECHELON_BELOW,
    BattalionConfig,
    BattleConfig,
    BrigadeConfig,
    CommanderConfig,
)
from opencda_marl.worlds.wargames.battle.constants import COMMAND_NAMES, OPTION_NAMES, SCRIPT_NAMES
from opencda_marl.worlds.wargames.battle.spec import CHAIN_FEATURES, battle_spec, observation_low

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording
    from opencda_marl.worlds.wargames.battle.command.chain import Player
    from opencda_marl.worlds.wargames.battle.worlds import BattleWorld

MAX_OBSERVED_AT_ONCE = 200_000_000
MAX_BATTLES, MAX_BATTALIONS = 250, 4000  # side by side in an evaluation
BATTLE_DRIVERS = ("random", *OPTION_NAMES, *COMMAND_NAMES)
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
            also=dict.fromkeys(self.env.frozen_red),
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
        from opencda_marl.worlds.wargames.battle.observation.tensor_features import (
            DERIVED,
            derived_features,
        )

        if not set(features) <= {"observation", *DERIVED}:
            return ModelInput()
        return ModelInput(feature="observation", derive=partial(derived_features, self.env))

    def as_record(self, observation: Any) -> Record | None:
        if not isinstance(observation, Mapping) and np.shape(observation) == (
            len(observation_low(self.env)),
        ):
            return {"observation": observation}
        return super().as_record(observation)

    def view_of(self, records: Sequence[Record]) -> RecordsView:
        from opencda_marl.worlds.wargames.battle.observation.views import BattleRecordsView

        return BattleRecordsView(self.env, records)

    def from_env(self, agent: Hashable, observation: Any, infos: Any) -> Any:
        return observation if isinstance(observation, Mapping) else {"observation": observation}

    def to_env(self, actions: np.ndarray, team: str | None = None) -> list[Any]:
        discrete = self.spec.action.kind is ActionKind.DISCRETE
        return list(actions.astype(np.int64 if discrete else np.float32))


class Battle(ContestKind):
    env: BattleConfig

    Config = BrigadeConfig
    drivers = BATTLE_DRIVERS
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
        own_clock = () if "brigade_checkpoint" in self.env.frozen_red else ("temporal_ratio",)
        checkpoints = [f"env.{key}" for key in CHECKPOINT_KEYS]
        of_the_field = BattleConfig.model_fields.keys() - WorldConfig.model_fields.keys()
        return KeyRoles(
            shaping=("decision_ticks", *own_clock, "bearing_frame", "order_weight"),
            arena=Arena(self.env.sides, of_the_field),
            alternatives=[(red, *checkpoints) for red in ("env.red", "training.mix.red")],
        )

    def build(self, purpose: Purpose) -> World:
        from opencda_marl.worlds.wargames.battle.building import battle_world

        return battle_world(self.env, purpose.mix, purpose.opponent, purpose.subordinates)

    @cached_property
    def spec(self) -> WorldSpec:
        return battle_spec(self.env)

    def driver(self, name: str, world: World | None, seed: int) -> Policy:
        from opencda_marl.worlds.wargames.battle.drivers import battle_driver

        return battle_driver(name, self.env, seed)

    def problems(self, trains: bool, mix: Mix) -> Iterator[Problem]:
        for key, path in self.env.frozen_red.items():
            if not is_file(path):
                yield Problem(f"env.{key}", f"names no file; got {path!r}")
            if "red" in mix:
                yield Problem("training.mix.red", f"has no effect while env.{key} plays Red")

    def size_limits(self, observation_size: int, mix: Mix) -> Iterator[SizeLimit]:
        observed = self.env.num_worlds * self.report.episodes.agents * observation_size
        yield SizeLimit(
            ("env", "num_worlds"), observed, MAX_OBSERVED_AT_ONCE, "observed values at once"
        )

    @property
    def resources(self) -> Resources:
        most = min(MAX_BATTLES, MAX_BATTALIONS // sum(self.env.sides))
        return replace(super().resources, most_worlds=most, needs_trial=bool(self.env.frozen_red))

    @cached_property
    def report(self) -> Report:
        return BattleReport(self.env)

    @cached_property
    def codec(self) -> Codec:
        return BattleCodec(self.env, self.spec)

    def recording(self, world: World) -> "Recording":
        from opencda_marl.worlds.wargames.battle.replay.recording import BattleRecording

        return BattleRecording(cast("BattleWorld", world))

    def player(self, policy: Policy, subordinates: "Player | None") -> "Player":
        from opencda_marl.worlds.wargames.battle.command.chain import Player

        return Player(self.env, policy, subordinates)

    @property
    def opponent_files(self) -> Mapping[str, str]:
        return self.env.frozen_red

    @property
    def yardsticks(self) -> Mapping[str, dict[str, Any]]:
        return {script: self.without_opponent | {"red": script} for script in SCRIPT_NAMES}

    @property
    def can_swap_sides(self) -> bool:
        return len(set(self.env.sides)) == 1 and not self.env.takes_orders

    def oppose(self, world: World, player: "Player") -> None:
        from opencda_marl.worlds.wargames.battle.command.chain import RedPlayer

        cast("BattleWorld", world).red = RedPlayer(player)

    def self_play_problems(self) -> Iterator[Problem]:
        env = self.env
        obstacles = {
            "equal sides, and they are {}v{}".format(*env.sides): len(set(env.sides)) > 1,
            "a Red that no checkpoint plays": bool(env.frozen_red),
            "the top of a chain of command, and this is under orders": env.takes_orders,
        }
        for need in (need for need, unmet in obstacles.items() if unmet):
            yield Problem(
                "training.self_play.snapshots", f"needs {need}; set it to 0 for no self-play"
            )

    def start_self_play(
        self, world: World, learner: "Player", freezer: Freezer, settings: SelfPlayConfig
    ) -> None:
        from opencda_marl.worlds.wargames.battle.opponents.league import League

        battle = cast("BattleWorld", world)
        battle.red = battle.league = League(settings, battle.scripts, learner, freezer)

    @property
    def subordinates(self) -> str | None:
        return None if isinstance(self.env, BattalionConfig) else self._commander.subordinates

    def stage_below(self, top: WorldConfig) -> Stage:
        env, echelon = self._commander, ECHELON_BELOW[self.env.name]
        fixed = {
            "name": echelon,
            "n_blue": env.sides[0],
            "n_red": env.sides[1],
            "under_orders": True,
        }
        if echelon in ECHELON_BELOW:
            fixed |= {"n_brigades": env.formations, "subordinates": FROM_STAGES}
        return Stage(
            echelon, top.model_dump(mode="json", include=set(BattleConfig.model_fields)), fixed
        )

    def misfit(self, below: WorldConfig) -> str | None:
        env = self._commander
        wanted = ECHELON_BELOW[env.name], env.battalions_each, env.sides
        needs = f"this {env.name} needs a policy for {_post(*wanted)}"
        if not isinstance(below, BattleConfig):
            return f"is a policy for the {below.name}, but {needs}"
        if (post := (below.name, below.battalions_commanded, below.sides)) != wanted:
            return f"is a policy for {_post(*post)}, but {needs}"
        if not below.takes_orders:
            return "has not learnt to take orders; train it with env.under_orders=true"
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


def _post(echelon: str, battalions: int, sides: tuple[int, int]) -> str:
    size = "" if echelon == "battalion" else f" of {battalions} battalions"
    return "a {}{} in a {}v{} battle".format(echelon, size, *sides)
