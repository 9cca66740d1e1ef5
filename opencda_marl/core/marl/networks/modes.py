"""Training and evaluation mode, which matter to a user's layers such as dropout and batch norm."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

_SAME_IN_BOTH_MODES = (
    *(nn.Linear, nn.ReLU, nn.LayerNorm, nn.LSTMCell),
    *(nn.Sequential, nn.ModuleList, nn.ParameterDict),
)


def depends_on_mode(network: nn.Module) -> bool:
    """Any layer that the built-in networks do not use is assumed to depend on the mode."""
    return not all(
        type(layer) in _SAME_IN_BOTH_MODES
        or (isinstance(layer, nn.RNNBase) and not layer.dropout)
        or type(layer).__module__.startswith("opencda_marl.")
        for layer in network.modules()
    )


@contextmanager
def in_mode(network: nn.Module, *, training: bool) -> Iterator[None]:
    before = network.training
    network.train(training)
    try:
        yield
    finally:
        network.train(before)
