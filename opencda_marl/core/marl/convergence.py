"""Whether training has settled on a policy that works."""

from collections import deque
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from opencda_marl.config.schema import ConvergenceConfig

FAILURE_TOLERANCE = 1.1


class ConvergenceDetector:
    """A run has converged when its returns are steady, it succeeds, and failures are not rising."""

    def __init__(self, settings: ConvergenceConfig) -> None:
        self.settings = settings
        self.converged_at: int | None = None  # the first episode that passed
        self._episodes = 0
        self._first_returns: list[float] = []
        self._window: deque[Sequence[Any]] = deque(maxlen=settings.window)

    def add(self, mean_return: float, success: float | None, failure: float | None) -> None:
        """`success` and `failure` are rates, or None in a world that does not define them."""
        self._episodes += 1
        self._window.append((mean_return, success, failure))
        if len(self._first_returns) < self.settings.window:
            self._first_returns.append(mean_return)
        if self.converged_at is None and self._passes():
            self.converged_at = self._episodes

    def _passes(self) -> bool:
        settings = self.settings
        if self._episodes < max(settings.min_episodes, settings.window):
            return False
        returns, successes, failures = zip(*self._window, strict=True)
        if not _steady(returns, settings.reward_cv):
            return False
        if None not in failures:
            half = len(failures) // 2
            if fmean(failures[half:]) > FAILURE_TOLERANCE * fmean(failures[:half]):
                return False
        if None in successes:
            return min(returns) > fmean(self._first_returns)
        good = fmean(successes) >= settings.min_success_rate
        return good and _steady(successes, settings.success_cv)

    def state_dict(self) -> dict[str, Any]:
        return {
            "converged_at": self.converged_at,
            "episodes": self._episodes,
            "first_returns": list(self._first_returns),
            "window": list(self._window),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.converged_at, self._episodes = state["converged_at"], state["episodes"]
        self._first_returns = list(state["first_returns"])
        self._window = deque(state["window"], maxlen=self.settings.window)


def _steady(values: Sequence[float], limit: float) -> bool:
    """Whether std / abs(mean) is under the limit, written so that a mean of 0 is safe."""
    return bool(np.std(values) < limit * abs(fmean(values)))
