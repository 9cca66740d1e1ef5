"""Adam with gradient clipping and a rate that the caller schedules."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Optimiser:
    """Calls the kernel behind `torch.optim.Adam(fused=True)`, and saves in that class's layout.

    The class itself costs ten times the kernel for a small network, and seconds to import.
    """

    def __init__(self, modules: Sequence[nn.Module], rate: float, max_grad_norm: float) -> None:
        self._parameters: list[Tensor] = [p for module in modules for p in module.parameters()]
        self._steps = torch.zeros(len(self._parameters), device=self._parameters[0].device)
        self._state = {
            "exp_avg": [torch.zeros_like(parameter) for parameter in self._parameters],
            "exp_avg_sq": [torch.zeros_like(parameter) for parameter in self._parameters],
            "step": list(self._steps),
        }
        self._rate = rate
        self._max_grad_norm = max_grad_norm

    def backward(self, loss: Tensor) -> float:
        """Compute and clip these modules' gradients alone; return the norm before clipping."""
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward(inputs=self._parameters)
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        # `clip_grad_norm_` spends most of its time sorting tensors by device and type.
        norm = torch.stack(torch._foreach_norm(gradients)).norm().item() if gradients else 0.0
        if (share := self._max_grad_norm / (norm + 1e-6)) < 1:
            torch._foreach_mul_(gradients, share)
        return norm

    def take(self, gradient: np.ndarray) -> float:
        """Like `backward`, for a caller that always brings its own gradient, end to end."""
        norm = float(np.linalg.norm(gradient))
        np.multiply(gradient, min(1.0, self._max_grad_norm / (norm + 1e-6)), out=self._gradients)
        return norm

    @torch.no_grad()
    def step(self, rate_share: float = 1.0) -> None:
        """A parameter that played no part in the loss is left alone."""
        gradients = [parameter.grad for parameter in self._parameters]
        used = [gradient is not None for gradient in gradients]
        self._steps += 1 if all(used) else self._steps.new_tensor(used)
        columns: list[Any] = [self._parameters, gradients, *self._state.values()]
        weights, slopes, means, squares, steps = (list(compress(c, used)) for c in columns)
        torch._fused_adam_(
            *(weights, slopes, means, squares, [], steps),
            lr=self._rate * rate_share,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )

    def state_dict(self) -> dict[str, Any]:
        state = {
            index: {name: column[index].clone() for name, column in self._state.items()}
            for index in range(len(self._parameters))
        }
        return {"state": state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, column in self._state.items():
            for index, tensor in enumerate(column):
                saved = state["state"].get(index)
                tensor.zero_() if saved is None else tensor.copy_(saved[name])

    @cached_property
    def _gradients(self) -> np.ndarray:
        """The memory of every parameter's gradient."""
        sizes = [parameter.numel() for parameter in self._parameters]
        joined = torch.zeros(sum(sizes))
        for parameter, part in zip(self._parameters, joined.split(sizes), strict=True):
            parameter.grad = part.view_as(parameter)
        return joined.numpy()
