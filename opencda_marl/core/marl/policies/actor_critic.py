"""The networks and policies of TD3 and SAC."""

import math

import torch
from torch import Tensor, nn

from opencda_marl.config.algorithms import ActorCriticConfig, SACConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.critics import TwinCritic
from opencda_marl.core.marl.networks.distributions import squashed_gaussian
from opencda_marl.core.marl.networks.encoders.encoder import ContextEncoder
from opencda_marl.core.marl.networks.feedforward import mlp
from opencda_marl.core.marl.policies.action_maps import ActionMap, SpeedRange
from opencda_marl.core.marl.policies.base import PolicyModule


class ActorCriticNetworks(nn.Module):
    """One encoder, trained by the critics and only read by the actor, which halves its cost."""

    def __init__(
        self, layout: ObservationLayout, actions: int, outputs: int, settings: ActorCriticConfig
    ) -> None:
        super().__init__()
        self.encoder = ContextEncoder(layout, settings.lstm_hidden, **settings.encoding)
        state_size = self.encoder.output_size
        self.actor = mlp(state_size, settings.hidden_dims, outputs)  # before the tanh
        critic_dims = settings.critic_hidden_dims or settings.hidden_dims
        self.critic = TwinCritic(state_size, actions, critic_dims)


class SACNetworks(ActorCriticNetworks):
    """The actor gives a mean and a log standard deviation for each entry of the action."""

    def __init__(self, layout: ObservationLayout, actions: int, settings: SACConfig) -> None:
        super().__init__(layout, actions, 2 * actions, settings)
        log_alpha = nn.Parameter(torch.tensor(math.log(settings.init_alpha)))
        self.temperature = nn.ParameterDict({"log_alpha": log_alpha})


class TD3Policy(PolicyModule):
    def __init__(self, networks: ActorCriticNetworks, action_map: ActionMap, gain: float) -> None:
        super().__init__(action_map)
        self.networks = networks
        self._gain = gain

    def unsquashed(self, state: Tensor) -> Tensor:
        """The choice before its tanh, from the encoder's output."""
        return self._gain * self.networks.actor(state)

    def choose(self, observations: Tensor) -> Tensor:
        return self.unsquashed(self.networks.encoder(observations)).tanh()


class SACPolicy(PolicyModule):
    def __init__(self, networks: SACNetworks, action_map: ActionMap, settings: SACConfig) -> None:
        super().__init__(action_map)
        self.networks = networks
        self._log_std_range = settings.log_std_min, settings.log_std_max

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Reparameterised choices and their log densities, from the encoder's output."""
        mean, log_std = self.networks.actor(state).chunk(2, dim=1)
        return squashed_gaussian(mean, log_std.clamp(*self._log_std_range), noise)

    def choose(self, observations: Tensor) -> Tensor:
        return self.sample(self.networks.encoder(observations), observations.new_zeros(()))[0]


def continuous_action_map(
    layout: ObservationLayout, spec: WorldSpec, settings: ActorCriticConfig
) -> ActionMap:
    if settings.speed_changes_mps and layout.controlled is not None:
        return SpeedRange(settings.speed_changes_mps, layout.controlled, spec)
    return ActionMap()
