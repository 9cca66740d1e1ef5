"""From a view's named features to the scaled rows that learners see."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opencda_marl.contracts.observation.isolation import groups_of, knows_worlds
from opencda_marl.contracts.observation.pairs import Context
from opencda_marl.contracts.spec import Column, DerivedFeature, Feature, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.contracts.world import View
from opencda_marl.errors import ConfigError, RunError, suggest
from opencda_marl.support.plugins import is_reference, load_plugin

KERNEL_FROM_VALUES = 3000  # with fewer, NumPy is as quick, and nothing has to be compiled


class Scaler:
    """Maps bounded columns to [-1, 1], compresses unbounded ones and may one-hot categories."""

    def __init__(self, columns: Sequence[Column], *, one_hot: bool = True) -> None:
        self.bounded = np.array([column.bounded for column in columns], dtype=bool)
        low, high = np.array([(c.low, c.high) if c.bounded else (-1, 1) for c in columns]).T
        self.middle, self.half_range = (high + low) / 2, np.where(high > low, (high - low) / 2, 1)
        self.limit = np.array([1 if column.clipped else np.inf for column in columns])
        self.categories = {
            place: np.arange(column.low, column.high + 1)
            for place, column in enumerate(columns)
            if column.categorical and one_hot
        }
        self.width = len(columns) + sum(len(values) - 1 for values in self.categories.values())
        self._suits_kernel = not self.categories and all(c.bounded and c.clipped for c in columns)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = np.clip((values - self.middle) / self.half_range, -self.limit, self.limit)
        if not self.bounded.all():
            # Close to the identity near 0, and with no statistics to save or to drift.
            scaled = np.where(self.bounded, scaled, np.sign(values) * np.log1p(np.abs(values)))
        if self.categories:
            one_hots = [values[..., [at]] == known for at, known in self.categories.items()]
            scaled = np.concatenate([np.delete(scaled, list(self.categories), -1), *one_hots], -1)
        return scaled.astype(np.float32)

    def write(self, rows: np.ndarray, start: int, values: np.ndarray, counts: np.ndarray) -> None:
        """Scale the real entries of `values` [N, entries, width] into `rows`, from a column on."""
        if values.size >= KERNEL_FROM_VALUES and self._suits_kernel:
            from opencda_marl.contracts.observation.scaling import write_scaled

            entries = np.ascontiguousarray(values)
            write_scaled(rows, start, entries, counts, self.middle, self.half_range)
            return
        real = np.arange(values.shape[1]) < counts[:, None]
        width = values.shape[1] * self.width
        rows[:, start : start + width] = (self(values) * real[..., None]).reshape(len(rows), width)


class _Selection:
    """Some features by name, side by side."""

    def __init__(self, features: Mapping[str, Feature], one_hot: bool) -> None:
        self.features = features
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
        return self.scale(self._measure(view))

    def write(self, rows: np.ndarray, start: int, view: View) -> None:
        self.scale.write(rows, start, self._measure(view)[:, None], np.ones(len(rows), np.int64))

    def _measure(self, view: View) -> np.ndarray:
        found = [_measure(view, *item) for item in self.features.items()]
        return found[0] if len(found) == 1 else np.hstack(found)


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
        with_links: bool = False,
        one_hot: bool = True,
    ) -> None:
        self.ego = _Selection({n: find_feature(n, spec.features) for n in features}, one_hot)
        self._context = self._state = None
        self._role = spec.role_feature if with_role else None
        self._measures_state = True
        self._mask = spec.mask_feature
        self._choice = [spec.neighbour_choice] if spec.neighbour_choice else []
        if context_features and max_neighbours:
            known = spec.context_features
            chosen = {name: load_feature(name, known) for name in context_features}
            self._context = _Selection(chosen, one_hot)
            self._neighbours = Context(chosen, known, max_neighbours, self._choice)
        context = self._context and (*context_features, max_neighbours, with_links, *self._choice)
        # Two observers give the same rows, apart from the critic's state, if these are equal.
        self.inputs = (*features,), context, one_hot
        self._latest: tuple[View | None, np.ndarray] = None, np.zeros(0)
        places = ((name, self.ego.columns_of(name)) for name in spec.controlled_features)
        wanted = (with_state and spec.state_feature, with_role and spec.role_feature)
        if unseen := [name for name in wanted if name]:
            self._state = _Selection({name: spec.features[name] for name in unseen}, one_hot)
        self.layout = ObservationLayout(
            ego_size=self.ego.scale.width,
            max_neighbours=max_neighbours if self._context else 0,
            neighbour_size=self._context.scale.width if self._context else 0,
            state_size=self._state.scale.width if self._state else 0,
            labels=self.ego.columns_of(spec.relabelling.feature) if spec.relabelling else None,
            controlled=next(((name, place.start) for name, place in places if place), None),
            mask_size=spec.features[self._mask].width if self._mask else 0,
            choices=self.ego.columns_of(spec.choice_feature or ""),
            has_links=with_links and bool(self._context),
        )

    def skip_critic_state(self) -> None:
        """Leave the critic's state at 0, unless it holds the role that picks an actor."""
        self._measures_state = self._role is not None

    def observe(self, view: View) -> np.ndarray:
        """[N, layout.size]: a row for each agent of a view."""
        if (whole := getattr(view, "whole", None)) is None:
            return self._observe(view)
        # A step's two views are parts of one whole, which is measured only once.
        seen, rows = self._latest
        if seen is not whole:
            self._latest = _, rows = whole, self._observe(whole)
        own: Any = getattr(view, "rows_of_whole", view.rows)  # type: ignore[attr-defined]
        return self.layout.take(rows, own)

    def _observe(self, view: View) -> np.ndarray:
        layout = self.layout
        rows = np.zeros((len(view.agent_ids), layout.size), np.float32)
        self.ego.write(rows, 0, view)
        if self._context:
            found, counts = self._neighbours(view)
            rows[:, layout.ego_size] = counts
            self._context.scale.write(rows, layout.ego_size + 1, found, counts)
        if layout.has_links:
            layout.link(rows, view.senders(layout.max_neighbours, *self._choice))  # type: ignore[attr-defined]
        if self._state and self._measures_state:
            self._state.write(rows, layout.local_size, view)
        if self._mask:
            rows[:, -layout.mask_size :] = view.feature(self._mask) == 0
        return rows


