"""The maximum over each agent's neighbours, whose rows lie end to end with no padding."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from opencda_marl.support.kernels import kernel


def packed(neighbours: Tensor, real: Tensor) -> Tensor:
    """`neighbours[real]`, where each agent's real rows come first."""
    if neighbours.device.type != "cpu" or neighbours.requires_grad:
        return neighbours[real]
    counts = real.sum(dim=1).numpy()
    rows = neighbours.new_empty(int(counts.sum()), neighbours.shape[2])
    _pack(neighbours.numpy(), counts, counts.cumsum(), rows.numpy())
    return rows


def rectified_max(values: Tensor, counts: Tensor) -> Tensor:
    """[agents, width]: the maximum of 0 and an agent's `counts[agent]` rows of `values`.

    torch's own scatter is several times slower on a CPU than the matrix products around it.
    """
    if values.device.type == "cpu" and values.dtype == torch.float32:
        return _RectifiedMax.apply(values, counts)
    return scattered_max(values, counts)


def scattered_max(values: Tensor, counts: Tensor) -> Tensor:
    """The same in plain torch, for any device and precision."""
    agents = torch.repeat_interleave(counts, output_size=len(values))[:, None].expand_as(values)
    return values.new_zeros(len(counts), values.shape[1]).scatter_reduce(0, agents, values, "amax")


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
