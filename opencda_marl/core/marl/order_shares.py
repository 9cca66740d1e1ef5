"""How often a commander gives each of its orders, as training goes on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

POINTS = 100  # in a run, at most


class OrderShares:
    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._counts = names, np.zeros(len(names), np.int64)

    def add(self, orders: np.ndarray, before: float, progress: float) -> dict[str, float] | None:
        """A point, if one is due. `before` and `progress` are shares of the training budget."""
        self._counts += np.bincount(orders.astype(np.int64).ravel(), minlength=len(self._names))
        if int(progress * POINTS) == int(before * POINTS) or not self._counts.any():
            return None
        shares, self._counts = self._counts / self._counts.sum(), np.zeros_like(self._counts)
        return dict(zip(self._names, shares.tolist(), strict=True))

    def state_dict(self) -> dict[str, Any]:
        return {"counts": self._counts.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._counts[:] = state["counts"]
