"""Networks that estimate values."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.encoders.encoder import INPUT_GAIN, ContextEncoder
from opencda_marl.core.marl.networks.feedforward import mlp


class TwinCritic(nn.Module):
    def __init__(self, state_size: int, action_size: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.q1 = mlp(state_size + action_size, hidden, 1)
        self.q2 = mlp(state_size + action_size, hidden, 1)

    def forward(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([state, INPUT_GAIN * action], dim=1)
        return self.q1(inputs).squeeze(1), self.q2(inputs).squeeze(1)

    def first(self, state: Tensor, action: Tensor) -> Tensor:
        return self.q1(torch.cat([state, INPUT_GAIN * action], dim=1)).squeeze(1)


class NormalisedValue(nn.Module):
    """Its `layers` predict normalised values, and `value` converts them to the reward's units."""

    layers: nn.Sequential
    mean: Tensor
    deviation: Tensor

    def _add_layers(self, own_size: int, state_size: int, hidden: Sequence[int]) -> None:
        self.layers = mlp(own_size + state_size, hidden, 1)
        # Start as an independent critic, to which the state adds only what proves useful.
        first = next(self.layers.parameters())
        nn.init.uniform_(first[:, :own_size], -(own_size**-0.5), own_size**-0.5)
        nn.init.zeros_(first[:, own_size:])
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("deviation", torch.tensor(1.0))

    def value(self, own: Tensor, state: Tensor) -> Tensor:
        return self.mean + self.deviation * self.layers(torch.cat([own, state], dim=1)).squeeze(1)

    @torch.no_grad()
    def rescale(self, mean: float, deviation: float) -> None:
        """Change the normalisation without changing any prediction (van Hasselt et al., 2016)."""
        weight, bias = self.layers[-1].parameters()
        weight.mul_(self.deviation / deviation)
        bias.copy_((self.deviation * bias + self.mean - mean) / deviation)
        self.mean.fill_(mean)
        self.deviation.fill_(deviation)


class ValueNetwork(NormalisedValue):
    """The value of an agent's observation together with the world's state, where rows have one."""

    def __init__(
        self, layout: ObservationLayout, lstm_hidden: int, hidden: Sequence[int], **encoding: Any
    ) -> None:
        super().__init__()
        self.encoder = ContextEncoder(layout, lstm_hidden, **encoding)
        self._add_layers(self.encoder.output_size, layout.state_size, hidden)

    def forward(self, observations: Tensor) -> Tensor:
        return self.value(self.encoder(observations), self.encoder.layout.state(observations))


class TrunkValue(NormalisedValue):
    """A value from the world's state and the last hidden layer of a `context_mlp` actor."""

    def __init__(self, layout: ObservationLayout, actor: Any, hidden: Sequence[int]) -> None:
        super().__init__()
        self._layout = layout
        # In a tuple, so that the actor's weights are not saved or stepped twice.
        encoder, (*dense, head) = actor
        self._actor = nn.Sequential(encoder, *dense), head
        self._add_layers(head.in_features, layout.state_size, hidden)

    def forward(self, observations: Tensor) -> Tensor:
        return self.with_actor(observations)[1]

    def with_actor(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The actor's outputs and the values, in one pass."""
        trunk, head = self._actor
        features = trunk(observations)
        return head(features), self.value(features, self._layout.state(observations))