def load_feature(name: str, known: Mapping[str, Feature]) -> Feature:
    """One of a world's features, or a user's own."""
    if name in known:
        return known[name]
    if not is_reference(name):
        raise ConfigError(f"unknown feature '{name}'. {suggest(name, known)}")
    feature = load_plugin(name)
    if not isinstance(feature, DerivedFeature):
        raise ConfigError(f"{name} is not a feature; decorate it with @feature(low, high)")
    return feature


def find_feature(name: str, known: Mapping[str, Feature]) -> Feature:
    """The same for an agent's own feature. A user's is then shown one group of agents at a time."""
    feature = load_feature(name, known)
    if name in known or not isinstance(feature, DerivedFeature):
        return feature
    return replace(feature, measure=partial(_measure_in_groups, name, feature))


def _measure_in_groups(name: str, feature: DerivedFeature, view: View) -> np.ndarray:
    if not len(view.agent_ids):
        return np.zeros((0, feature.width))
    values = groups_of(view).gather(lambda _, part: _shaped(name, feature, part))
    if not knows_worlds(view) and not np.allclose(
        values, _shaped(name, feature, view), rtol=1e-4, atol=1e-4, equal_nan=True
    ):
        raise RunError(
            f"the feature {name} compares agents, and this world's view does not say which of "
            "them share a world; give it `worlds`, as in ArrayView(ids, features, worlds)"
        )
    return values


def _shaped(name: str, feature: DerivedFeature, view: View) -> np.ndarray:
    values = np.asarray(feature.measure(view), dtype=np.float64)
    shape = (len(view.agent_ids), feature.width)
    if values.ndim == 1:
        values = values[:, None]
    if values.shape != shape:
        raise RunError(f"the feature {name} gave shape {values.shape}, not {shape}")
    return values


def _measure(view: View, name: str, feature: Feature) -> np.ndarray:
    if not isinstance(feature, DerivedFeature):
        return view.feature(name)
    values = _shaped(name, feature, view)
    if np.isnan(values).any():
        raise RunError(f"the feature {name} gave NaN")
    return values
