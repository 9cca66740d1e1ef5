"""An exported model's inputs: how they are scaled, described, and read from a view."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from opencda_marl.contracts.kind import WorldKind
from opencda_marl.contracts.observation.observer import Scaler, find_feature
from opencda_marl.contracts.spec import ACTION_MASK, Column, DerivedFeature, Feature
from opencda_marl.contracts.world import View
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import InputError

OBSERVATION, ROLE = "observation", "role"


class Inputs:
    def __init__(self, manager: MARLManager, kind: WorldKind) -> None:
        self._manager, spec, layout = manager, manager.spec, manager.extractor.layout
        settings, self._layout = manager.extractor.config.MARL.settings, layout
        names = settings.features or ()
        context = getattr(settings, "context_features", None) if layout.max_neighbours else None
        self._ego = {name: find_feature(name, settings.features_of(spec)) for name in names}
        self._context = {name: find_feature(name, spec.context_features) for name in context or ()}
        self.form = kind.codec.model_input(names, context or (), layout.max_neighbours)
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

    def scaled(self, observation: Tensor) -> Tensor:
        """The rows that the networks take."""
        if self.form.scaled:
            return observation
        if self.form.derive is not None:
            found = {str(self.form.feature): observation, **self.form.derive(torch, observation)}
            observation = torch.cat([found[name] for name in self._ego], dim=1)
        return _scaled(observation, _columns(self._ego))

    def of(self, view: View) -> dict[str, np.ndarray]:
        if self.form.scaled:
            rows = self._manager.extractor.observe(view)[:, : self._layout.local_size]
        else:
            rows = np.column_stack([_measured(view, *each) for each in self._given.items()])
        others = {name: view.feature(feature) for name, feature in self._others.items()}
        return {
            name: rows.astype(np.float32) for name, rows in {OBSERVATION: rows, **others}.items()
        }

    def description(self) -> dict[str, Any]:
        layout, features = self._layout, self._manager.spec.features
        width = layout.local_size if self.form.scaled else len(_columns(self._given))
        observation = _input(width, self._given) | {"scaled": self.form.scaled}
        if self._context:
            observation["neighbours"] = {
                "count_at": layout.ego_size,
                "rows": layout.max_neighbours,
                "row_width": layout.neighbour_size,
                "features": _described(self._context),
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
