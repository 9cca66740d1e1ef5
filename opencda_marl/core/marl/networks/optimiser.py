"""Adam with gradient clipping and a rate that the caller schedules."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Optimiser:
    """The functional form of `torch.optim.Adam(fused=True)`, saved in that class's layout.

    The class itself costs several times the arithmetic for a small network, and seconds to import.
    """

    def __init__(self, modules: Sequence[nn.Module], rate: float, max_grad_norm: float) -> None:
        self._parameters: list[Tensor] = [p for module in modules for p in module.parameters()]
        self._device = self._parameters[0].device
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
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        norm = self._norm(gradients)
        if (share := self._max_grad_norm / (norm + 1e-6)) < 1:
            factor = torch.tensor(share)  # or each product would convert the number anew
            for gradient in gradients:
                gradient.mul_(factor)
        return norm

    def take(self, gradient: np.ndarray) -> float:
        """Like `backward`, for a caller that always brings its own gradient, end to end."""
        norm = float(np.linalg.norm(gradient))
        np.multiply(gradient, min(1.0, self._max_grad_norm / (norm + 1e-6)), out=self._gradients)
        return norm

    def step(self, rate_share: float = 1.0) -> None:
        """A parameter that played no part in the loss is left alone."""
        weights, slopes, means, squares, steps = self._columns()
        with torch.no_grad():
            adam(
                *(weights, slopes, means, squares, [], steps),
                fused=True,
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

    def _columns(self) -> list[Any]:
        """The weights that have a gradient, those gradients, and Adam's state for them."""
        gradients = [parameter.grad for parameter in self._parameters]
        used = [gradient is not None for gradient in gradients]
        columns: list[Any] = [self._parameters, gradients, *self._state.values()]
        return columns if all(used) else [list(compress(column, used)) for column in columns]

    def _norm(self, gradients: list[Tensor]) -> float:
        if self._device.type == "cpu" and gradients:
            # The same sum as below, which on a CPU spends half its time sorting tensors.
            norms = torch.stack([torch.linalg.vector_norm(gradient) for gradient in gradients])
            return torch.linalg.vector_norm(norms).item()
        return nn.utils.get_total_norm(gradients).item()

    @cached_property
    def _gradients(self) -> np.ndarray:
        """The memory of every parameter's gradient."""
        joined = torch.zeros(sum(parameter.numel() for parameter in self._parameters))
        for parameter, view in zip(self._parameters, self._views(joined), strict=True):
            parameter.grad = view
        return joined.numpy()

    def _views(self, joined: Tensor) -> list[Tensor]:
        parts = joined.split([parameter.numel() for parameter in self._parameters])
        return [part.view_as(like) for part, like in zip(parts, self._parameters, strict=True)]


class FlatOptimiser(Optimiser):
    """For small networks on a CPU whose every weight has a gradient at every step.

    It moves the weights into one vector, as Adam's cost there is for each tensor, not each number.
    """

    def __init__(self, modules: Sequence[nn.Module], rate: float, max_grad_norm: float) -> None:
        super().__init__(modules, rate, max_grad_norm)
        weights = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(weights, self._parameters)
        means, squares, step = torch.zeros_like(weights), torch.zeros_like(weights), torch.zeros(())
        self._state = {
            "exp_avg": self._views(means),
            "exp_avg_sq": self._views(squares),
            "step": [step] * len(self._parameters),
        }
        self._flat = [[weights], [torch.from_numpy(self._gradients)], [means], [squares], [step]]

    def backward(self, loss: Tensor) -> float:
        self._gradients.fill(0)
        loss.backward(inputs=self._parameters)
        return self.take(self._gradients)

    def _columns(self) -> list[Any]:
        return self._flat
