"""The base of the learners that act through a `PolicyModule`."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.algorithms.batched import BatchedAlgorithm
from opencda_marl.core.marl.policies.base import PolicyModule


class PolicyAlgorithm(BatchedAlgorithm):
    """Its `policy` is what is validated, tested and exported.

    The transitions that it remembers hold the policy's choices in place of the actions.
    """

    policy: PolicyModule

    @abstractmethod
    def explore_batch(self, observations: np.ndarray) -> Decision:
        """Act with exploration. Build the return value with `decision_of`."""

    def decision_of(
        self, observations: np.ndarray, choices: Tensor | np.ndarray, scores: Tensor | None = None
    ) -> Decision:
        chosen = torch.as_tensor(choices, device="cpu")
        actions = self.policy.action_map(torch.from_numpy(observations), chosen)
        kept = None if scores is None else scores.cpu().numpy()
        return Decision(observations, actions.numpy(), chosen.numpy(), kept)

    @torch.inference_mode()
    def act(self, observations: np.ndarray, *, explore: bool) -> np.ndarray:
        if explore:
            return self.explore_batch(observations).actions
        return self.policy(self.tensor(observations)).cpu().numpy()

    def make_decision(self, observations: np.ndarray) -> Decision:
        if type(self).act is not PolicyAlgorithm.act:  # a subclass's own actions are the ones taken
            return super().make_decision(observations)
        with torch.inference_mode():
            return self.explore_batch(observations)

    def observe(self, transitions: Transitions, decision: Decision | None = None) -> None:
        choices = None if decision is None else decision.choices
        if choices is None:
            choices = self.nearest_choices(transitions.observation, transitions.action)
        super().observe(transitions._replace(action=choices), decision)

    def nearest_choices(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """For actions that the policy did not choose."""
        given = torch.from_numpy(observations), torch.from_numpy(actions)
        return self.policy.action_map.nearest_choices(*given).numpy()

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)
