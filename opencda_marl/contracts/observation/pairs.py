"""A user's own feature of an agent and one of its neighbours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import DerivedFeature, Feature
from opencda_marl.contracts.world import View
from opencda_marl.errors import RunError, suggest


class Pairs:
    """A row for each agent and each of its neighbours, in SI units."""

    def __init__(
        self, context: "Context", view: View, columns: dict[str, np.ndarray], real: np.ndarray
    ) -> None:
        self._context, self._view, self._columns, self._real = context, view, columns, real

    def __len__(self) -> int:
        return int(self._real.sum())

    def feature(self, name: str) -> np.ndarray:
        """[pairs, 1]: one of the world's context features."""
        if name not in self._columns:
            self._columns[name] = self._context.measure_too(self._view, name)
        return self._columns[name][self._real].astype(np.float64)

    def own(self, name: str) -> np.ndarray:
        """[pairs, width]: one of the features that the agent has of itself."""
        return self._view.feature(name)[self._real.nonzero()[0]]


class Context:
    """Measures the chosen context features, of which some may be a user's."""

    def __init__(
        self,
        chosen: Mapping[str, Feature],
        known: Mapping[str, Feature],
        limit: int,
        choice: Sequence[Any],
    ) -> None:
        self._chosen, self._known, self._arguments = chosen, known, (limit, *choice)
        self._has_own = any(isinstance(each, DerivedFeature) for each in chosen.values())
        # Those that a user's feature turns out to read are added, so that one pass serves all.
        self.measured = [name for name in chosen if name in known]

    def __call__(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """[N, limit, width] neighbour rows and [N] counts."""
        names = self.measured or [next(iter(self._known))]
        found, counts = view.context(names, *self._arguments)
        if not self._has_own:
            return found, counts
        columns = dict(zip(self.measured, np.split(found, len(names), axis=2), strict=False))
        real = np.arange(found.shape[1]) < counts[:, None]
        parts = []
        for name, feature in self._chosen.items():
            if not isinstance(feature, DerivedFeature):
                parts.append(columns[name])
                continue
            parts.append(np.zeros((*real.shape, feature.width), found.dtype))
            if real.any():
                parts[-1][real] = _checked(name, feature, Pairs(self, view, columns, real))
        return np.concatenate(parts, axis=2), counts

    def measure_too(self, view: View, name: str) -> np.ndarray:
        if name not in self._known:
            raise RunError(f"a pair has no feature '{name}'. {suggest(name, self._known)}")
        self.measured.append(name)
        return view.context([name], *self._arguments)[0]


def _checked(name: str, feature: DerivedFeature, pairs: Pairs) -> np.ndarray:
    values = np.asarray(feature.measure(pairs), dtype=np.float64)
    values, shape = values[:, None] if values.ndim == 1 else values, (len(pairs), feature.width)
    if values.shape != shape:
        raise RunError(f"the context feature {name} gave shape {values.shape}, not {shape}")
    if np.isnan(values).any():
        raise RunError(f"the context feature {name} gave NaN")
    return values
