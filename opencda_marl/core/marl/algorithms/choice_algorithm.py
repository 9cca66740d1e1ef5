"""The base of the built-in learners, which learn from choices and not from actions."""

from abc import abstractmethod

import numpy as np
import torch

from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.algorithms.batched import BatchedAlgorithm
from opencda_marl.core.marl.policies.action_maps import ActionMap


class ChoiceAlgorithm(BatchedAlgorithm):
    """It makes a choice, such as the index of a speed level, and maps that to the action.

    The transitions that it remembers hold the choices in place of the actions.
    """

    action_map: ActionMap

    @abstractmethod
    def best_actions(self, observations: np.ndarray) -> np.ndarray:
        """Act without exploration."""

    @abstractmethod
    def explore_batch(self, observations: np.ndarray) -> Decision:
        """Act with exploration."""

    def act(self, observations: np.ndarray, *, explore: bool) -> np.ndarray:
        if explore:
            return self.explore_batch(observations).actions
        return self.best_actions(observations)

    def make_decision(self, observations: np.ndarray) -> Decision:
        if type(self).act is not ChoiceAlgorithm.act:  # a subclass's own actions are the ones taken
            return super().make_decision(observations)
        return self.explore_batch(observations)

    def observe(self, transitions: Transitions, decision: Decision | None = None) -> None:
        choices = None if decision is None else decision.choices
        if choices is None:
            choices = self.nearest_choices(transitions.observation, transitions.action)
        super().observe(transitions._replace(action=choices), decision)

    def nearest_choices(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """For actions that this learner did not choose."""
        given = torch.from_numpy(observations), torch.from_numpy(actions)
        return self.action_map.nearest_choices(*given).numpy()
