"""The maximum of a network's outputs over each agent's neighbours.

On a CPU, kernels pack the real rows end to end, so that no time goes on padding. A GPU and an
exported model work on the padded rows, whose shapes do not depend on the data.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from opencda_marl.support.kernels import kernel


def max_over_real(network: nn.Module, neighbours: Tensor, real: Tensor) -> Tensor:
    """[agents, width]: the maximum of 0 and the network's outputs for an agent's neighbours."""
    if not neighbours.is_cpu or neighbours.requires_grad or torch.compiler.is_compiling():
        return (network(neighbours).relu() * real[..., None]).amax(dim=1)
    # torch's own scatter is several times slower than the matrix products before it.
    return max_by_agent(network(_packed(neighbours, real)), real)


def max_by_agent(values: Tensor, real: Tensor) -> Tensor:
    """The same maximum, of `values` that have a row for each true entry of `real`."""
    if values.is_cpu:
        return _RectifiedMax.apply(values.float(), real.sum(dim=1))
    padded = values.new_zeros(*real.shape, values.shape[1])
    return padded.masked_scatter(real[..., None], values).relu().amax(dim=1)


def _packed(neighbours: Tensor, real: Tensor) -> Tensor:
    """`neighbours[real]`, where each agent's real rows come first."""
    counts = real.sum(dim=1).numpy()
    rows = neighbours.new_empty(int(counts.sum()), neighbours.shape[2])
    _pack(neighbours.numpy(), counts, counts.cumsum(), rows.numpy())
    return rows


class _RectifiedMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, counts: Tensor) -> Tensor:
        ctx.stops, values = counts.numpy().cumsum(), values.contiguous()
        maxima = values.new_empty(len(counts), values.shape[1])
        _take_maxima(values.detach().numpy(), ctx.stops, maxima.numpy())
        ctx.save_for_backward(values, maxima)
        return maxima

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        values, maxima = (tensor.detach().numpy() for tensor in ctx.saved_tensors)
        gradient = torch.empty(values.shape)
        _pass_back(slopes[0].contiguous().numpy(), values, maxima, ctx.stops, gradient.numpy())
        return gradient, None


@kernel(parallel=True)
def _pack(neighbours: np.ndarray, counts: np.ndarray, stops: np.ndarray, rows: np.ndarray) -> None:
    for agent in prange(len(counts)):
        for place in range(counts[agent]):
            given, written = neighbours[agent, place], rows[stops[agent] - counts[agent] + place]
            for column in range(len(written)):
                written[column] = given[column]


@kernel(parallel=True)
def _take_maxima(values: np.ndarray, stops: np.ndarray, maxima: np.ndarray) -> None:
    for agent in prange(len(stops)):
        most = maxima[agent]
        most[:] = 0
        for row in range(stops[agent - 1] if agent else 0, stops[agent]):
            own = values[row]
            for column in range(len(most)):
                most[column] = own[column] if own[column] > most[column] else most[column]


@kernel(parallel=True)
def _pass_back(
    slopes: np.ndarray,
    values: np.ndarray,
    maxima: np.ndarray,
    stops: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Each row that holds a maximum gets its slope."""
    for agent in prange(len(stops)):
        for row in range(stops[agent - 1] if agent else 0, stops[agent]):
            for column in range(values.shape[1]):
                won = np.float32(values[row, column] == maxima[agent, column])
                gradient[row, column] = won * slopes[agent, column]
