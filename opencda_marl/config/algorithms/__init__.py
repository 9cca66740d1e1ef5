"""The `MARL.<algorithm>` sections. They live apart from the algorithms so as not to load torch."""

from opencda_marl.config.algorithms.base import (
    AlgorithmConfig,
    ContextConfig,
    NetworkConfig,
    PerAgentConfig,
)
from opencda_marl.config.algorithms.greedy import DQNConfig, GreedyConfig, QLearningConfig
from opencda_marl.config.algorithms.mappo import MAPPOConfig
from opencda_marl.config.algorithms.off_policy import (
    ActorCriticConfig,
    ReplayConfig,
    SACConfig,
    TD3Config,
)

__all__ = [
    "SECTIONS",
    "ActorCriticConfig",
    "AlgorithmConfig",
    "ContextConfig",
    "DQNConfig",
    "GreedyConfig",
    "MAPPOConfig",
    "NetworkConfig",
    "PerAgentConfig",
    "QLearningConfig",
    "ReplayConfig",
    "SACConfig",
    "TD3Config",
]

SECTIONS: dict[str, type[AlgorithmConfig]] = {
    "td3": TD3Config,
    "sac": SACConfig,
    "dqn": DQNConfig,
    "q_learning": QLearningConfig,
    "mappo": MAPPOConfig,
}
