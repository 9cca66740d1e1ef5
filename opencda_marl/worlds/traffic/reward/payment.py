"""The weighted sum of the reward's terms, and each car's running total of each term."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.records import widened
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.rewards import RewardWeights
from opencda_marl.worlds.traffic.config.terms import GUIDANCE
from opencda_marl.worlds.traffic.reward.terms import Move, terms_of
from opencda_marl.worlds.traffic.reward.weights import Weights

FAILURES = ("collision", "stuck", "closeness")


class Payment(NamedTuple):
    reported: np.ndarray
    for_learner: np.ndarray  # outside training, the same
    terms: np.ndarray  # [cars, terms], before their weights


class Reward:
    """Only training measures the terms that results leave out. Elsewhere they are 0."""

    def __init__(self, config: IntersectionConfig, weights: Weights, *, training: bool) -> None:
        terms, names = config.terms, config.terms.names
        self._names, self._training, self._worlds = names, training, config.worlds
        self._totals = [f"reward_{name}" for name in terms.reported]
        self._totals += [f"cost_{name}" for name in terms.costs]
        self._paid = len(terms.reported)
        self._terms = list(terms_of(config).values())[: None if training else len(self._totals)]
        self._weights = weights
        fixed = weights.fixed | dict.fromkeys(terms.costs, 1.0)
        self._fixed = np.array([[fixed.get(name, 0.0) for name in names]])

        usual = RewardWeights()
        scale = abs(np.mean(terms.weights["collision"]) / np.mean(usual.collision))
        guided = [name for name in GUIDANCE if name in (*terms.guidance, *terms.unreported)]
        self._guided = np.array([names.index(name) for name in guided], np.int64)
        self._guidance = np.array(
            [scale * getattr(usual, n) * (n in terms.guidance) for n in guided]
        )
        self._is_unreported = np.array([name in terms.unreported for name in guided], float)
        failures = [names.index(name) for name in FAILURES if name in terms.reported]
        self._failures = np.array(failures, np.int64)
        self._first_waived = 1 - config.reward.first_failure_share
        self.reset()

    def reset(self) -> None:
        self._sums = np.zeros((self._worlds, 0, len(self._totals)))  # by world, slot and total

    def begin_episode(self, world: int, slots: int) -> None:
        self._sums = widened(self._sums, slots)
        self._sums[world] = 0

    def pay(self, move: Move, worlds: np.ndarray, slots: np.ndarray, progress: float) -> Payment:
        """Early in training, a part of each failure's cost may be waived.

        A learner that fears crashes before it can drive learns to stand still.
        """
        values, weights = np.zeros((len(worlds), len(self._names))), self._fixed
        for column, term in enumerate(self._terms if len(worlds) else ()):
            values[:, column] = term(move)
        if drawn := self._weights.drawn(worlds, slots):
            weights = weights.repeat(len(worlds), axis=0)
            for name in drawn.keys() & self._names:
                weights[:, self._names.index(name)] = drawn[name]
        reported = paid = _add_up(values, weights, self._paid, self._sums, worlds, slots)
        if self._training and len(self._guided):
            guidance = self._guidance + self._is_unreported * weights[:, self._guided]
            paid = paid + (guidance * values[:, self._guided]).sum(axis=1)
        if self._training and (waived := self._first_waived * (1 - progress)):
            failures = weights[:, self._failures] * values[:, self._failures]
            paid = paid - waived * failures.sum(axis=1)
        return Payment(reported, paid, values)

    def totals(self, worlds: np.ndarray | int, slots: np.ndarray | slice) -> dict[str, float]:
        """Over some cars: each term's part of their returns, and each cost."""
        return dict(zip(self._totals, self._sums[worlds, slots].sum(axis=0).tolist(), strict=True))

    def state_dict(self) -> dict[str, Any]:
        return {"sums": self._sums.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._sums = state["sums"].copy()


@kernel
def _add_up(
    values: np.ndarray,
    weights: np.ndarray,
    paid: int,
    sums: np.ndarray,
    worlds: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    """Adds each weighted value to its car's sums. Returns the total of the first `paid` ones."""
    rewards = np.zeros(len(values))
    for row in range(len(values)):
        own, total = weights[min(row, len(weights) - 1)], sums[worlds[row], slots[row]]
        for term in range(len(total)):
            amount = own[term] * values[row, term]
            total[term] += amount
            rewards[row] += amount * (term < paid)
    return rewards
