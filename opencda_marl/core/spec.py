"""What a world declares about itself: features, actions and metrics."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np


@dataclass(frozen=True)
class Column:
    """One number in a feature. The extractor clips it to [low, high] and maps that to [-1, 1]."""

    unit: str
    low: float
    high: float


@dataclass(frozen=True)
class Feature:
    description: str
    columns: tuple[Column, ...]

    @classmethod
    def scalar(cls, description: str, unit: str, low: float, high: float) -> "Feature":
        return cls(description, (Column(unit, low, high),))

    @property
    def width(self) -> int:
        return len(self.columns)


class ActionKind(StrEnum):
    CONTINUOUS = "continuous"
    DISCRETE = "discrete"


@dataclass(frozen=True)
class ActionSpec:
    """A vector of actions with inclusive bounds; a discrete entry picks a whole number in them.

    Worlds take these units, learners use [-1, 1] for continuous entries, and the per-agent API
    multiplies by `public_scale` (km/h for m/s).
    """

    kind: ActionKind
    low: tuple[float, ...]
    high: tuple[float, ...]
    public_scale: float = 1.0

    @property
    def size(self) -> int:
        return len(self.low)

    def to_world(self, learner_actions: np.ndarray) -> np.ndarray:
        if self.kind is ActionKind.DISCRETE:
            return learner_actions
        share = (learner_actions.astype(np.float64) + 1) / 2
        return self.low + share * np.subtract(self.high, self.low)

    def to_learner(self, world_actions: np.ndarray) -> np.ndarray:
        if self.kind is ActionKind.DISCRETE:
            return world_actions
        share = (world_actions - self.low) / np.subtract(self.high, self.low)
        return np.clip(2 * share - 1, -1, 1).astype(np.float32)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Uniformly random actions in the learner's units."""
        if self.kind is ActionKind.DISCRETE:
            low, high = np.array([self.low, self.high], dtype=np.int64)
            return rng.integers(low, high, (rows, self.size), endpoint=True)
        return rng.uniform(-1, 1, (rows, self.size)).astype(np.float32)

    def checked(self, world_actions: np.ndarray, rows: int) -> np.ndarray:
        """The actions as an array, or an error that says what is wrong with them."""
        actions = np.asarray(world_actions, dtype=np.float64)
        if actions.shape != (rows, self.size):
            raise ValueError(f"expected actions of shape {(rows, self.size)}, got {actions.shape}")
        rounding = 1e-6 * np.subtract(self.high, self.low)
        valid = (actions >= self.low - rounding) & (actions <= self.high + rounding)
        if not valid.all():
            row, entry = np.argwhere(~valid)[0]
            value, low, high = (
                self.public_scale * number
                for number in (actions[row, entry], self.low[entry], self.high[entry])
            )
            raise ValueError(f"action {value:g} is not between {low:g} and {high:g}")
        return actions


@dataclass(frozen=True)
class Metric:
    """One episode total, or the ratio of two.

    Summing totals before dividing weighs every agent equally, so one rule serves a single episode
    and a whole evaluation.
    """

    name: str
    total: str
    per: str | None = None
    tensorboard_tag: str | None = None

    def of(self, totals: Mapping[str, float]) -> float | None:
        if self.per is None:
            return totals[self.total]
        return totals[self.total] / totals[self.per] if totals[self.per] else None


@dataclass(frozen=True)
class WorldSpec:
    features: Mapping[str, Feature]
    default_features: tuple[str, ...]
    action: ActionSpec
    decision_ticks: int
    context_features: Mapping[str, Feature]
    default_context_features: tuple[str, ...] = ()
    metrics: tuple[Metric, ...] = ()
    # The metrics that rank checkpoints and judge convergence, where the world has such a notion.
    success_metric: str | None = None
    failure_metric: str | None = None
