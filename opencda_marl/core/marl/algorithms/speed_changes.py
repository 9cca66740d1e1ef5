"""Actions as changes of speed, for a world whose action is a target for the agent's own speed."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout


class SpeedChanges:
    """Holding the speed is then one action, not a function that the network has to learn.

    `changes` are in the world's units: a set of choices, or the two ends of a range.
    """

    def __init__(
        self, changes: Sequence[float], layout: ObservationLayout, spec: WorldSpec
    ) -> None:
        assert layout.controlled is not None
        self._changes, self._column = np.array(changes), layout.controlled
        self._action, (self._scale,) = (
            spec.action,
            spec.features[str(spec.controlled_feature)].columns,
        )

    @classmethod
    def if_set(cls, settings: Any, layout: ObservationLayout, spec: WorldSpec) -> Self | None:
        """None too for a caller's own world, which has no speed to change."""
        changes = getattr(settings, "speed_changes_mps", None)
        return cls(changes, layout, spec) if changes and layout.controlled is not None else None

    def of_choices(self, observations: np.ndarray, choices: np.ndarray) -> np.ndarray:
        """Target speeds, in the learner's units."""
        return self._action.to_learner(self._speed(observations) + self._changes[choices])

    def mean(self, observations: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """The mean target. Cars that each took the likeliest choice could all wait for ever."""
        targets = self.of_choices(observations, np.arange(len(self._changes)))
        return np.einsum("rc,rc->r", chances, targets).clip(-1, 1)[:, None]

    def choices_that_give(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """A mask. A caller's own action counts as the nearest on offer."""
        misses = np.abs(self.of_choices(observations, np.arange(len(self._changes))) - actions)
        return misses == misses.min(axis=1, keepdims=True)

    def of_shares(self, observations: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Target speeds, for places from -1 to 1 in the range."""
        changes = np.interp(shares, (-1, 1), self._changes)
        return self._action.to_learner(self._speed(observations) + changes)

    def shares_that_give(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        changes = self._action.to_world(actions) - self._speed(observations)
        return np.interp(changes, self._changes, (-1, 1)).astype(np.float32)

    def _speed(self, observations: np.ndarray) -> np.ndarray:
        share = (observations[:, self._column, None].astype(np.float64) + 1) / 2
        return self._scale.low + share * (self._scale.high - self._scale.low)
