"""A one-layer LSTM that skips padding, and the product with its first state, which is zero.

Most neighbour rows are padding, so this costs a fraction of `nn.LSTM` and gives the same results.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from opencda_marl.core.marl.networks.encoders.lstm_gates import LSTMGates


def last_states(cell: nn.LSTMCell, neighbours: Tensor, counts: Tensor, fused: bool) -> Tensor:
    """[agents, hidden size]: the output after each agent's last real neighbour."""
    # Longest first, so that the agents that are still reading at each step are a leading slice.
    counts, order = counts.sort(descending=True, stable=True)
    places = torch.arange(neighbours.shape[1], device=counts.device)
    readers, neighbours = (counts[:, None] > places).sum(0).tolist(), neighbours[order]
    bias = cell.bias_ih + cell.bias_hh
    hidden = memory = neighbours.new_zeros(len(neighbours), cell.hidden_size)
    finished = []
    for place, rows in enumerate(filter(None, readers)):
        hidden, done = hidden.split([rows, len(hidden) - rows])
        finished.append(done)
        if type(cell) is not nn.LSTMCell:  # a subclass may have a step of its own
            hidden, memory = cell(neighbours[:rows, place], (hidden, memory[:rows]))
            continue
        gates = functional.linear(neighbours[:rows, place], cell.weight_ih, bias)
        if place:
            gates = torch.addmm(gates, hidden, cell.weight_hh.T)
        if fused and gates.device.type == "cpu" and gates.dtype == torch.float32:
            hidden, memory = LSTMGates.apply(gates, memory[:rows])
            continue
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=1)
        written = input_gate.sigmoid() * _tanh(candidate)
        memory = written.addcmul(forget_gate.sigmoid(), memory[:rows]) if place else written
        hidden = output_gate.sigmoid() * _tanh(memory)
    return torch.cat([hidden, *reversed(finished)]).index_select(0, order.argsort())


def _tanh(values: Tensor) -> Tensor:
    """Through the sigmoid, which torch computes several times faster on AMD processors."""
    return 2 * torch.sigmoid(2 * values) - 1 if values.dtype == torch.float32 else values.tanh()
