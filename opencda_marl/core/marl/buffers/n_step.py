"""n-step returns that follow each agent's id, however agents come, go and interleave."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.buffers.ring import ReplayBuffer
from opencda_marl.core.marl.buffers.rollout import RolloutBuffer


class NStepReturns:
    """Holds each transition until it spans `steps` decisions or its agent's trace ends."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self._open: Transitions | None = None
        self._spans = np.zeros(0, dtype=np.int64)

    def push(self, new: Transitions) -> Transitions:
        """Take at most one transition for each agent; return those that are now complete."""
        if new.rows == 0:
            return new
        held = self._open if self._open is not None else new.take(slice(0))
        rows, successors = _match(held.agent_id, new.agent_id)
        held.reward[rows] += held.discount[rows] * new.reward[successors]
        held.terms[rows] += held.discount[rows, None] * new.terms[successors]
        held.discount[rows] *= new.discount[successors]
        held.next_observation[rows] = new.next_observation[successors]
        held.last[rows] = new.last[successors]
        self._spans[rows] += 1

        held = held.followed_by(new)
        spans = np.concatenate([self._spans, np.ones(new.rows, dtype=np.int64)])
        complete = held.last | (spans >= self.steps)
        self._open, self._spans = held.take(~complete), spans[~complete]
        return held.take(complete)

    def flush(self) -> Transitions | None:
        """Return all unfinished transitions, as shorter returns that still bootstrap."""
        held, self._open, self._spans = self._open, None, self._spans[:0]
        return held

    def flush_into(self, buffer: ReplayBuffer | RolloutBuffer) -> None:
        """Store all unfinished transitions in the buffer."""
        if (unfinished := self.flush()) is not None:
            buffer.add(unfinished)

    def state_dict(self) -> dict[str, Any]:
        return {"open": None if self._open is None else self._open._asdict(), "spans": self._spans}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._open = None if state["open"] is None else Transitions(**state["open"])
        self._spans = state["spans"]


def _match(held_ids: np.ndarray, new_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The held rows whose agent acted again, and the new row of each."""
    order = np.argsort(new_ids)
    nearest = order[np.searchsorted(new_ids, held_ids, sorter=order) % len(new_ids)]
    rows = np.flatnonzero(new_ids[nearest] == held_ids)
    return rows, nearest[rows]
