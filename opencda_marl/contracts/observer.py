"""From a view's named features to the scaled rows that learners see."""

from collections.abc import Mapping, Sequence

import numpy as np

from opencda_marl.contracts.spec import Column, DerivedFeature, Feature, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.contracts.world import View
from opencda_marl.errors import ConfigError, RunError, suggest
from opencda_marl.support.plugins import is_reference, load_plugin


class Scaler:
    """Maps bounded columns to [-1, 1], compresses unbounded ones and may one-hot categories."""

    def __init__(self, columns: Sequence[Column], *, one_hot: bool = True) -> None:
        self._bounded = np.array([column.bounded for column in columns], dtype=bool)
        low, high = np.array([(c.low, c.high) if c.bounded else (-1, 1) for c in columns]).T
        self._middle, self._half_range = (high + low) / 2, np.where(high > low, (high - low) / 2, 1)
        self._categories = {
            place: np.arange(column.low, column.high + 1)
            for place, column in enumerate(columns)
            if column.categorical and one_hot
        }
        self.width = len(columns) + sum(len(values) - 1 for values in self._categories.values())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = np.clip((values - self._middle) / self._half_range, -1, 1)
        if not self._bounded.all():
            # Close to the identity near 0, and with no statistics to save or to drift.
            scaled = np.where(self._bounded, scaled, np.sign(values) * np.log1p(np.abs(values)))
        if self._categories:
            one_hots = [values[..., [at]] == known for at, known in self._categories.items()]
            scaled = np.concatenate([np.delete(scaled, list(self._categories), -1), *one_hots], -1)
        return scaled.astype(np.float32)


class _Selection:
    """Some features by name, side by side."""

    def __init__(self, names: Sequence[str], known: Mapping[str, Feature], one_hot: bool) -> None:
        self.features = {name: find_feature(name, known) for name in names}
        columns = [column for feature in self.features.values() for column in feature.columns]
        self.scale, self._one_hot = Scaler(columns, one_hot=one_hot), one_hot

    def columns_of(self, name: str) -> slice | None:
        """Where a feature is, once scaled. One-hot columns come after all others."""
        start = 0
        for other, feature in self.features.items():
            width = sum(not (column.categorical and self._one_hot) for column in feature.columns)
            if other == name:
                return slice(start, start + width)
            start += width
        return None

    def __call__(self, view: View) -> np.ndarray:
        return self.scale(np.hstack([_measure(view, *item) for item in self.features.items()]))


class Observer:
    def __init__(
        self,
        spec: WorldSpec,
        features: Sequence[str],
        context_features: Sequence[str] = (),
        max_neighbours: int = 0,
        *,
        with_state: bool = False,
        with_role: bool = False,
        one_hot: bool = True,
    ) -> None:
        self.ego = _Selection(features, spec.features, one_hot)
        self._context = self._state = None
        self._role = spec.role_feature if with_role else None
        self._measures_state = True
        if context_features and max_neighbours:
            self._context = _Selection(context_features, spec.context_features, one_hot)
        # What an agent sees for itself, which two observers must share to share a row.
        self.inputs = (*features,), self._context and (*context_features, max_neighbours), one_hot
        wanted = (with_state and spec.state_feature, with_role and spec.role_feature)
        if unseen := [name for name in wanted if name]:
            self._state = _Selection(unseen, spec.features, one_hot)
        self.layout = ObservationLayout(
            ego_size=self.ego.scale.width,
            max_neighbours=max_neighbours if self._context else 0,
            neighbour_size=self._context.scale.width if self._context else 0,
            state_size=self._state.scale.width if self._state else 0,
            labels=self.ego.columns_of(spec.relabelling.feature) if spec.relabelling else None,
        )

    def skip_critic_state(self) -> None:
        """Leave it at 0, for a policy that only acts. One with an actor for each role needs it."""
        self._measures_state = self._role is not None

    def observe(self, view: View) -> np.ndarray:
        """[N, layout.size]: a row for each agent of a view."""
        parts, limit = [self.ego(view)], self.layout.max_neighbours
        if self._context:
            neighbours, counts = view.context(list(self._context.features), limit)
            rows = self._context.scale(neighbours) * (np.arange(limit) < counts[:, None])[..., None]
            parts += [counts[:, None], rows.reshape(len(counts), limit * rows.shape[2])]
        if self._state and self._measures_state:
            parts.append(self._state(view))
        elif self._state:
            parts.append(np.zeros((len(parts[0]), self.layout.state_size), np.float32))
        return np.concatenate(parts, axis=1, dtype=np.float32)


def find_feature(name: str, known: Mapping[str, Feature]) -> Feature:
    """One of a world's features, or a user's own."""
    if name in known:
        return known[name]
    if not is_reference(name):
        raise ConfigError(f"unknown feature '{name}'. {suggest(name, known)}")
    feature = load_plugin(name)
    if not isinstance(feature, DerivedFeature):
        raise ConfigError(f"{name} is not a feature; decorate it with @feature(low, high)")
    return feature


def _measure(view: View, name: str, feature: Feature) -> np.ndarray:
    if not isinstance(feature, DerivedFeature):
        return view.feature(name)
    values = np.asarray(feature.measure(view), dtype=np.float64)
    shape = (len(view.agent_ids), feature.width)
    if values.ndim == 1:
        values = values[:, None]
    if values.shape != shape:
        raise RunError(f"the feature {name} gave shape {values.shape}, not {shape}")
    if np.isnan(values).any():
        raise RunError(f"the feature {name} gave NaN")
    return values
