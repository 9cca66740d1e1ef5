"""What every built-in neural policy is."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from opencda_marl.core.marl.policies.action_maps import ActionMap


class PolicyModule(nn.Module, ABC):
    """Maps scaled observations to actions in the learner's units, without exploration.

    It first makes a *choice*, such as the index of a speed level, and the `action_map` turns
    it into an action. Learners explore among choices and learn from choices.
    """

    def __init__(self, action_map: ActionMap) -> None:
        super().__init__()
        self.action_map = action_map

    @abstractmethod
    def choose(self, observations: Tensor) -> Tensor:
        """The best choice for each row."""

    def forward(self, observations: Tensor) -> Tensor:
        return self.action_map(observations, self.choose(observations))
