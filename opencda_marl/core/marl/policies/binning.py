"""From scaled features to the rows of Q-learning's table."""

import math

import numpy as np

from opencda_marl.config.algorithms import QLearningConfig
from opencda_marl.contracts.observation.observer import Scaler, find_feature
from opencda_marl.contracts.spec import Column, WorldSpec


class Binning:
    def __init__(self, spec: WorldSpec, settings: QLearningConfig) -> None:
        self._edges = [
            _scaled_edges(column, settings.bins.get(name, settings.default_bins))
            for name in settings.features or ()
            for column in find_feature(name, settings.features_of(spec)).columns
        ]
        self.states = math.prod(len(edges) + 1 for edges in self._edges)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        states = np.zeros(len(observations), np.int64)
        for edges, values in zip(self._edges, observations.T, strict=False):
            states = states * (len(edges) + 1) + np.searchsorted(edges, values)
        return states


def _scaled_edges(column: Column, bins: int | tuple[float, ...]) -> np.ndarray:
    """A value on an edge belongs to the lower bin. Categories get one bin each."""
    if column.categorical:
        bins = tuple(np.arange(column.low, column.high) + 0.5)
    if isinstance(bins, int):
        return np.linspace(-1, 1, bins + 1)[1:-1]
    return Scaler([column], one_hot=False)(np.array(bins)[:, None])[:, 0]
