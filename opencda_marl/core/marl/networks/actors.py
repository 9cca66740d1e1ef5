"""Networks that an agent acts by."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.encoder import ContextEncoder
from opencda_marl.core.marl.networks.feedforward import mlp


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


class ByRole(nn.ModuleList):
    """One network for each role, chosen by the one-hot columns that end a row."""

    def forward(self, observations: Tensor) -> Tensor:
        roles = observations[:, -len(self) :].argmax(dim=1)
        outputs = [network(observations[roles == role]) for role, network in enumerate(self)]
        return torch.cat(outputs)[roles.argsort(stable=True).argsort()]
