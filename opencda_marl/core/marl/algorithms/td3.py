"""TD3 (Fujimoto et al., 2018) with an LSTM over each agent's neighbours."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from opencda_marl.config.algorithms import TD3Config
from opencda_marl.core.marl.algorithms.actor_critic import ActorCritic, ActorCriticNetworks


class TD3(ActorCritic[ActorCriticNetworks]):
    Settings = TD3Config
    settings: TD3Config
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        **ActorCritic.tensorboard_tags,
        "exploration_noise": "TD3/exploration_noise",
    }

    def build_networks(self) -> ActorCriticNetworks:
        return ActorCriticNetworks(self.layout, self.action_dim, self.action_dim, self.settings)

    @property
    def exploration_noise(self) -> float:
        settings = self.settings
        return self.decayed(settings.exploration_noise, settings.noise_decay, settings.min_noise)

    def choose(self, observations: Tensor, *, explore: bool) -> np.ndarray:
        actions = self.online.actor(self.online.encoder(observations)).tanh()
        if explore:
            actions += self.exploration_noise * self.noise(len(actions), self.exploration_rng)
        return actions.clamp(-1, 1).cpu().numpy()

    def next_value(self, next_observation: Tensor) -> Tensor:
        """The smaller of the target critics' values, at the target actor's smoothed action."""
        state, clip = self.target.encoder(next_observation), self.settings.noise_clip
        smoothing = (self.settings.policy_noise * self.noise(len(state))).clamp(-clip, clip)
        action = (self.target.actor(state).tanh() + smoothing).clamp(-1, 1)
        return torch.minimum(*self.target.critic(state, action))

    def improve_actor(self, state: Tensor) -> dict[str, float]:
        with self.autocast():
            unsquashed = self.online.actor(state)
            value = self.online.critic.first(state, unsquashed.tanh())
        # Deep in the tanh's flat ends the actor would get no gradient to come back with.
        saturation = self.settings.saturation_penalty * unsquashed.square().mean()
        return self.descend("actor", saturation - value.mean())

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"exploration_noise": self.exploration_noise}
