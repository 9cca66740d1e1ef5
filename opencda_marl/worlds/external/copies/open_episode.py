"""An environment cannot be saved, so a checkpoint keeps the actions that replay its episode."""

import zlib
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

MOST_STEPS = 10_000  # a longer episode is forgotten, or checkpoints would grow without end


@dataclass
class OpenEpisode:
    """One copy's actions since its reset, and a checksum of each thing that it has shown."""

    first_id: int
    checksums: list[int]
    actions: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def starting_with(cls, rows: np.ndarray) -> Self:
        return cls(int(rows[0, 0]), [checksum(rows)])

    def add(self, actions: np.ndarray, rows: np.ndarray) -> None:
        if len(self.actions) == MOST_STEPS:
            self.actions, self.checksums = [], []
        if self.checksums:
            self.actions.append(actions)
            self.checksums.append(checksum(rows))

    def state_dict(self) -> dict[str, Any]:
        return {
            "first_id": self.first_id,
            "checksums": np.array(self.checksums, np.int64),
            "counts": np.array([len(rows) for rows in self.actions], np.int64),
            "actions": np.concatenate(self.actions or [np.zeros(0)]),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        *actions, _ = np.split(state["actions"], state["counts"].cumsum())
        return cls(state["first_id"], state["checksums"].tolist(), actions)


def checksum(rows: np.ndarray) -> int:
    return zlib.crc32(rows.tobytes())
