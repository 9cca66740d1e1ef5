"""From an observation with any number of neighbours to a vector of one size."""

import torch
from torch import Tensor, nn

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.encoders.packed_lstm import last_states
from opencda_marl.core.marl.networks.encoders.set_encoders import SET_ENCODERS, UsersEncoder
from opencda_marl.support.plugins import is_reference

# A few ego features and one action would drown among hundreds of LSTM outputs. Saved weights
# depend on this value.
INPUT_GAIN = 3.0


class ContextEncoder(nn.Module):
    """Ego features, followed by a summary of the agent's neighbours.

    A recurrent network runs over neighbours, not over time.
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
        places = torch.arange(self.layout.max_neighbours, device=counts.device)
        if self.pool is not None:
            summary = self.pool(own, neighbours, places < counts[:, None])
        elif self.cell is not None and not torch.compiler.is_compiling():
            summary = last_states(self.cell, neighbours, counts, self.fused)
        else:
            last = 1 + places == counts[:, None]
            summary = (self._every_state(neighbours) * last[..., None]).sum(1)
        return torch.cat([ego, summary], dim=1)

    def _every_state(self, neighbours: Tensor) -> Tensor:
        """By torch's own recurrence, whose shapes do not depend on the data."""
        if self.stack is not None:
            return self.stack(neighbours)[0]
        assert self.cell is not None
        state, outputs = None, []
        for neighbour in neighbours.unbind(1):
            state = self.cell(neighbour, state)
            outputs.append(state[0])
        return torch.stack(outputs, dim=1)
