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


def epsilon_greedy(
    best: np.ndarray,
    levels: Levels,
    allowed: np.ndarray | None,
    epsilon: float,
    rng: np.random.Generator,
) -> np.ndarray:
    at_random = levels.choices.sample(len(best), rng, allowed)
    return np.where(rng.random(best.shape) < epsilon, at_random, best)
