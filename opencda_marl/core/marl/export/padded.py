"""The encoders over padded rows.

Training skips the padding, so its shapes depend on the data, which a graph's may not.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from opencda_marl.core.marl.networks.encoders.encoder import INPUT_GAIN, ContextEncoder
from opencda_marl.core.marl.networks.encoders.set_encoders import Attention, MaxPool, UsersEncoder

_WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh"


class PaddedEncoder(nn.Module):
    def __init__(self, encoder: ContextEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, rows: Tensor) -> Tensor:
        layout = self.encoder.layout
        ego = rows[:, : layout.ego_size]
        if not layout.max_neighbours:
            return INPUT_GAIN * ego
        context = rows[:, layout.ego_size + 1 : layout.local_size]
        real = torch.arange(layout.max_neighbours) < rows[:, layout.ego_size, None]
        neighbours = context.unflatten(1, (layout.max_neighbours, -1)).where(real[..., None], 0)
        return torch.cat([INPUT_GAIN * ego, self._summary(ego, neighbours, real)], dim=1)

    def _summary(self, ego: Tensor, neighbours: Tensor, real: Tensor) -> Tensor:
        match pool := self.encoder.pool:
            case MaxPool():
                return (pool.embedding(neighbours).relu() * real[..., None]).amax(dim=1)
            case Attention():
                return _attend(pool, ego, neighbours, real)
            case UsersEncoder():
                return pool.own(ego, neighbours, real)
        return _recur(self.encoder, neighbours, real)


def _attend(pool: Attention, ego: Tensor, neighbours: Tensor, real: Tensor) -> Tensor:
    values = pool.embedding(neighbours).relu()
    matches = (pool.query(ego)[:, None] * pool.key(values)).unflatten(2, (pool.heads, -1))
    scores = (matches.sum(dim=3) / math.sqrt(matches.shape[3])).where(real[..., None], -math.inf)
    weights = functional.pad(scores, (0, 0, 0, 1)).softmax(dim=1)[:, :-1]  # the last is nobody
    return (weights[..., None] * values.unflatten(2, (pool.heads, -1))).sum(dim=1).flatten(1)


def _recur(encoder: ContextEncoder, neighbours: Tensor, real: Tensor) -> Tensor:
    """Padding leaves the state as it is, so the last state is that of the last real row."""
    network = encoder.cell if encoder.stack is None else encoder.stack
    assert network is not None
    suffixes = (
        [""] if encoder.stack is None else [f"_l{n}" for n in range(encoder.stack.num_layers)]
    )
    steps = list(neighbours.unbind(1))
    for suffix in suffixes:
        from_input, from_hidden, *biases = (getattr(network, name + suffix) for name in _WEIGHTS)
        hidden = memory = neighbours.new_zeros(neighbours.shape[0], network.hidden_size)
        for place, step in enumerate(steps):
            given = functional.linear(step, from_input, biases[0])
            kept = functional.linear(hidden, from_hidden, biases[1])
            if isinstance(network, nn.GRU):
                following = _gru_step(given, kept, hidden)
            else:
                following, memory = _lstm_step(given + kept, memory)
            steps[place] = hidden = following.where(real[:, place, None], hidden)
    return steps[-1]


def _lstm_step(gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=1)
    memory = forget_gate.sigmoid() * memory + input_gate.sigmoid() * candidate.tanh()
    return output_gate.sigmoid() * memory.tanh(), memory


def _gru_step(given: Tensor, kept: Tensor, hidden: Tensor) -> Tensor:
    reset, update, _ = (given + kept).sigmoid().chunk(3, dim=1)
    candidate = (given.chunk(3, dim=1)[2] + reset * kept.chunk(3, dim=1)[2]).tanh()
    return (1 - update) * candidate + update * hidden
