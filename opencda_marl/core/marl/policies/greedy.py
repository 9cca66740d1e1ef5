"""Acting on Q-values, for DQN and Q-learning."""

import numpy as np
from torch import Tensor, nn

from opencda_marl.config import Config
from opencda_marl.config.algorithms import GreedyConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.actors import masked
from opencda_marl.core.marl.policies.action_maps import Levels, Menu, SpeedSteps
from opencda_marl.core.marl.policies.base import PolicyModule


class GreedyPolicy(PolicyModule):
    def __init__(self, q_network: nn.Sequential, menu: Menu, layout: ObservationLayout) -> None:
        super().__init__(menu)
        self.q_network, self._layout = q_network, layout

    def choose(self, observations: Tensor) -> Tensor:
        values = masked(self.q_network(observations), observations, self._layout)
        return values.argmax(dim=1, keepdim=True)


def menu_for(
    layout: ObservationLayout, spec: WorldSpec, settings: GreedyConfig, config: Config
) -> Menu:
    if settings.speed_changes_mps and layout.controlled is not None:
        return SpeedSteps(settings.speed_changes_mps, layout.controlled, spec)
    return Levels(spec.action, settings.speed_actions_mps, config)


def epsilon_greedy(
    best: np.ndarray,
    menu: Menu,
    allowed: np.ndarray | None,
    epsilon: float,
    rng: np.random.Generator,
) -> np.ndarray:
    at_random = menu.choices.sample(len(best), rng, allowed)
    return np.where(rng.random(best.shape) < epsilon, at_random, best)
