"""What an LSTM does after its matrix products, as one kernel, for `fused_lstm` on a CPU.

In torch that takes a dozen passes over memory, and the kernel makes a whole update about a tenth
faster. numba cannot vectorise tanh, so a rational function within 1e-4 of it is used.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from opencda_marl.support.kernels import kernel

ONE, HALF, SATURATED = np.float32(1), np.float32(0.5), np.float32(4.97)
# Lambert's continued fraction for tanh(x) / x, cut after seven terms, as polynomials in x².
ABOVE = tuple(map(np.float32, (135135, 17325, 378, 1)))
BELOW = tuple(map(np.float32, (135135, 62370, 3150, 28)))


class LSTMGates(torch.autograd.Function):
    """From the gates' inputs [N, 4H], which it overwrites, and the memory: output and memory."""

    @staticmethod
    def forward(ctx: Any, gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        before = memory.detach().contiguous()
        hidden, after = torch.empty_like(before), torch.empty_like(before)
        opened = gates.detach().numpy().reshape(len(gates), 4, -1)
        _forward(opened, before.numpy(), hidden.numpy(), after.numpy())
        ctx.opened = opened
        ctx.save_for_backward(before, after)
        return hidden, after

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, Tensor]:
        before, after = (tensor.detach().numpy() for tensor in ctx.saved_tensors)
        in_hidden, in_memory = (slope.contiguous().numpy() for slope in slopes)
        gates, memory = torch.empty(ctx.opened.shape), torch.empty(before.shape)
        _backward(ctx.opened, before, after, in_hidden, in_memory, gates.numpy(), memory.numpy())
        return gates.flatten(1), memory


@kernel(inline="always")
def _tanh(value: np.float32) -> np.float32:
    x = SATURATED if value > SATURATED else -SATURATED if value < -SATURATED else value
    s = x * x
    above = ABOVE[0] + s * (ABOVE[1] + s * (ABOVE[2] + s * ABOVE[3]))
    return x * above / (BELOW[0] + s * (BELOW[1] + s * (BELOW[2] + s * BELOW[3])))


@kernel(parallel=True, error_model="numpy")
def _forward(gates: np.ndarray, before: np.ndarray, hidden: np.ndarray, after: np.ndarray) -> None:
    width = gates.shape[2]
    for row in prange(len(gates)):
        for gate in range(4):  # input, forget, candidate, output
            values = gates[row, gate]
            scale, shift = (ONE, ONE - ONE) if gate == 2 else (HALF, HALF)
            for unit in range(width):
                values[unit] = shift + scale * _tanh(scale * values[unit])
        write, keep, candidate, read = gates[row, 0], gates[row, 1], gates[row, 2], gates[row, 3]
        old, new, output = before[row], after[row], hidden[row]
        for unit in range(width):
            new[unit] = keep[unit] * old[unit] + write[unit] * candidate[unit]
        for unit in range(width):
            output[unit] = read[unit] * _tanh(new[unit])


@kernel(parallel=True, error_model="numpy")
def _backward(
    gates: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    in_hidden: np.ndarray,
    in_memory: np.ndarray,
    of_gates: np.ndarray,
    of_memory: np.ndarray,
) -> None:
    """Each loop writes one or two rows, or the compiler would not vectorise it."""
    width = gates.shape[2]
    for row in prange(len(gates)):
        write, keep, candidate, read = gates[row, 0], gates[row, 1], gates[row, 2], gates[row, 3]
        old, new, outer, carried = before[row], after[row], in_hidden[row], in_memory[row]
        slope, of_read = of_memory[row], of_gates[row, 3]
        for unit in range(width):
            squashed, through = _tanh(new[unit]), outer[unit] * read[unit]
            slope[unit] = carried[unit] + through * (ONE - squashed * squashed)
            of_read[unit] = through * squashed * (ONE - read[unit])
        of_write, of_keep, of_candidate = of_gates[row, 0], of_gates[row, 1], of_gates[row, 2]
        for unit in range(width):
            written = slope[unit] * write[unit]
            of_write[unit] = written * candidate[unit] * (ONE - write[unit])
            of_candidate[unit] = written * (ONE - candidate[unit] * candidate[unit])
        for unit in range(width):
            slope[unit] *= keep[unit]
            of_keep[unit] = slope[unit] * old[unit] * (ONE - keep[unit])
