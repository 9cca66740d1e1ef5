"""Trained policies that play on without learning, from our checkpoints or from foreign ones."""

from opencda_marl.core.marl.frozen.foreign_mappo import MAPPOPolicy
from opencda_marl.core.marl.frozen.opponents import (
    load_frozen_battalion_policy,
    load_frozen_brigade_policy,
)

__all__ = ["MAPPOPolicy", "load_frozen_battalion_policy", "load_frozen_brigade_policy"]
