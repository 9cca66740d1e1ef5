"""A chain of command in checkpoints, and as the players that a contest takes."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opencda_marl.config import Config
from opencda_marl.config.stored import adopt, unopened
from opencda_marl.contracts.contest import ContestKind
from opencda_marl.contracts.sections import FROM_STAGES
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import CheckpointError
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.support.files import located
from opencda_marl.support.plugins import short_name
from opencda_marl.worlds import EnvConfig, kind_of


def acting_manager(config: Config) -> MARLManager:
    """On the CPU, and blind to what only a critic would read."""
    manager = MARLManager(config.with_training(device="cpu", precision="float32"))
    manager.skip_critic_state()
    return manager


def frozen_manager(checkpoint: Checkpoint, plugins: Sequence[str]) -> MARLManager:
    stored = adopt(checkpoint.config, plugins, checkpoint.source)
    manager = acting_manager(Config.model_validate(stored))
    checkpoint.restore(manager.algorithm, weights_only=True)
    return manager


def subordinates_for(env: EnvConfig, carrier: Checkpoint | None) -> Checkpoint | None:
    """What `env.subordinates` names. A `carrier` that was trained over those has them itself."""
    kind = kind_of(env)
    if not isinstance(kind, ContestKind) or kind.subordinates is None:
        return None
    if carrier is not None and carrier.config["env"].get("subordinates") == kind.subordinates:
        below = carrier.subordinates()
    elif kind.subordinates == FROM_STAGES:
        raise CheckpointError(
            f"env.subordinates is {FROM_STAGES}, and there is no trained run to take them from; "
            "train this run first, or name their checkpoint"
        )
    else:
        below = Checkpoint.read(located(kind.subordinates))
    if cause := kind.misfit(unopened(below.config).env):
        raise CheckpointError(f"{below.source} {cause}")
    return below


def player_of(checkpoint: Checkpoint | None, plugins: Sequence[str]) -> Any:
    """With everyone under it."""
    if checkpoint is None:
        return None
    manager = frozen_manager(checkpoint, plugins)
    kind = manager.config.kind
    assert isinstance(kind, ContestKind)
    return kind.player(manager, player_of(subordinates_for(kind.env, checkpoint), plugins))


def opposing_side(env: EnvConfig, plugins: Sequence[str]) -> Any:
    """The player in a checkpoint that the config names for the whole other side, or None."""
    kind = kind_of(env)
    if not isinstance(kind, ContestKind):
        return None
    for key in kind.opponent_files.keys() & kind.run_keys:
        checkpoint = Checkpoint.read(located(kind.opponent_files[key]))
        if (game := checkpoint.config["env"]["name"]) != env.name:
            raise CheckpointError(
                f"env.{key}: {checkpoint.source} was trained in another game, the "
                f"{short_name(game)}, and cannot play the {env.name}"
            )
        return player_of(checkpoint, plugins)
    return None


@dataclass(frozen=True)
class Snapshots:
    """Freezes a learner for self-play."""

    learner: MARLManager

    def weights(self) -> dict[str, Any]:
        return copy.deepcopy(self.learner.algorithm.saved_policy())

    def policy(self, weights: Mapping[str, Any]) -> MARLManager:
        manager = acting_manager(self.learner.config)
        manager.algorithm.load_policy(weights)
        return manager
