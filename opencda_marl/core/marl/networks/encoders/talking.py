"""An encoder in which neighbours pass learned messages (Gilmer et al., 2017)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from opencda_marl.core.marl.networks.encoders.packed_max import max_by_agent
from opencda_marl.core.marl.networks.encoders.set_encoders import MaxPool, embedding

MESSAGE_SIZE = 16


class Talking(nn.Module):
    """Each agent takes a glance at its neighbours, and then reads them closely in each round.

    In a round, it sends one message that is made from all that it knows so far. It reads each
    neighbour's message beside its own and the pair's features. A neighbour that is not heard
    sends zeros.
    """

    def __init__(self, ego_size: int, neighbour_size: int, hidden_size: int, rounds: int) -> None:
        super().__init__()
        self._unseen = hidden_size // 2  # the glance is narrow, since pairs take most of the time
        self.glance = MaxPool(ego_size, neighbour_size, hidden_size - self._unseen)
        self.speak = nn.ModuleList(
            nn.Sequential(
                embedding(ego_size + hidden_size, hidden_size),
                nn.ReLU(),
                nn.Linear(hidden_size, MESSAGE_SIZE),
                nn.Tanh(),
            )
            for _ in range(rounds)
        )
        self.listen = nn.ModuleList(
            embedding(neighbour_size + 2 * MESSAGE_SIZE, hidden_size) for _ in range(rounds)
        )

    def forward(self, ego: Tensor, neighbours: Tensor, real: Tensor, rows: Tensor) -> Tensor:
        known = functional.pad(self.glance(ego, neighbours, real), (0, self._unseen))
        own = torch.arange(ego.shape[0], device=ego.device)[:, None].expand_as(rows)
        is_packed = not torch.compiler.is_compiling()  # a graph's shapes cannot depend on the data
        if is_packed:
            pairs = real.nonzero(as_tuple=True)
            neighbours, rows, own = neighbours[pairs], rows[pairs], own[pairs]
        for speak, listen in zip(self.speak, self.listen, strict=True):
            sent = functional.pad(speak(torch.cat([ego, known], dim=1)).float(), (0, 0, 1, 0))
            heard, said = (functional.embedding(each + 1, sent) for each in (rows, own))
            read = listen(torch.cat([neighbours, heard, said], dim=-1))
            known = known + (
                max_by_agent(read, real) if is_packed else (read.relu() * real[..., None]).amax(1)
            )
        return known
