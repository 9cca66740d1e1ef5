"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

Rare situations leave only faint directions in a gradient, and this steps as far along them as
along the common ones. `torch.optim.Muon` works in bfloat16, which most CPUs have to emulate.
"""

from collections.abc import Sequence
from itertools import compress

import torch
from torch import Tensor, nn

from opencda_marl.core.marl.networks.optimiser import Optimiser

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
STEP_RMS = 0.2  # that of a usual Adam step, so that one learning rate serves both
NARROWEST = 8  # a thinner matrix, such as an output layer, is left to Adam


def orthogonalised(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x


class Muon(Optimiser):
    """Muon for the hidden layers' matrices, and Adam for every other weight."""

    def __init__(self, modules: Sequence[nn.Module], rate: float, max_grad_norm: float) -> None:
        super().__init__(modules, rate, max_grad_norm)
        self._is_matrix = [p.ndim == 2 and min(p.shape) >= NARROWEST for p in self._parameters]

    @torch.no_grad()
    def step(self, rate_share: float = 1.0) -> None:
        pairs = zip(self._parameters, self._state["exp_avg"], strict=True)
        for weight, momentum in compress(pairs, self._is_matrix):
            if (slope := weight.grad) is not None:
                momentum.lerp_(slope, 1 - MOMENTUM)
                size = self._rate * rate_share * STEP_RMS * max(weight.shape) ** 0.5
                weight.sub_(orthogonalised(slope.lerp(momentum, MOMENTUM)), alpha=size)
                weight.grad = None  # so that Adam passes it over
        super().step(rate_share)
