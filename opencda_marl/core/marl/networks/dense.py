"""A small `mlp` run and differentiated in NumPy, on the memory of its torch parameters.

With a few dozen rows, torch spends nearly all its time dispatching and recording operations.
"""

import numpy as np
from torch import nn


class DenseNetwork:
    def __init__(self, layers: nn.Module) -> None:
        (norm,) = (layer for layer in layers.children() if isinstance(layer, nn.LayerNorm))
        self._epsilon = norm.eps
        weights = [parameter.detach().numpy() for parameter in layers.parameters()]
        self._hidden = list(zip(weights[:-4:2], weights[1:-4:2], strict=True))
        self._gain, self._shift, self._head, self._head_bias = weights[-4:]
        self._averager = np.full((len(self._gain), 1), 1 / len(self._gain), np.float32)

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Keeps what `backward` needs."""
        self._inputs: list[np.ndarray] = []
        for weight, bias in self._hidden:
            self._inputs.append(np.maximum(values, 0) if self._inputs else values)
            values = self._inputs[-1] @ weight.T + bias
        centred = values - values @ self._averager
        self._spread = np.sqrt((centred * centred) @ self._averager + self._epsilon)
        self._normalised = centred / self._spread
        self._features = np.maximum(self._normalised * self._gain + self._shift, 0)
        return self._features @ self._head.T + self._head_bias

    def backward(self, slope: np.ndarray) -> np.ndarray:
        """From a loss's slope in the outputs, its gradient in all parameters, end to end."""
        total = np.ones(len(slope), np.float32).dot  # over rows; several times faster than `sum`
        backwards = [total(slope), slope.T @ self._features]
        slope = np.dot(slope, self._head) * (self._features > 0)
        backwards += [total(slope), total(slope * self._normalised)]
        slope = slope * self._gain
        along = self._normalised * ((slope * self._normalised) @ self._averager)
        slope = (slope - slope @ self._averager - along) / self._spread
        for (weight, _), inputs in zip(self._hidden[::-1], self._inputs[::-1], strict=True):
            backwards += [total(slope), slope.T @ inputs]
            if inputs is not self._inputs[0]:
                slope = (slope @ weight) * (inputs > 0)
        return np.concatenate(backwards[::-1], axis=None)
