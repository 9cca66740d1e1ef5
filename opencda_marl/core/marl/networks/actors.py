"""Networks that an agent acts by."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.encoders.encoder import ContextEncoder
from opencda_marl.core.marl.networks.feedforward import mlp

FORBIDDEN = -1e30  # finite, since the entropy multiplies it by a probability of 0


def context_mlp(
    layout: ObservationLayout,
    lstm_hidden: int,
    hidden: Sequence[int],
    outputs: int,
    **encoding: Any,
) -> nn.Sequential:
    """A network of what one agent sees for itself."""
    encoder = ContextEncoder(layout, lstm_hidden, **encoding)
    return nn.Sequential(encoder, mlp(encoder.output_size, hidden, outputs))


def masked(scores: Tensor, observations: Tensor, layout: ObservationLayout) -> Tensor:
    """Logits or Q-values in which no forbidden choice can win."""
    allowed = layout.allowed(observations)
    return scores if allowed is None else scores.where(allowed, FORBIDDEN)


class ByRole(nn.ModuleList):
    """One network for each role, chosen by the one-hot columns that end a row's state."""

    def __init__(self, networks: Sequence[nn.Module], layout: ObservationLayout) -> None:
        super().__init__(networks)
        self._layout = layout

    def forward(self, observations: Tensor) -> Tensor:
        roles = self._layout.state(observations)[:, -len(self) :].argmax(dim=1)
        if torch.compiler.is_compiling():  # a graph's shapes cannot depend on the data
            outputs = torch.stack([network(observations) for network in self], dim=1)
            return outputs[torch.arange(roles.shape[0]), roles]
        parts = [network(observations[roles == role]) for role, network in enumerate(self)]
        return torch.cat(parts)[roles.argsort(stable=True).argsort()]
