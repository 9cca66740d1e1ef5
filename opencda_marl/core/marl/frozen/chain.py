"""Our own checkpoints and snapshots as policies that only act."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opencda_marl.config import Config
from opencda_marl.config.stored import adopt
from opencda_marl.contracts.contest import Player
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.storage.checkpoint_file import Checkpoint


def acting_manager(config: Config) -> MARLManager:
    """A manager on the CPU that does not compute the critic's state."""
    manager = MARLManager(config.with_training(device="cpu", precision="float32"))
    manager.skip_critic_state()
    return manager


def frozen_manager(checkpoint: Checkpoint, plugins: Sequence[str]) -> MARLManager:
    stored = adopt(checkpoint.config, plugins, checkpoint.source)
    manager = acting_manager(Config.model_validate(stored))
    checkpoint.restore(manager.algorithm, weights_only=True)
    return manager


def load_player(checkpoint: Checkpoint, plugins: Sequence[str]) -> Player:
    """A checkpoint's policy, with the chain of command that the checkpoint holds."""
    manager = frozen_manager(checkpoint, plugins)
    commands = checkpoint.config["env"].get("subordinates")
    below = load_player(checkpoint.subordinates(), plugins) if commands else None
    return Player(manager.config.env, manager, below)


@dataclass(frozen=True)
class LearnerSnapshots:
    learner: MARLManager

    def copy_weights(self) -> dict[str, Any]:
        return copy.deepcopy(self.learner.algorithm.saved_policy())

    def policy_with(self, weights: Mapping[str, Any]) -> MARLManager:
        manager = acting_manager(self.learner.config)
        manager.algorithm.load_policy(weights)
        return manager
