"""Calls a user's feature or driver so that it sees only agents that may know of one another.

A view packs the agents of all worlds, and holds the truth about each. Code that compares its rows
would see too much, so it is called once for each group of rows.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.contracts.world import View


class Groups(NamedTuple):
    """A view's agents in groups. A group may also hold rows for what it knows of other agents."""

    view: View  # with the rows of one group after another
    starts: np.ndarray  # of each group, and the end of the last
    keys: np.ndarray  # a number for each group, the same from step to step
    agents: np.ndarray  # for each agent of the original view, its own row in `view`

    def gather(self, answer: Callable[[int, View], np.ndarray]) -> np.ndarray:
        """Call `answer(key, view)` for each group, and return one row for each agent."""
        return np.concatenate([answer(key, part) for key, part in self._parts()])[self.agents]

    def _parts(self) -> Iterator[tuple[int, View]]:
        measured: dict[Hashable, Any] = {}
        ids = self.view.agent_ids
        for key, (start, stop) in zip(
            self.keys.tolist(), pairwise(self.starts.tolist()), strict=True
        ):
            yield key, _Part(self.view, slice(start, stop), ids[start:stop], measured)


def groups_of(view: View) -> Groups:
    """A group for each world, or for each agent where the view does not tell the worlds apart.

    A view in which agents of one world know different things has a `groups` method of its own.
    """
    if hasattr(view, "groups"):
        return view.groups()
    return grouped_by(view, view.worlds if knows_worlds(view) else view.agent_ids)  # type: ignore[attr-defined]


def knows_worlds(view: View) -> bool:
    return hasattr(view, "groups") or getattr(view, "worlds", None) is not None


def grouped_by(view: View, labels: np.ndarray) -> Groups:
    order = np.argsort(labels, kind="stable")
    keys, starts = np.unique(labels[order], return_index=True)
    ordered = _Part(view, order, view.agent_ids[order], {})
    return Groups(ordered, np.append(starts, len(order)), keys, np.argsort(order))


class _Part:
    """Some rows of a view. Parts share what is `measured`, so each quantity is computed once."""

    def __init__(
        self, view: View, rows: slice | np.ndarray, ids: np.ndarray, measured: dict[Hashable, Any]
    ) -> None:
        self._view, self._rows, self.agent_ids, self._measured = view, rows, ids, measured

    def feature(self, name: str) -> np.ndarray:
        if name not in self._measured:
            self._measured[name] = self._view.feature(name)
        return self._measured[name][self._rows].copy()

    def context(
        self, names: Sequence[str], limit: int, choice: str | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        if (key := (*names, limit, choice)) not in self._measured:
            self._measured[key] = self._view.context(names, limit, *filter(None, [choice]))
        found, counts = self._measured[key]
        return found[self._rows].copy(), counts[self._rows].copy()
