"""Encoders that read an agent's neighbours as a set, in which order means nothing.

Each is built as `Class(ego_size, neighbour_size, hidden_size)`, as a user's own is. It maps `ego`
[N, ego_size], `neighbours` [N, K, neighbour_size] and the mask `real` [N, K] to [N, hidden_size].
"""

import math

import torch
from torch import Tensor, nn

from opencda_marl.core.marl.networks.encoders.packed_max import max_over_real
from opencda_marl.core.marl.networks.modes import in_mode
from opencda_marl.errors import ConfigError, InputError, RunError
from opencda_marl.support.plugins import describe_failure, load_plugin, short_name

ATTENTION_HEADS = 4
FIRST_LAYER_GAIN = 2.0  # features fill only a part of their range of -1 to 1


def _embedding(inputs: int, width: int) -> nn.Sequential:
    first, second = nn.Linear(inputs, width), nn.Linear(width, width)
    nn.init.normal_(first.weight, std=FIRST_LAYER_GAIN / math.sqrt(inputs))
    nn.init.normal_(second.weight, std=1 / math.sqrt(width))
    return nn.Sequential(first, nn.ReLU(inplace=True), second)


class MaxPool(nn.Module):
    """Two layers on each real neighbour, and the maximum over neighbours (Qi et al., 2017)."""

    def __init__(self, ego_size: int, neighbour_size: int, hidden_size: int) -> None:
        super().__init__()
        self.embedding = _embedding(neighbour_size, hidden_size)

    def forward(self, ego: Tensor, neighbours: Tensor, real: Tensor) -> Tensor:
        return max_over_real(self.embedding, neighbours, real)


class Attention(nn.Module):
    """Queries come from the ego features, and keys and values from the neighbours.

    This follows Leurent and Mercat (2019). A head may also attend to nobody, which gives zeros.
    """

    def __init__(self, ego_size: int, neighbour_size: int, hidden_size: int) -> None:
        super().__init__()
        self.heads = math.gcd(ATTENTION_HEADS, hidden_size)
        self.embedding = _embedding(neighbour_size, hidden_size)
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


class UsersEncoder(nn.Module):
    """A `file.py:Class`, whose outputs are checked. It is first tried on random rows."""

    def __init__(
        self, name: str, ego_size: int, neighbour_size: int, hidden_size: int, limit: int
    ) -> None:
        super().__init__()
        self._name, self._width = f"the encoder {short_name(name)}", hidden_size
        found = load_plugin(name)
        if not (isinstance(found, type) and issubclass(found, nn.Module)):
            raise ConfigError(f"{self._name} is not a subclass of torch.nn.Module")
        try:
            self.own = found(ego_size, neighbour_size, hidden_size)
            real = torch.arange(limit) < torch.arange(limit + 1)[:, None]  # from none to all
            neighbours = torch.rand(*real.shape, neighbour_size) * real[..., None]
            with torch.no_grad(), in_mode(self, training=False):
                self(torch.rand(len(real), ego_size), neighbours, real)
        except RunError as error:
            raise ConfigError(str(error)) from error
        except InputError:
            raise
        except Exception as error:
            usage = "Class(ego_size, neighbour_size, hidden_size)(ego, neighbours, real)"
            raise ConfigError(
                f"{self._name} failed as {usage}: {describe_failure(error)}"
            ) from error

    def forward(self, ego: Tensor, neighbours: Tensor, real: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # a graph cannot hold the checks
            return self.own(ego, neighbours, real)
        wanted = len(ego), self._width
        if not len(ego):
            return ego.new_zeros(wanted)
        if self.training and min(len(ego), int(real.sum())) < 2:  # too few rows for batch norm
            with in_mode(self, training=False):
                return self(ego, neighbours, real)
        summary = self.own(ego, neighbours, real)
        if not isinstance(summary, Tensor):
            raise RunError(f"{self._name} gave a {type(summary).__name__}, not a tensor")
        if summary.shape != wanted:
            raise RunError(f"{self._name} gave shape {tuple(summary.shape)}, not {wanted}")
        if not summary.isfinite().all():
            raise RunError(
                f"{self._name} gave NaN or infinity; note that an agent may have no neighbours"
            )
        return summary
