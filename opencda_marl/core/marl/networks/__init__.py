"""The networks that algorithms are assembled from, and the parts that train them."""

from opencda_marl.core.marl.networks.actors import ByRole, context_mlp
from opencda_marl.core.marl.networks.critics import TrunkValue, TwinCritic, ValueNetwork
from opencda_marl.core.marl.networks.encoders.encoder import INPUT_GAIN, ContextEncoder
from opencda_marl.core.marl.networks.feedforward import mlp

__all__ = [
    "INPUT_GAIN",
    "ByRole",
    "ContextEncoder",
    "TrunkValue",
    "TwinCritic",
    "ValueNetwork",
    "context_mlp",
    "mlp",
]
