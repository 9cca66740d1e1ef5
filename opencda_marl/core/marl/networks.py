"""The networks that algorithms are assembled from."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from opencda_marl.contracts.transitions import ObservationLayout

# A few ego features and one action would drown among hundreds of LSTM outputs. Saved weights
# depend on this value.
INPUT_GAIN = 3.0


class ContextEncoder(nn.Module):
    """Ego features, followed by the last state of an LSTM that reads the agent's neighbours.

    The LSTM runs over neighbours, not time. It is stepped by hand because most rows are padding
    and the first state is zero: skipping both costs a fraction of `nn.LSTM`, with equal results.
    Stacked layers and GRUs are left to torch.
    """

    def __init__(
        self, layout: ObservationLayout, hidden_size: int, layers: int = 1, kind: str = "lstm"
    ) -> None:
        super().__init__()
        self.layout = layout
        self.output_size = layout.ego_size + (hidden_size if layout.max_neighbours else 0)
        self.cell = self.stack = None
        if not layout.max_neighbours:
            return
        if (layers, kind) == (1, "lstm"):
            self.cell = nn.LSTMCell(layout.neighbour_size, hidden_size)
        else:
            recurrent = nn.GRU if kind == "gru" else nn.LSTM
            self.stack = recurrent(layout.neighbour_size, hidden_size, layers, batch_first=True)
        bound = (3 / layout.neighbour_size) ** 0.5
        nn.init.uniform_(next(self.parameters()), -bound, bound)

    def forward(self, observations: Tensor) -> Tensor:
        ego = INPUT_GAIN * observations[:, : self.layout.ego_size]
        if not self.layout.max_neighbours:
            return ego
        _, neighbours, counts = self.layout.split(observations)
        if self.stack is not None:
            last = counts[:, None] == 1 + torch.arange(neighbours.shape[1], device=counts.device)
            return torch.cat([ego, (self.stack(neighbours)[0] * last[..., None]).sum(1)], dim=1)
        assert self.cell is not None
        # Longest first, so that the agents still reading at each step are a leading slice.
        counts, order = counts.sort(descending=True, stable=True)
        places = torch.arange(self.layout.max_neighbours, device=counts.device)
        readers = (counts[:, None] > places).sum(0).tolist()
        states = _last_states(self.cell, neighbours[order], readers)
        return torch.cat([ego, states.index_select(0, order.argsort())], dim=1)


def _last_states(cell: nn.LSTMCell, neighbours: Tensor, readers: list[int]) -> Tensor:
    bias = cell.bias_ih + cell.bias_hh
    hidden = memory = neighbours.new_zeros(len(neighbours), cell.hidden_size)
    finished = []
    for place, rows in enumerate(filter(None, readers)):
        hidden, done = hidden.split([rows, len(hidden) - rows])
        finished.append(done)
        gates = functional.linear(neighbours[:rows, place], cell.weight_ih, bias)
        if place:
            gates = torch.addmm(gates, hidden, cell.weight_hh.T)
        admit, forget, candidate, reveal = gates.chunk(4, dim=1)
        admitted = admit.sigmoid() * _tanh(candidate)
        memory = admitted.addcmul(forget.sigmoid(), memory[:rows]) if place else admitted
        hidden = reveal.sigmoid() * _tanh(memory)
    return torch.cat([hidden, *reversed(finished)])


def _tanh(values: Tensor) -> Tensor:
    """Through the sigmoid, which torch computes several times faster on AMD processors."""
    return 2 * torch.sigmoid(2 * values) - 1 if values.dtype == torch.float32 else values.tanh()


def mlp(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    """ReLU layers, with LayerNorm on the last hidden one to keep the output in a useful range."""
    layers: list[nn.Module] = []
    for fan_in, width in pairwise([inputs, *hidden]):
        layers += [nn.Linear(fan_in, width), nn.ReLU(inplace=True)]
    layers.insert(-1, nn.LayerNorm(hidden[-1]))
    return nn.Sequential(*layers, _Head(hidden[-1], outputs))


class _Head(nn.Linear):
    """Always in float32: bfloat16 cannot tell the values of two nearby actions apart."""

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.weight, -3e-3, 3e-3)
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(input.device.type):
            return functional.linear(input, self.weight, self.bias)
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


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


class ValueNetwork(nn.Module):
    """The value of an agent's observation together with the world's state, where rows have one.

    Its layers work in normalised units, and it answers in those of the reward.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, layout: ObservationLayout, lstm_hidden: int, hidden: Sequence[int], **encoding: Any
    ) -> None:
        super().__init__()
        self.encoder = ContextEncoder(layout, lstm_hidden, **encoding)
        self.layers = mlp(self.encoder.output_size + layout.state_size, hidden, 1)
        # Start as an independent critic, to which the state adds only what proves useful.
        own, first = self.encoder.output_size, next(self.layers.parameters())
        nn.init.uniform_(first[:, :own], -(own**-0.5), own**-0.5)
        nn.init.zeros_(first[:, own:])
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("deviation", torch.tensor(1.0))

    def forward(self, observations: Tensor) -> Tensor:
        state = observations[:, self.encoder.layout.local_size :]
        inputs = torch.cat([self.encoder(observations), state], dim=1)
        return self.mean + self.deviation * self.layers(inputs).squeeze(1)

    @torch.no_grad()
    def rescale(self, mean: float, deviation: float) -> None:
        """Change the units and keep every answer (van Hasselt et al., 2016)."""
        weight, bias = self.layers[-1].parameters()
        weight.mul_(self.deviation / deviation)
        bias.copy_((self.deviation * bias + self.mean - mean) / deviation)
        self.mean.fill_(mean)
        self.deviation.fill_(deviation)
