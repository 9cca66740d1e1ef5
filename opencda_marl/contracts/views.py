"""Plain views, for worlds that have no context."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import ACTION_MASK


@dataclass(frozen=True)
class ArrayView:
    """Each feature as an [N] or [N, width] array.

    With `worlds`, the world of each row, a user's feature or driver can compare a world's agents.
    """

    agent_ids: np.ndarray
    features: Mapping[str, np.ndarray]
    worlds: np.ndarray | None = None

    def feature(self, name: str) -> np.ndarray:
        values = self.features[name]
        return values[:, None] if values.ndim == 1 else values

    def context(self, names: Sequence[str], limit: int) -> tuple[np.ndarray, np.ndarray]:
        rows = len(self.agent_ids)
        return np.zeros((rows, limit, len(names))), np.zeros(rows, np.int64)


class RecordsView:
    """Agents that a caller describes, each as a mapping from feature name to value."""

    def __init__(self, records: Sequence[Mapping[str, Any]]) -> None:
        self.records = records
        self.agent_ids = np.arange(len(records))
        self.worlds = np.zeros(len(records), np.int64)

    @cached_property
    def fingerprint(self) -> Hashable:
        """Equal for records of equal content."""
        return json.dumps(self.records, skipkeys=True, default=_as_json)

    def feature(self, name: str) -> np.ndarray:
        if name == ACTION_MASK:  # without one, everything is allowed
            masks = (np.ravel(record.get(name, 1)) for record in self.records)
            return np.array(np.broadcast_arrays(*masks), dtype=np.float64)
        if not all(name in record for record in self.records):
            raise ValueError(f"every agent's dict needs the feature '{name}'")
        values = np.array([np.ravel(record[name]) for record in self.records], dtype=np.float64)
        if np.isnan(values).any():
            raise ValueError(f"an agent's dict has NaN or None in '{name}'")
        return values

    def context(self, names: Sequence[str], limit: int) -> tuple[np.ndarray, np.ndarray]:
        return ArrayView(self.agent_ids, {}).context(names, limit)


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)
