"""Replay that favours recent experience."""

import math

import numpy as np

from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.buffers.ring import ReplayBuffer, Sample

RECENT_SHARE = 0.2
TRIM_AT_SHARE = 0.9


class SmartReplayBuffer(ReplayBuffer):
    """Draws `recency_ratio` of a batch from the newest fifth, and the rest from all rows.

    On reaching 90% of its capacity it drops its oldest rows, keeping `keep_ratio` of that level.
    """

    def __init__(
        self,
        capacity: int,
        rng: np.random.Generator,
        recency_ratio: float = 0.5,
        keep_ratio: float = 0.8,
    ) -> None:
        super().__init__(capacity, rng)
        self.recency_ratio = recency_ratio
        self._trim_at = math.ceil(TRIM_AT_SHARE * capacity)
        self._trim_to = max(1, int(keep_ratio * self._trim_at))

    def add(self, transitions: Transitions) -> np.ndarray:
        slots = super().add(transitions)
        if self._size >= self._trim_at:
            self.trim(self._trim_to)
        return slots

    def sample(self, rows: int) -> Sample:
        self._require_rows()
        recent_rows = round(self.recency_ratio * rows)
        recent = self._rng.integers(math.ceil(RECENT_SHARE * self._size), size=recent_rows)
        diverse = self._rng.integers(self._size, size=rows - recent_rows)
        slots = self._slots_by_age(np.concatenate([recent, diverse]))
        return Sample(self._rows(slots), slots, np.ones(rows, np.float32))
