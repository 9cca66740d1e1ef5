"""Encoders that read an agent's neighbours as a set, in which order means nothing.

Each is built as `Class(ego_size, neighbour_size, hidden_size)`, as a user's own is. It maps `ego`
[N, ego_size], `neighbours` [N, K, neighbour_size] and the mask `real` [N, K] to [N, hidden_size].
"""

import math

from torch import Tensor, nn

from opencda_marl.core.marl.networks.encoders.packed_max import max_over_real

ATTENTION_HEADS = 4
FIRST_LAYER_GAIN = 2.0  # features fill only a part of their range of -1 to 1


def embedding(inputs: int, width: int) -> nn.Sequential:
    first, second = nn.Linear(inputs, width), nn.Linear(width, width)
    nn.init.normal_(first.weight, std=FIRST_LAYER_GAIN / math.sqrt(inputs))
    nn.init.normal_(second.weight, std=1 / math.sqrt(width))
    return nn.Sequential(first, nn.ReLU(inplace=True), second)


class MaxPool(nn.Module):
    """Two layers on each real neighbour, and the maximum over neighbours (Qi et al., 2017)."""

    def __init__(self, ego_size: int, neighbour_size: int, hidden_size: int) -> None:
        super().__init__()
        self.embedding = embedding(neighbour_size, hidden_size)

    def forward(self, ego: Tensor, neighbours: Tensor, real: Tensor) -> Tensor:
        return max_over_real(self.embedding, neighbours, real)


class Attention(nn.Module):
    """Queries come from the ego features, and keys and values from the neighbours.

    This follows Leurent and Mercat (2019). A head may also attend to nobody, which gives zeros.
    """

    def __init__(self, ego_size: int, neighbour_size: int, hidden_size: int) -> None:
        super().__init__()
        self.heads = math.gcd(ATTENTION_HEADS, hidden_size)
        self.embedding = embedding(neighbour_size, hidden_size)
        self.query = nn.Linear(ego_size, hidden_size)
        self.key = nn.Linear(hidden_size, hidden_size, bias=False)

    def forward(self, ego: Tensor, neighbours: Tensor, real: Tensor) -> Tensor:
        agents, places = real.nonzero(as_tuple=True)
        values, queries = self.embedding(neighbours[agents, places]).relu(), self.query(ego)
        matches = (queries[agents] * self.key(values)).unflatten(1, (self.heads, -1))
        scores = ego.new_full((real.shape[0], real.shape[1] + 1, self.heads), -math.inf)
        scores[:, -1] = 0  # nobody
        scores[agents, places] = matches.sum(dim=2).float() / math.sqrt(matches.shape[2])
        weights = scores.softmax(dim=1)[agents, places]
        answers = (weights[..., None] * values.unflatten(1, (self.heads, -1))).flatten(1)
        return answers.new_zeros(queries.shape).index_add(0, agents, answers)


SET_ENCODERS: dict[str, type[nn.Module]] = {"max_pool": MaxPool, "attention": Attention}
