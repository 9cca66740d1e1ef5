"""The networks of TD3 and SAC."""

from torch import nn

from opencda_marl.config.algorithms import ActorCriticConfig
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.critics import TwinCritic
from opencda_marl.core.marl.networks.encoders.encoder import ContextEncoder
from opencda_marl.core.marl.networks.feedforward import mlp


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
