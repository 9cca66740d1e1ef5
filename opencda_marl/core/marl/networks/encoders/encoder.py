"""From an observation with any number of neighbours to a vector of one size."""

import torch
from torch import Tensor, nn

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.encoders.packed_lstm import last_states
from opencda_marl.core.marl.networks.encoders.set_encoders import (
    SET_ENCODERS,
    MaxPool,
)
from opencda_marl.core.marl.networks.encoders.talking import Talking
from opencda_marl.core.marl.networks.encoders.users_encoder import UsersEncoder
from opencda_marl.errors import RunError
from opencda_marl.support.plugins import is_reference

# A few ego features and one action would drown among hundreds of LSTM outputs. Saved weights
# depend on this value.
INPUT_GAIN = 3.0


class ContextEncoder(nn.Module):
    """Ego features, followed by a summary of the agent's neighbours.

    A recurrent network runs over neighbours, not over time. It may read only the `nearest`, beside
    a cheaper pooling of them all.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        hidden_size: int,
        layers: int = 1,
        kind: str = "lstm",
        fused: bool = False,
        pool_size: int = 0,
        nearest: int | None = None,
        rounds: int = 1,
    ) -> None:
        super().__init__()
        self.layout, self.fused = layout, fused
        self.nearest = min(nearest or layout.max_neighbours, layout.max_neighbours)
        self.output_size = layout.ego_size + (hidden_size + pool_size if self.nearest else 0)
        self.cell: nn.LSTMCell | None = None
        self.stack: nn.RNNBase | None = None
        self.pool: nn.Module | None = None
        self.side_pool: nn.Module | None = None
        if not self.nearest:
            return
        sizes = layout.ego_size, layout.neighbour_size
        if kind in SET_ENCODERS:
            self.pool = SET_ENCODERS[kind](*sizes, hidden_size)
        elif kind == "talking":
            self.pool = Talking(*sizes, hidden_size, rounds)
        elif is_reference(kind):
            self.pool = UsersEncoder(kind, *sizes, hidden_size, self.nearest, layout.has_links)
        else:
            self._add_recurrence(kind, hidden_size, layers)
        if pool_size:
            self.side_pool = MaxPool(*sizes, pool_size)

    def _add_recurrence(self, kind: str, hidden_size: int, layers: int) -> None:
        inputs = self.layout.neighbour_size
        if (layers, kind) == (1, "lstm"):
            self.cell = nn.LSTMCell(inputs, hidden_size)
        else:
            recurrent = nn.GRU if kind == "gru" else nn.LSTM
            self.stack = recurrent(inputs, hidden_size, layers, batch_first=True)
        bound = (3 / inputs) ** 0.5
        nn.init.uniform_(next(self.parameters()), -bound, bound)

    def forward(self, observations: Tensor) -> Tensor:
        ego = INPUT_GAIN * observations[:, : self.layout.ego_size]
        if not self.nearest:
            return ego
        own, neighbours, counts = self.layout.split(observations)
        senders = []
        if self.layout.has_links:
            rows = _senders(self.layout.links(observations))
            senders.append(_last_rows(rows[..., None], counts, self.nearest)[0][..., 0])
        parts = [ego, self._summary(own, *_last_rows(neighbours, counts, self.nearest), *senders)]
        if self.side_pool is not None:
            parts.append(self.side_pool(own, neighbours, _places(neighbours) < counts[:, None]))
        return torch.cat(parts, dim=1)

    def _summary(self, own: Tensor, neighbours: Tensor, counts: Tensor, *senders: Tensor) -> Tensor:
        if self.pool is not None:
            return self.pool(own, neighbours, _places(neighbours) < counts[:, None], *senders)
        if self.cell is not None and not torch.compiler.is_compiling():
            return last_states(self.cell, neighbours, counts, self.fused)
        last = 1 + _places(neighbours) == counts[:, None]
        return (self._every_state(neighbours) * last[..., None]).sum(1)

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


def _places(neighbours: Tensor) -> Tensor:
    return torch.arange(neighbours.shape[1], device=neighbours.device)


def _senders(links: Tensor) -> Tensor:
    """Each neighbour's row in this batch, or -1 if it is not heard."""
    rows = torch.arange(links.shape[0], device=links.device)[:, None] + links.long()
    if not torch.compiler.is_compiling() and ((rows < 0) | (rows >= len(rows))).any():
        raise RunError("cars that talk must be in one batch, in order; pick rows with layout.take")
    return rows.where(links != 0, -1)


def _last_rows(neighbours: Tensor, counts: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Each agent's last real rows, which are of its nearest neighbours, and their number."""
    if most == neighbours.shape[1]:
        return neighbours, counts
    kept = counts.clamp(max=most)
    places = (counts - kept).long()[:, None] + _places(neighbours)[:most]
    return neighbours.gather(1, places[..., None].expand(-1, -1, neighbours.shape[2])), kept
