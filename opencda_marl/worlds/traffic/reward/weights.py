"""Each car's weight for each reward term."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.worlds.records import widened
from opencda_marl.worlds.traffic.config import IntersectionConfig


class Weights:
    """A car draws a weight from each range, unless `env.preference` sets it in a test."""

    def __init__(self, config: IntersectionConfig, *, is_test: bool) -> None:
        terms = config.terms
        weights = terms.weights | (config.preference if is_test else {})
        self._ranges = {name: each for name, each in weights.items() if isinstance(each, tuple)}
        self.fixed = {name: each for name, each in weights.items() if not isinstance(each, tuple)}
        self._worlds = config.worlds
        self.reset()

    def reset(self) -> None:
        self._drawn = np.zeros((self._worlds, 0, len(self._ranges)))  # by world, slot and range

    def begin_episode(self, world: int, slots: int, cars: int, rng: np.random.Generator) -> None:
        self._drawn = widened(self._drawn, slots)
        low, high = np.transpose(list(self._ranges.values()))
        self._drawn[world, :cars] = rng.uniform(low, high, (cars, len(low)))

    @property
    def are_drawn(self) -> bool:
        return bool(self._ranges)

    def drawn(self, worlds: np.ndarray | int, slots: np.ndarray | slice) -> dict[str, np.ndarray]:
        """Those that differ from car to car, by term."""
        if not self._ranges:
            return {}
        return dict(zip(self._ranges, self._drawn[worlds, slots].T, strict=True))

    def state_dict(self) -> dict[str, Any]:
        return {"drawn": self._drawn.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._drawn = state["drawn"].copy()
