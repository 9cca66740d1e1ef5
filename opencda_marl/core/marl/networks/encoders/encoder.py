"""From an observation with any number of neighbours to a vector of one size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.encoders.lstm_gates import LSTMGates
from opencda_marl.core.marl.networks.encoders.set_encoders import SET_ENCODERS, UsersEncoder
from opencda_marl.support.plugins import is_reference

# A few ego features and one action would drown among hundreds of LSTM outputs. Saved weights
# depend on this value.
INPUT_GAIN = 3.0


class ContextEncoder(nn.Module):
    """Ego features, followed by a summary of the agent's neighbours.

    An LSTM runs over neighbours, not time. It is stepped by hand because most rows are padding
    and the first state is zero: skipping both costs a fraction of `nn.LSTM`, with equal results.
    Stacked layers and GRUs are left to torch.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        hidden_size: int,
        layers: int = 1,
        kind: str = "lstm",
        fused: bool = False,
    ) -> None:
        super().__init__()
        self.layout, self.fused = layout, fused
        self.output_size = layout.ego_size + (hidden_size if layout.max_neighbours else 0)
        self.cell = self.stack = None
        self.pool: nn.Module | None = None
        if not layout.max_neighbours:
            return
        sizes = layout.ego_size, layout.neighbour_size, hidden_size
        if kind in SET_ENCODERS:
            self.pool = SET_ENCODERS[kind](*sizes)
            return
        if is_reference(kind):
            self.pool = UsersEncoder(kind, *sizes, layout.max_neighbours)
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
        own, neighbours, counts = self.layout.split(observations)
        if self.pool is not None:
            real = torch.arange(neighbours.shape[1], device=counts.device) < counts[:, None]
            return torch.cat([ego, self.pool(own, neighbours, real)], dim=1)
        if self.stack is not None:
            last = counts[:, None] == 1 + torch.arange(neighbours.shape[1], device=counts.device)
            return torch.cat([ego, (self.stack(neighbours)[0] * last[..., None]).sum(1)], dim=1)
        assert self.cell is not None
        # Longest first, so that the agents still reading at each step are a leading slice.
        counts, order = counts.sort(descending=True, stable=True)
        places = torch.arange(self.layout.max_neighbours, device=counts.device)
        readers = (counts[:, None] > places).sum(0).tolist()
        states = _last_states(self.cell, neighbours[order], readers, self.fused)
        return torch.cat([ego, states.index_select(0, order.argsort())], dim=1)


def _last_states(cell: nn.LSTMCell, neighbours: Tensor, readers: list[int], fused: bool) -> Tensor:
    bias = cell.bias_ih + cell.bias_hh
    hidden = memory = neighbours.new_zeros(len(neighbours), cell.hidden_size)
    finished = []
    for place, rows in enumerate(filter(None, readers)):
        hidden, done = hidden.split([rows, len(hidden) - rows])
        finished.append(done)
        if type(cell) is not nn.LSTMCell:  # a subclass may have a step of its own
            hidden, memory = cell(neighbours[:rows, place], (hidden, memory[:rows]))
            continue
        gates = functional.linear(neighbours[:rows, place], cell.weight_ih, bias)
        if place:
            gates = torch.addmm(gates, hidden, cell.weight_hh.T)
        if fused and gates.device.type == "cpu" and gates.dtype == torch.float32:
            hidden, memory = LSTMGates.apply(gates, memory[:rows])
            continue
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=1)
        written = input_gate.sigmoid() * _tanh(candidate)
        memory = written.addcmul(forget_gate.sigmoid(), memory[:rows]) if place else written
        hidden = output_gate.sigmoid() * _tanh(memory)
    return torch.cat([hidden, *reversed(finished)])


def _tanh(values: Tensor) -> Tensor:
    """Through the sigmoid, which torch computes several times faster on AMD processors."""
    return 2 * torch.sigmoid(2 * values) - 1 if values.dtype == torch.float32 else values.tanh()
