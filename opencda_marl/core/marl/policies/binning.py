"""From scaled features to the rows of Q-learning's table."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from opencda_marl.config.algorithms import QLearningConfig
from opencda_marl.contracts.observation.observer import Scaler, find_feature
from opencda_marl.contracts.spec import Column, Feature, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout


class Binning:
    """The table has a row for each cell of the ego features, then one for each cell of a pair."""

    def __init__(
        self, layout: ObservationLayout, spec: WorldSpec, settings: QLearningConfig
    ) -> None:
        self._layout = layout
        self._own = _Grid(settings.features or (), settings.features_of(spec), settings)
        self._pair = _Grid(settings.context_features or (), spec.context_features, settings)
        self.states = self._own.cells + (self._pair.cells if layout.max_neighbours else 0)

    def __call__(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[N, 1 + neighbours]: each agent's rows of the table, and which of them are real."""
        own = self._own(observations)[:, None]
        if not self._layout.max_neighbours:
            return own, np.ones(own.shape, bool)
        _, neighbours, counts = self._layout.split(observations)
        states = np.hstack([own, self._own.cells + self._pair(neighbours)])
        return states, np.arange(states.shape[1]) <= counts[:, None]


class _Grid:
    def __init__(
        self, names: Iterable[str], known: Mapping[str, Feature], settings: QLearningConfig
    ) -> None:
        self._edges = [
            _scaled_edges(column, settings.bins.get(name, settings.default_bins))
            for name in names
            for column in find_feature(name, known).columns
        ]
        self.cells = math.prod(len(edges) + 1 for edges in self._edges)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        cells = np.zeros(values.shape[:-1], np.int64)
        for column, edges in enumerate(self._edges):
            cells = cells * (len(edges) + 1) + np.searchsorted(edges, values[..., column])
        return cells


def _scaled_edges(column: Column, bins: int | tuple[float, ...]) -> np.ndarray:
    """A value on an edge belongs to the lower bin. Categories get one bin each."""
    if column.categorical:
        bins = tuple(np.arange(column.low, column.high) + 0.5)
    if isinstance(bins, int):
        return np.linspace(-1, 1, bins + 1)[1:-1]
    return Scaler([column], one_hot=False)(np.array(bins)[:, None])[:, 0]
