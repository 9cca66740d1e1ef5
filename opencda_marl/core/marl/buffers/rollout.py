"""Fresh experience that is used once, and its advantages."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.transitions import Transitions
from opencda_marl.support.kernels import kernel
from opencda_marl.support.ranges import joined_ranges

ROUTINE_SIZE = 0.1  # of the mean advantage, added to each row's


class RolloutBuffer:
    """Rows in the order they happened, of any number of agents."""

    def __init__(self) -> None:
        self._columns: Transitions | None = None  # reused, since allocating memory is slow
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, transitions: Transitions) -> None:
        start, stop = self._size, self._size + transitions.rows
        if start == stop:
            return
        if self._columns is None or stop > self._columns.rows:
            earlier = self._filled() if start else transitions.take(slice(0))
            self._columns = Transitions(
                *(np.empty((2 * stop, *new.shape[1:]), new.dtype) for new in transitions)
            )
            for column, kept in zip(self._columns, earlier, strict=True):
                column[:start] = kept
        for column, new in zip(self._columns, transitions, strict=True):
            column[start:stop] = new
        self._size = stop

    def contents(self) -> Transitions:
        return Transitions(*map(np.copy, self._filled()))

    def drain(self, *, copy: bool = True) -> Transitions:
        """Every row; the buffer is then empty. Without `copy`, the next `add` overwrites them."""
        rows, self._size = self.contents() if copy else self._filled(), 0
        return rows

    def _filled(self) -> Transitions:
        if self._columns is None or not self._size:
            raise ValueError("the rollout buffer is empty")
        return self._columns.take(slice(self._size))

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.contents()._asdict() if self._size else None}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._size = 0
        if state["rows"] is not None:
            self.add(Transitions(**state["rows"]))


def successors(rows: Transitions) -> np.ndarray:
    """For each row, the next row of the same life; -1 where the rollout holds none."""
    by_life = np.argsort(rows.agent_id, kind="stable")
    earlier, later = by_life[:-1], by_life[1:]
    goes_on = (rows.agent_id[earlier] == rows.agent_id[later]) & ~rows.last[earlier]
    following = np.full(rows.rows, -1)
    following[earlier[goes_on]] = later[goes_on]
    return following


def draw_by_advantage(
    advantage: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `share` of the rows in random order, and weights that make their mean that of all.

    Most rows are routine, and their small advantages add little to a gradient. Every row keeps
    some chance, which bounds the weights.
    """
    size = np.abs(advantage)
    size += ROUTINE_SIZE * (size.mean() or 1)
    chance = size * (share / size.mean())
    for _ in range(3):  # no chance can exceed 1, so share the excess among the other rows
        certain = chance >= 1
        left = chance[~certain].sum()
        chance *= (share * len(size) - np.count_nonzero(certain)) / left if left else 1
        chance[certain] = 1
    chosen = rng.permutation(np.flatnonzero(rng.random(len(size)) < chance))
    return chosen, (len(chosen) / len(size) / chance[chosen].clip(max=1)).astype(np.float32)


def draw_runs(
    advantage: np.ndarray, runs: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The same for whole runs of rows, which stay in order. `runs` numbers each row's from 0."""
    sizes = np.bincount(runs)
    chosen, weight = rng.permutation(len(sizes)), np.ones(len(sizes), np.float32)
    if share < 1:
        chosen, weight = draw_by_advantage(
            np.sqrt(np.bincount(runs, advantage**2) / sizes), share, rng
        )
    owners, order = joined_ranges((sizes.cumsum() - sizes)[chosen], sizes[chosen])
    weight *= len(order) / len(runs) * len(sizes) / max(len(chosen), 1)
    return order, weight[owners]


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


@kernel
def _accumulate(
    errors: np.ndarray, carried: np.ndarray, agent_ids: np.ndarray, by_life: np.ndarray
) -> np.ndarray:
    for place in range(len(by_life) - 2, -1, -1):
        row, following = by_life[place], by_life[place + 1]
        if agent_ids[row] == agent_ids[following]:
            errors[row] += carried[row] * errors[following]
    return errors
