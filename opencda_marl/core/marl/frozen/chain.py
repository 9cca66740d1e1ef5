"""A chain of command in checkpoints, and as the players that a battle takes."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from opencda_marl.config import Config
from opencda_marl.config.stored import adopt
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import EnvConfig
from opencda_marl.envs.battle.config import (
    ECHELON_BELOW,
    FROM_STAGES,
    BattleConfig,
    CommanderConfig,
)
from opencda_marl.errors import CheckpointError
from opencda_marl.support.files import located

if TYPE_CHECKING:
    from opencda_marl.envs.battle.command.chain import Player


def acting_manager(config: Config) -> MARLManager:
    """On the CPU, and blind to what only a critic would read."""
    training = config.training.model_copy(update={"device": "cpu", "precision": "float32"})
    manager = MARLManager(config.model_copy(update={"training": training}))
    manager.extractor.skip_critic_state()
    return manager


def frozen_manager(checkpoint: Checkpoint, plugins: Sequence[str]) -> MARLManager:
    stored = adopt(checkpoint.config, plugins, checkpoint.source)
    manager = acting_manager(Config.model_validate(stored))
    checkpoint.restore(manager.algorithm, weights_only=True)
    return manager


def subordinates_for(env: EnvConfig, carrier: Checkpoint | None) -> Checkpoint | None:
    """What `env.subordinates` names. A `carrier` that was trained over those has them itself."""
    if not isinstance(env, CommanderConfig) or env.subordinates is None:
        return None
    if carrier is not None and carrier.config["env"].get("subordinates") == env.subordinates:
        below = carrier.subordinates()
    elif env.subordinates == FROM_STAGES:
        raise CheckpointError(
            f"env.subordinates is {FROM_STAGES}, and there is no trained run to take them from; "
            "train this run first, or name their checkpoint"
        )
    else:
        below = Checkpoint.read(located(env.subordinates))
    _require_fit(env, below)
    return below


def player_of(checkpoint: Checkpoint | None, plugins: Sequence[str]) -> "Player | None":
    """With everyone under it."""
    if checkpoint is None:
        return None
    from opencda_marl.envs.battle.command.chain import Player

    manager = frozen_manager(checkpoint, plugins)
    env = manager.config.env
    assert isinstance(env, BattleConfig)
    return Player(env, manager, player_of(subordinates_for(env, checkpoint), plugins))


def _require_fit(env: CommanderConfig, below: Checkpoint) -> None:
    theirs, wanted = Config.model_validate(below.config).env, ECHELON_BELOW[env.name]
    needs = f"this {env.name} needs a policy for {_post(wanted, env.battalions_each, env.sides)}"
    if not isinstance(theirs, BattleConfig):
        raise CheckpointError(f"{below.source} is a policy for the {theirs.name}, but {needs}")
    post = theirs.name, theirs.battalions_commanded, theirs.sides
    if post != (wanted, env.battalions_each, env.sides):
        raise CheckpointError(f"{below.source} is a policy for {_post(*post)}, but {needs}")
    if not theirs.takes_orders:
        raise CheckpointError(
            f"{below.source} has not learnt to take orders; train it with env.under_orders=true"
        )
    if env.temporal_ratio % theirs.decision_every:
        raise CheckpointError(
            f"{below.source} decides every {theirs.decision_every} ticks, so env.temporal_ratio "
            f"must be a multiple of that; got {env.temporal_ratio}"
        )


def _post(echelon: str, battalions: int, sides: tuple[int, int]) -> str:
    size = "" if echelon == "battalion" else f" of {battalions} battalions"
    return "a {}{} in a {}v{} battle".format(echelon, size, *sides)


@dataclass(frozen=True)
class Snapshots:
    """Freezes a learner for self-play."""

    learner: MARLManager

    def weights(self) -> dict[str, Any]:
        return copy.deepcopy(self.learner.algorithm.weights())

    def policy(self, weights: Mapping[str, Any]) -> MARLManager:
        manager = acting_manager(self.learner.config)
        manager.algorithm.load_weights(weights)
        return manager
