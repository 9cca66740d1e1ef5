"""Fresh experience that is used once, and its advantages."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import njit

from opencda_marl.contracts.transitions import Transitions


class RolloutBuffer:
    """Rows in the order they happened, of any number of agents."""

    def __init__(self) -> None:
        self._parts: list[Transitions] = []
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, transitions: Transitions) -> None:
        if transitions.rows:
            self._parts.append(transitions)
            self._size += transitions.rows

    def contents(self) -> Transitions:
        if not self._size:
            raise ValueError("the rollout buffer is empty")
        return Transitions(*map(np.concatenate, zip(*self._parts, strict=True)))

    def drain(self) -> Transitions:
        """Every row; the buffer is then empty."""
        rows, self._parts, self._size = self.contents(), [], 0
        return rows

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.contents()._asdict() if self._size else None}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._parts, self._size = [], 0
        if state["rows"] is not None:
            self.add(Transitions(**state["rows"]))


def advantages(
    rows: Transitions, values: np.ndarray, next_values: np.ndarray, gae_lambda: float
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al., 2016) along each agent's life.

    `discount` says whether a row may bootstrap, and `last` where its trace ends. A life that
    outlasts the rollout bootstraps from its final row's next value.
    """
    errors = rows.reward + rows.discount * next_values - values
    carried = np.where(rows.last, 0.0, gae_lambda * rows.discount)
    by_life = np.argsort(rows.agent_id, kind="stable")
    return _accumulate(
        errors.astype(np.float64), carried.astype(np.float64), rows.agent_id, by_life
    )


@njit(cache=True)
def _accumulate(
    errors: np.ndarray, carried: np.ndarray, agent_ids: np.ndarray, by_life: np.ndarray
) -> np.ndarray:
    for place in range(len(by_life) - 2, -1, -1):
        row, following = by_life[place], by_life[place + 1]
        if agent_ids[row] == agent_ids[following]:
            errors[row] += carried[row] * errors[following]
    return errors
