"""An exported model's inputs: how they are scaled, described, and read from a view."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from opencda_marl.contracts.kind import WorldKind
from opencda_marl.contracts.observation.observer import Scaler, find_feature, load_feature
from opencda_marl.contracts.spec import ACTION_MASK, Column, DerivedFeature, Feature
from opencda_marl.contracts.world import View
from opencda_marl.core.marl.team_learners import TeamLearner
from opencda_marl.errors import InputError

OBSERVATION, ROLE = "observation", "role"


class Inputs:
    def __init__(self, team: TeamLearner, kind: WorldKind) -> None:
        self._team, spec, layout = team, team.spec, team.extractor.layout
        settings, self._layout = team.extractor.config.MARL.settings, layout
        names = settings.features or ()
        context = getattr(settings, "context_features", None) if layout.max_neighbours else None
        self._ego = {name: find_feature(name, settings.features_of(spec)) for name in names}
        self._context = {name: load_feature(name, spec.context_features) for name in context or ()}
        self.form = kind.codec.model_input(names, context or (), layout.max_neighbours)
        if layout.has_links:
            self.form.environment["arguments"]["links"] = True
        if settings.weight_ranges:
            self.form.environment["arguments"]["reward"] = {**settings.weight_ranges}
        if self._context and not self.form.scaled:
            raise InputError(
                "a policy that reads neighbours can be exported only at the intersection, or in "
                "the campaign"
            )
        given = self.form.feature
        self._given = {given: spec.features[given]} if given else self._ego
        # The feature behind each further input.
        role = None if getattr(settings, "share_policy", True) else spec.role_feature
        others = {ACTION_MASK: spec.mask_feature, ROLE: role}
        self._others = {name: feature for name, feature in others.items() if feature}
        self.names = [OBSERVATION, *self._others]

    def rows(self, given: Mapping[str, Tensor]) -> Tensor:
        """What the policy takes. The state that only a critic reads is left at 0."""
        own, state_size = self._own_view(given[OBSERVATION]), self._layout.state_size
        ending = []
        if ROLE in given:
            (column,) = self._team.spec.features[self._others[ROLE]].columns
            ending.append(_scaled(given[ROLE], [column]))
            state_size -= ending[-1].shape[1]
        if ACTION_MASK in given:
            ending.append((given[ACTION_MASK] == 0).float())
        return torch.cat([functional.pad(own, (0, state_size)), *ending], dim=1)

    def _own_view(self, observation: Tensor) -> Tensor:
        if self.form.scaled:
            return observation
        if self.form.derive is not None:
            found = {str(self.form.feature): observation, **self.form.derive(torch, observation)}
            observation = torch.cat([found[name] for name in self._ego], dim=1)
        return _scaled(observation, _columns(self._ego))

    def of(self, view: View) -> dict[str, np.ndarray]:
        if self.form.scaled:
            rows = self._team.extractor.observe(view)[:, : self._layout.local_size]
        else:
            rows = np.column_stack([_measured(view, *each) for each in self._given.items()])
        others = {name: view.feature(feature) for name, feature in self._others.items()}
        return {
            name: rows.astype(np.float32) for name, rows in {OBSERVATION: rows, **others}.items()
        }

    def description(self) -> dict[str, Any]:
        layout, features = self._layout, self._team.spec.features
        width = layout.local_size if self.form.scaled else len(_columns(self._given))
        observation = _input(width, self._given) | {"scaled": self.form.scaled}
        if self._context:
            observation["neighbours"] = {
                "count_at": layout.ego_size,
                "rows": layout.max_neighbours,
                "row_width": layout.neighbour_size,
                "features": _described(self._context),
                **({"links_at": layout.neighbours_end} if layout.has_links else {}),
            }
        others = {n: _input(features[f].width, {f: features[f]}) for n, f in self._others.items()}
        return {OBSERVATION: observation, **others}


def _scaled(values: Tensor, columns: Sequence[Column]) -> Tensor:
    """`Scaler`, in torch."""
    scaler = Scaler(columns)
    middle, half_range, limit = (
        torch.tensor(numbers, dtype=torch.float32)
        for numbers in (scaler.middle, scaler.half_range, scaler.limit)
    )
    scaled = ((values - middle) / half_range).clamp(-limit, limit)
    scaled = scaled.where(torch.tensor(scaler.bounded), values.sign() * values.abs().log1p())
    plain = [place for place in range(len(columns)) if place not in scaler.categories]
    one_hots = [
        (values[:, place, None] == torch.tensor(known, dtype=torch.float32)).float()
        for place, known in scaler.categories.items()
    ]
    return torch.cat([*([scaled[:, plain]] if plain else []), *one_hots], dim=1)


def _measured(view: View, name: str, feature: Feature) -> np.ndarray:
    return feature.measure(view) if isinstance(feature, DerivedFeature) else view.feature(name)


def _columns(features: Mapping[str, Feature]) -> list[Column]:
    return [column for feature in features.values() for column in feature.columns]


def _input(width: int, features: Mapping[str, Feature]) -> dict[str, Any]:
    return {"shape": ["N", width], "type": "float32", "features": _described(features)}


def _described(features: Mapping[str, Feature]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "description": feature.description,
            "width": feature.width,
            "units": [column.unit for column in feature.columns],
            "low": [_finite(column.low) for column in feature.columns],
            "high": [_finite(column.high) for column in feature.columns],
            "categorical": [column.categorical for column in feature.columns],
        }
        for name, feature in features.items()
    ]


def _finite(bound: float) -> float | None:
    return float(bound) if math.isfinite(bound) else None
