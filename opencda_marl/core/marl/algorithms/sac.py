"""Soft actor-critic (Haarnoja et al., 2018) with an LSTM over each agent's neighbours."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.config.algorithms import SACConfig
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.algorithms.actor_critic import ActorCritic, ActorCriticNetworks
from opencda_marl.core.marl.networks.distributions import squashed_gaussian


class SACNetworks(ActorCriticNetworks):
    """The actor gives a mean and a log standard deviation for each entry of the action."""

    def __init__(self, layout: ObservationLayout, actions: int, settings: SACConfig) -> None:
        super().__init__(layout, actions, 2 * actions, settings)
        log_alpha = nn.Parameter(torch.tensor(math.log(settings.init_alpha)))
        self.temperature = nn.ParameterDict({"log_alpha": log_alpha})


class SAC(ActorCritic[SACNetworks]):
    Settings = SACConfig
    settings: SACConfig
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        **ActorCritic.tensorboard_tags,
        "alpha": "SAC/alpha",
        "entropy": "SAC/entropy",
    }

    def build_networks(self) -> SACNetworks:
        return SACNetworks(self.layout, self.action_dim, self.settings)

    def trained_parts(self) -> dict[str, tuple[list[nn.Module], float]]:
        temperature: list[nn.Module] = [self.online.temperature]
        return super().trained_parts() | {"alpha": (temperature, self.settings.learning_rate_alpha)}

    @property
    def alpha(self) -> Tensor:
        return self.online.temperature["log_alpha"].detach().exp()

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Reparameterised actions, and their log densities."""
        mean, log_std = self.online.actor(state).chunk(2, dim=1)
        log_std = log_std.clamp(self.settings.log_std_min, self.settings.log_std_max)
        return squashed_gaussian(mean, log_std, noise)

    def choose(self, observations: Tensor, *, explore: bool) -> np.ndarray:
        state = self.online.encoder(observations)
        noise = self.noise(len(state), self.exploration_rng) if explore else state.new_zeros(())
        return self.sample(state, noise)[0].cpu().numpy()

    def next_value(self, next_observation: Tensor) -> Tensor:
        """The smaller of the target critics' values at a sampled action, plus its entropy."""
        noise = self.noise(len(next_observation))
        action, log_density = self.sample(self.online.encoder(next_observation), noise)
        values = self.target.critic(self.target.encoder(next_observation), action)
        return torch.minimum(*values) - self.alpha * log_density

    def improve_actor(self, state: Tensor) -> dict[str, float]:
        with self.autocast():
            action, log_density = self.sample(state, self.noise(len(state)))
            value = torch.minimum(*self.online.critic(state, action))
        entropy = -log_density.mean().item()
        report = self.descend("actor", (self.alpha * log_density - value).mean())
        if self.settings.auto_entropy_tuning:
            wanted = self.settings.target_entropy
            surplus = entropy - (-self.action_dim if wanted is None else wanted)
            report |= self.descend("alpha", self.online.temperature["log_alpha"] * surplus)
        return report | {"entropy": entropy}

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"alpha": self.alpha.item()}
