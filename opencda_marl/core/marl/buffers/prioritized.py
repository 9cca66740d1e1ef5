"""Proportional prioritised replay (Schaul et al., 2016)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.buffers.ring import ReplayBuffer, Sample
from opencda_marl.core.marl.buffers.sum_tree import SumTree


class PrioritizedReplayBuffer(ReplayBuffer):
    """Draws rows in proportion to `(|TD error| + epsilon) ** alpha`.

    Importance weights undo that bias as `beta` rises to 1, by `beta_increment` for each sample.
    """

    def __init__(
        self,
        capacity: int,
        rng: np.random.Generator,
        alpha: float = 0.6,
        beta: float = 0.4,
        beta_increment: float = 1e-4,
        epsilon: float = 1e-3,
        by_reward: bool = False,
    ) -> None:
        super().__init__(capacity, rng)
        self.alpha = alpha
        self.beta = beta
        self.beta_increment = beta_increment
        self.epsilon = epsilon
        self.by_reward = by_reward
        self.tree = SumTree(capacity)
        self._highest_priority = 1.0

    def add(self, transitions: Transitions) -> np.ndarray:
        """New rows get the highest priority so far, so that they are soon seen.

        Where rows come faster than they can be replayed, that would make all of them equal. With
        `by_reward`, the size of a row's reward stands in for its error until it is first drawn.
        """
        slots = super().add(transitions)
        if self.by_reward and len(slots):
            self.update_priorities(slots, transitions.reward[-len(slots) :])
            return slots
        self.tree.set(slots, np.full(len(slots), self._highest_priority))
        return slots

    def trim(self, rows: int) -> None:
        dropped = self._slots_by_age(np.arange(rows, self._size))
        self.tree.set(dropped, np.zeros(len(dropped)))
        super().trim(rows)

    def sample(self, rows: int) -> Sample:
        self._require_rows()
        strata = (np.arange(rows) + self._rng.random(rows)) / rows
        slots = self.tree.find(strata * self.tree.total)
        priorities = self.tree.leaves[slots]
        weights = (priorities.min() / priorities) ** self.beta
        self.beta = min(1.0, self.beta + self.beta_increment)
        return Sample(self._rows(slots), slots, weights.astype(np.float32))

    def update_priorities(self, slots: np.ndarray, errors: np.ndarray) -> None:
        priorities = (np.abs(errors, dtype=np.float64) + self.epsilon) ** self.alpha
        if not np.isfinite(priorities).all():
            raise ValueError("a TD error is NaN or infinite")
        self.tree.set(slots, priorities)
        self._highest_priority = max(self._highest_priority, float(priorities.max()))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "priorities": self.tree.leaves.copy(),
            "highest_priority": self._highest_priority,
            "beta": self.beta,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.tree.set(np.arange(self.capacity), state["priorities"])
        self._highest_priority, self.beta = state["highest_priority"], state["beta"]
