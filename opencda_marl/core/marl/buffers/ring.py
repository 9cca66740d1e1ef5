"""The circular storage that replay buffers share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.contracts.transitions import Transitions


class Sample(NamedTuple):
    transitions: Transitions
    slots: np.ndarray
    weights: np.ndarray  # of each row's loss


class ReplayBuffer(ABC):
    """Preallocated columns, with the oldest rows overwritten first."""

    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self.capacity = capacity
        self._rng = rng
        self._columns: Transitions | None = None
        self._next = 0
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, transitions: Transitions) -> np.ndarray:
        """Store rows and return their slots."""
        if self._columns is None:
            self._columns = Transitions(
                *(np.zeros((self.capacity, *new.shape[1:]), new.dtype) for new in transitions)
            )
        kept = transitions.take(slice(-self.capacity, None))
        slots = (self._next + np.arange(kept.rows)) % self.capacity
        for column, new in zip(self._columns, kept, strict=True):
            column[slots] = new
        self._next = (self._next + kept.rows) % self.capacity
        self._size = min(self._size + kept.rows, self.capacity)
        return slots

    def trim(self, rows: int) -> None:
        """Keep at most this many of the newest."""
        self._size = min(self._size, rows)

    @abstractmethod
    def sample(self, rows: int) -> Sample:
        """Draw rows with replacement."""

    def update_priorities(self, slots: np.ndarray, errors: np.ndarray) -> None:  # noqa: B027
        """Receive the TD errors of a sample. Only prioritised replay uses them."""

    def contents(self) -> Transitions:
        """Every row, oldest first."""
        return self._rows(self._slots_by_age(np.arange(self._size)[::-1]))

    def state_dict(self) -> dict[str, Any]:
        return {
            "rows": self.contents()._asdict() if self._size else None,
            "next": self._next,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._size = 0
        if state["rows"] is not None:
            rows = Transitions(**state["rows"])
            self._next = (state["next"] - rows.rows) % self.capacity
            ReplayBuffer.add(self, rows)
        self._next = state["next"]
        self._rng.bit_generator.state = state["rng"]

    def _slots_by_age(self, ages: np.ndarray) -> np.ndarray:
        """Age 0 is the newest row."""
        return (self._next - 1 - ages) % self.capacity

    def _rows(self, slots: np.ndarray) -> Transitions:
        assert self._columns is not None
        return self._columns.take(slots)

    def _require_rows(self) -> None:
        if not self._size:
            raise ValueError("the replay buffer is empty")
