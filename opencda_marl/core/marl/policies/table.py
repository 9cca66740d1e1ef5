"""The policy of Q-learning: a table, with a row for each combination of binned features."""

import math

import numpy as np
import torch
from torch import Tensor

from opencda_marl.config.algorithms import QLearningConfig
from opencda_marl.contracts.observation.observer import Scaler, find_feature
from opencda_marl.contracts.spec import Column, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.policies.action_maps import Levels
from opencda_marl.core.marl.policies.base import PolicyModule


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


class TablePolicy(PolicyModule):
    """It works in NumPy, which is faster than torch at looking up a few rows."""

    def __init__(self, binning: Binning, levels: Levels, layout: ObservationLayout) -> None:
        super().__init__(levels)
        self._binning, self._layout = binning, layout
        self.table = np.zeros((binning.states, len(levels)))
        self.visits = np.zeros(self.table.shape, np.int64)

    def values(self, observations: np.ndarray) -> np.ndarray:
        """[N, choices], with minus infinity for a choice that a mask forbids."""
        return self._masked(self.table[self._binning(observations)], observations)

    def choose(self, observations: Tensor) -> Tensor:
        states = self._binning(rows := observations.numpy())
        # An untried action's 0 is a starting value, not an estimate.
        tried = np.where(self.visits[states] > 0, self.table[states], np.finfo(float).min)
        return torch.from_numpy(self._masked(tried, rows).argmax(axis=1, keepdims=True))

    def _masked(self, values: np.ndarray, observations: np.ndarray) -> np.ndarray:
        allowed = self._layout.allowed(observations)
        return values if allowed is None else np.where(allowed, values, -np.inf)


def _scaled_edges(column: Column, bins: int | tuple[float, ...]) -> np.ndarray:
    """A value on an edge belongs to the lower bin. Categories get one bin each."""
    if column.categorical:
        bins = tuple(np.arange(column.low, column.high) + 0.5)
    if isinstance(bins, int):
        return np.linspace(-1, 1, bins + 1)[1:-1]
    return Scaler([column], one_hot=False)(np.array(bins)[:, None])[:, 0]
