"""The stack of dense layers that ends every network."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def mlp(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    """ReLU layers, with LayerNorm on the last hidden one to keep the output in a useful range."""
    layers: list[nn.Module] = []
    for fan_in, width in pairwise([inputs, *hidden]):
        layers += [nn.Linear(fan_in, width), nn.ReLU(inplace=True)]
    layers.insert(-1, nn.LayerNorm(hidden[-1]))
    return nn.Sequential(*layers, _Head(hidden[-1], outputs))


class _Head(nn.Linear):
    """Always in float32: bfloat16 cannot tell the values of two nearby actions apart."""

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.weight, -3e-3, 3e-3)
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(input.device.type):
            return functional.linear(input, self.weight, self.bias)
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())
