"""Our own checkpoints as the public loaders return them, with `act` or `predict` for callers.

A world calls neither. It takes the checkpoint's `player`, which reads views as it did in training.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.contracts.contest import Player
from opencda_marl.core.marl.frozen.chain import frozen_manager
from opencda_marl.core.marl.frozen.inputs import as_rows
from opencda_marl.core.marl.policies.ppo import MAPPONetworks
from opencda_marl.errors import CheckpointError
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.worlds.wargames.battle.observation.views import BattleView
from opencda_marl.worlds.wargames.battle.spec import (
    CHAIN_FEATURES,
    CRITIC_STATE,
    OBSERVATION_IN_FRAME,
    RANKED_FEATURES,
    observation_low,
    state_low,
)


class _Trained(nn.Module):
    """A checkpoint whose features can all be derived from its echelon's observation."""

    def __init__(self, checkpoint: Checkpoint, plugins: Sequence[str], echelon: str) -> None:
        super().__init__()
        self.source = checkpoint.source
        if (world := checkpoint.config["env"]["name"]) != echelon:
            raise CheckpointError(f"{self.source} is a policy for the {world}, not the {echelon}")
        self._manager = frozen_manager(checkpoint, plugins)
        self.networks = getattr(self._manager.algorithm, "online", None)
        self.player = Player(self._manager.config.env, self._manager)
        self.obs_dim = len(observation_low(self.player.env))
        self.features = self._manager.extractor.config.MARL.settings.features or ()
        if CRITIC_STATE in self.features:
            raise CheckpointError(f"{self.source} acts on the whole state, which Red is not shown")
        if unseen := [name for name in CHAIN_FEATURES if name in self.features]:
            raise CheckpointError(
                f"{self.source} acts on `{unseen[0]}`, which an observation does not give; "
                "`compare` can play it as Red"
            )

    def _choose(self, observations: Any, deterministic: bool) -> tuple[np.ndarray, ...]:
        """The algorithm's inputs, its actions, and those actions in the world's units."""
        rows, batch = as_rows(observations, self.obs_dim)
        # In a batch of shape [worlds, battalions], each world's battalions fight together.
        together = batch[1] if len(batch) == 2 else 1
        view = BattleView.of(self.player.env, rows, np.arange(len(rows)) // together)
        inputs = self._manager.extractor.observe(view)
        # Only MAPPO's exploration is a distribution that belongs to the policy.
        explore = not deterministic and isinstance(self.networks, MAPPONetworks)
        chosen = self._manager.algorithm.act(inputs, explore=explore)
        action = self._manager.spec.action
        return inputs, chosen, action.to_world(chosen).reshape(*batch, action.size)


class BattalionPolicy(_Trained):
    def __init__(self, checkpoint: Checkpoint, plugins: Sequence[str]) -> None:
        super().__init__(checkpoint, plugins, "battalion")
        self.n_agents, self.state_dim = self.player.env.n_blue, len(state_low(self.player.env))
        self.action_dim = self._manager.spec.action.size

    @torch.no_grad()
    def act(
        self, obs: Any, agent_idx: int = 0, deterministic: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Actions, and their log-probabilities: MAPPO's own, or 0 for any other algorithm."""
        inputs, chosen, actions = (torch.tensor(a) for a in self._choose(obs, deterministic))
        log_probability = torch.zeros(len(inputs))
        if isinstance(networks := self.networks, MAPPONetworks):
            log_probability = networks.head.log_probability(networks.actor_outputs(inputs), chosen)
        return actions.float(), log_probability.reshape(actions.shape[:-1])


class BrigadePolicy(_Trained):
    def __init__(self, checkpoint: Checkpoint, plugins: Sequence[str]) -> None:
        super().__init__(checkpoint, plugins, "brigade")
        in_world_frame = OBSERVATION_IN_FRAME["world"] in self.features
        from_heading = {OBSERVATION_IN_FRAME["heading"], *RANKED_FEATURES}
        if in_world_frame and from_heading.intersection(self.features):
            raise CheckpointError(f"{self.source} takes bearings in both frames; Red is shown one")
        self.bearing_frame = "world" if in_world_frame else "heading"

    def predict(self, observation: Any, deterministic: bool = False) -> tuple[np.ndarray, None]:
        return self._choose(observation, deterministic)[-1], None
