"""Adam with gradient clipping and a rate that the caller schedules."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor, nn


class Optimiser:
    """The kernel of `torch.optim.Adam(fused=True)`, with its state saved in that class's layout.

    For a small network the class itself costs several times the arithmetic, and it takes seconds
    to import.
    """

    def __init__(self, modules: Sequence[nn.Module], rate: float, max_grad_norm: float) -> None:
        self._parameters: list[Tensor] = [p for module in modules for p in module.parameters()]
        self._state = {
            "exp_avg": [torch.zeros_like(parameter) for parameter in self._parameters],
            "exp_avg_sq": [torch.zeros_like(parameter) for parameter in self._parameters],
            "step": [parameter.new_zeros(()) for parameter in self._parameters],
        }
        self._rate = rate
        self._max_grad_norm = max_grad_norm

    def backward(self, loss: Tensor) -> float:
        """Compute and clip these modules' gradients alone; return the norm before clipping."""
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward(inputs=self._parameters)
        if not (gradients := [p.grad for p in self._parameters if p.grad is not None]):
            return 0.0
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients))).item()
        if (share := self._max_grad_norm / (norm + 1e-6)) < 1:
            torch._foreach_mul_(gradients, gradients[0].new_tensor(share))
        return norm

    @torch.no_grad()
    def step(self, rate_share: float = 1.0) -> None:
        """A parameter that played no part in the loss is left alone."""
        columns: list[Any] = [self._parameters, [p.grad for p in self._parameters]]
        if not any(used := [gradient is not None for gradient in columns[1]]):
            return
        weights, gradients, means, squares, steps = (
            list(compress(column, used)) for column in (*columns, *self._state.values())
        )
        torch._foreach_add_(steps, 1)
        torch._fused_adam_(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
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
