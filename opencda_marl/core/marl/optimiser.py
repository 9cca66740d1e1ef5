"""Adam with gradient clipping and a rate that the caller schedules."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn


class Optimiser:
    def __init__(self, modules: Sequence[nn.Module], rate: float, max_grad_norm: float) -> None:
        self._parameters = [parameter for module in modules for parameter in module.parameters()]
        self._adam = torch.optim.Adam(self._parameters, rate, fused=True)
        self._rate = rate
        self._max_grad_norm = max_grad_norm

    def backward(self, loss: Tensor) -> float:
        """Compute and clip these modules' gradients alone; return the norm before clipping."""
        self._adam.zero_grad()
        loss.backward(inputs=self._parameters)
        return nn.utils.clip_grad_norm_(self._parameters, self._max_grad_norm, foreach=True).item()

    def step(self, rate_share: float = 1.0) -> None:
        self._adam.param_groups[0]["lr"] = self._rate * rate_share
        self._adam.step()

    def state_dict(self) -> dict[str, Any]:
        return self._adam.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._adam.load_state_dict(dict(state))
