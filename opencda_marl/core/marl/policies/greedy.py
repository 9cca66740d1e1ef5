"""Acting on Q-values, for DQN and Q-learning."""

import numpy as np
from torch import Tensor, nn

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.actors import masked
from opencda_marl.core.marl.policies.action_maps import Levels
from opencda_marl.core.marl.policies.base import PolicyModule


class GreedyPolicy(PolicyModule):
    def __init__(self, q_network: nn.Sequential, levels: Levels, layout: ObservationLayout) -> None:
        super().__init__(levels)
        self.q_network, self._layout = q_network, layout

    def choose(self, observations: Tensor) -> Tensor:
        values = masked(self.q_network(observations), observations, self._layout)
        return values.argmax(dim=1, keepdim=True)


def random_levels(
    levels: int, rows: int, allowed: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """[rows, 1]: uniformly random choices, among those that a mask allows."""
    if allowed is None:
        return rng.integers(levels, size=(rows, 1))
    return np.where(allowed, rng.random(allowed.shape), -1).argmax(axis=1, keepdims=True)


def epsilon_greedy(
    best: np.ndarray,
    levels: int,
    allowed: np.ndarray | None,
    epsilon: float,
    rng: np.random.Generator,
) -> np.ndarray:
    at_random = random_levels(levels, len(best), allowed, rng)
    return np.where(rng.random(best.shape) < epsilon, at_random, best)
