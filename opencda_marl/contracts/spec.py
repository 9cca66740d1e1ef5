"""What a world declares about itself: features, actions and metrics."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Column:
    """One number in a feature. The extractor clips it to [low, high] and maps that to [-1, 1]."""

    unit: str
    low: float
    high: float
    categorical: bool = False  # whole numbers whose order means nothing
    clipped: bool = True  # if not, a value beyond the range is scaled beyond [-1, 1]

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)


@dataclass(frozen=True)
class Feature:
    description: str
    columns: tuple[Column, ...]
    # What an agent must be allowed to know to have it, in a world that has such levels.
    level: str | None = field(default=None, kw_only=True)

    @classmethod
    def scalar(
        cls, description: str, unit: str, low: float, high: float, level: str | None = None
    ) -> "Feature":
        return cls(description, (Column(unit, low, high),), level=level)

    @property
    def width(self) -> int:
        return len(self.columns)


@dataclass(frozen=True)
class DerivedFeature(Feature):
    """A user's own feature, computed from a view's others."""

    measure: Callable[[Any], np.ndarray]


def feature(
    low: float, high: float, unit: str = "", width: int = 1
) -> Callable[[Callable[[Any], np.ndarray]], DerivedFeature]:
    """Declare a function from a view to [N] or [N, width] values as a feature."""
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"a feature needs a finite range with low < high; got {low} to {high}")
    return lambda measure: DerivedFeature(
        measure.__doc__ or "", (Column(unit, low, high),) * width, measure
    )


WEIGHT_SUFFIX = "_weight"


def weight_features(ranges: Mapping[str, Sequence[float]]) -> dict[str, Feature]:
    """For each reward term that has a range of weights, the feature `TERM_weight`."""
    return {
        term + WEIGHT_SUFFIX: Feature.scalar(f"The agent's weight for `{term}`.", "", low, high)
        for term, (low, high) in ranges.items()
    }


class ActionKind(StrEnum):
    CONTINUOUS = "continuous"
    DISCRETE = "discrete"


@dataclass(frozen=True)
class ActionSpec:
    """A vector of actions with inclusive bounds; a discrete entry picks a whole number in them.

    Worlds take these units. Learners use [-1, 1], or count discrete choices from 0. The per-agent
    API multiplies by `public_scale` (km/h for m/s).
    """

    kind: ActionKind
    low: tuple[float, ...]
    high: tuple[float, ...]
    public_scale: float = 1.0
    unit: str = ""

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def choices(self) -> list[int]:
        """How many values each entry of a discrete action has."""
        return [int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True)]

    def by_entry(self, by_choice: np.ndarray) -> list[np.ndarray]:
        """Split a last axis that has all choices of each entry in turn, as a mask does."""
        return np.split(by_choice, np.cumsum(self.choices[:-1], dtype=int), axis=-1)

    def narrowed(self, low: float | None, high: float | None) -> "ActionSpec":
        """With other bounds for every entry, given in public units."""
        lows, highs = (
            own if bound is None else (bound / self.public_scale,) * self.size
            for bound, own in ((low, self.low), (high, self.high))
        )
        return replace(self, low=lows, high=highs)

    def to_world(self, learner_actions: np.ndarray) -> np.ndarray:
        if self.kind is ActionKind.DISCRETE:
            return learner_actions + np.array(self.low, np.int64)
        share = (learner_actions.astype(np.float64) + 1) / 2
        return self.low + share * np.subtract(self.high, self.low)

    def to_learner(self, world_actions: np.ndarray) -> np.ndarray:
        if self.kind is ActionKind.DISCRETE:
            return (world_actions - np.array(self.low)).astype(np.int64)
        share = (world_actions - self.low) / np.subtract(self.high, self.low)
        return np.clip(2 * share - 1, -1, 1).astype(np.float32)

    def to_public(self, learner_action: np.ndarray) -> Any:
        """One agent's action: a number, or an array where it is a vector."""
        action = self.to_world(learner_action)
        if self.kind is ActionKind.CONTINUOUS:
            action = action * self.public_scale
        return action.item() if self.size == 1 else action

    def from_public(self, actions: Sequence[Any]) -> np.ndarray:
        """Several agents' actions, checked and in the learner's units."""
        return self.to_learner(self.public_to_world(actions))

    def public_to_world(self, actions: Sequence[Any]) -> np.ndarray:
        rows = [np.asarray(action, dtype=np.float64).reshape(-1) for action in actions]
        for row in rows:
            if len(row) != self.size:
                raise ValueError(f"an action has {self.size} entries here; got {len(row)}")
        return self.checked(np.reshape(rows, (-1, self.size)) / self.public_scale, len(rows))

    def sample(
        self, rows: int, rng: np.random.Generator, allowed: np.ndarray | None = None
    ) -> np.ndarray:
        """Uniformly random actions in the learner's units, among those that a mask allows."""
        if allowed is not None:
            draws = np.where(allowed, rng.random(allowed.shape), -1)
            return np.column_stack([part.argmax(axis=1) for part in self.by_entry(draws)])
        if self.kind is ActionKind.DISCRETE:
            return rng.integers(self.choices, size=(rows, self.size))
        return rng.uniform(-1, 1, (rows, self.size)).astype(np.float32)

    def checked_one(self, world_action: Any) -> np.ndarray:
        """The same as `checked`, for the action of a single agent."""
        try:
            action = np.asarray(world_action, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"an action is {self.size} numbers; got {world_action!r}") from error
        if np.atleast_1d(action).shape != (self.size,):
            raise ValueError(f"expected an action of shape {(self.size,)}, got {action.shape}")
        return self.checked(action.reshape(1, -1), 1)[0]

    @cached_property
    def _bounds_with_rounding(self) -> tuple[np.ndarray, np.ndarray]:
        rounding = 1e-6 * np.subtract(self.high, self.low)
        return self.low - rounding, self.high + rounding

    def checked(self, world_actions: np.ndarray, rows: int) -> np.ndarray:
        """The actions as an array, or an error that says what is wrong with them."""
        actions = np.asarray(world_actions, dtype=np.float64)
        if actions.shape != (rows, self.size):
            raise ValueError(f"expected actions of shape {(rows, self.size)}, got {actions.shape}")
        least, most = self._bounds_with_rounding
        valid = (actions >= least) & (actions <= most)
        if not valid.all():
            row, entry = np.argwhere(~valid)[0]
            value, low, high = (
                self.public_scale * number
                for number in (actions[row, entry], self.low[entry], self.high[entry])
            )
            raise ValueError(f"action {value:g} is not between {low:g} and {high:g}")
        if self.kind is ActionKind.DISCRETE and (fractional := actions[actions % 1 != 0]).size:
            raise ValueError(f"action {fractional[0]:g} is not a whole number")
        return actions


@dataclass(frozen=True)
class Relabelling:
    """How to read a discrete action in the terms of features that are ranked and reflected.

    `feature` holds each entry's rank and then a flag for the reflection. A learner that chooses
    in those terms learns symmetric situations once; any other may treat it as one more input.
    """

    feature: str
    reflected_choices: tuple[int, ...]  # what each choice becomes when reflected


ACTION_MASK = "action_mask"  # the usual name of a world's `mask_feature`

# The metric in which a world with a shield reports the share of actions that it overrode.
INTERVENTIONS = "intervention_rate"


_PER_CENT = "{:.2%}"


class Shown(IntEnum):
    """How prominent a metric is. Each level also appears wherever the lower ones do."""

    IN_FILES = 0  # CSV and JSON
    AFTER_A_RUN = 1
    IN_REPORTS = 2
    IN_COMPARISONS = 3  # also in the second table that `compare` prints
    WHILE_TRAINING = 4
    EVERYWHERE = 5  # also in the narrow tables of `compare` and `list`


@dataclass(frozen=True)
class Metric:
    """One episode total, or the ratio of two.

    Summing totals before dividing weighs every agent equally, so one rule serves a single episode
    and a whole evaluation. A name that ends in `_rate` promises a share between 0 and 1. One like
    `people.vehicles` belongs to a group, which JSON and Python callers get as a dict of its own,
    and one like `teams.red.mean_return` goes a level deeper.
    """

    name: str
    total: str
    per: str | None = None
    tensorboard_tag: str | None = None
    label: str = ""  # by default, from the name
    format: str = ""  # such as "{:.2f} s"; by default a percentage or three decimals
    better: Literal["higher", "lower"] | None = None
    shown: Shown = Shown.EVERYWHERE
    unit: str = ""  # spelt out, for a chart
    scale: float = 1  # a factor on the ratio, as for a count in a million
    rare: bool = False  # whether the total counts events that a test may see only a few times

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name.replace("_", " ").capitalize())
        usual = _PER_CENT if self.is_share else "{:,.3f}"
        object.__setattr__(self, "format", self.format or usual)

    @property
    def is_share(self) -> bool:
        return self.name.endswith("_rate")

    def of(self, totals: Mapping[str, float]) -> float | None:
        """None if it is undefined, or if the world did not measure its total."""
        if self.total not in totals:
            return None
        total = np.asarray(totals[self.total]).item()  # JSON refuses NumPy's numbers
        if self.per is None:
            return total
        return self.scale * total / float(totals[self.per]) if totals[self.per] else None

    def text(self, value: float | None) -> str:
        """A share gets more digits where it would be rounded to all or to none."""
        if value is None:
            return "-"
        if self.format == _PER_CENT and 0 < (rest := min(value, 1 - value)) < 0.00005:
            return f"{value:.{min(-2 - math.floor(math.log10(rest)), 6)}%}"
        return self.format.format(value)


@dataclass(frozen=True)
class Team:
    """Agents that share a policy, in a world where others have another."""

    spec: "WorldSpec"  # the world as that policy knows it
    # Where the team's feature is narrower than the world's, the columns that it keeps.
    columns: Mapping[str, Sequence[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class WorldSpec:
    features: Mapping[str, Feature]
    default_features: tuple[str, ...]
    action: ActionSpec
    decision_ticks: int = 1
    context_features: Mapping[str, Feature] = field(default_factory=dict)
    default_context_features: tuple[str, ...] = ()
    # The feature that describes the agent's whole world, for a centralised critic.
    state_feature: str | None = None
    # A category for each agent, by which agents may have separate actors.
    role_feature: str | None = None
    # What a table is indexed by unless the config says otherwise: bin edges, by feature.
    default_bins: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    default_context_bins: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    metrics: tuple[Metric, ...] = ()
    # The metrics that rank checkpoints and judge convergence, where the world has such a notion.
    success_metric: str | None = None
    failure_metric: str | None = None
    relabelling: Relabelling | None = None
    validation_group: str = "Validation"  # where validation results go in TensorBoard
    # Makes `nearby_vehicles` in the shape that a learner's `nearby` section asks for.
    nearby_feature: Callable[[Any], Feature] | None = None
    # Where a world has several ways to choose neighbours, the third argument of `View.context`.
    neighbour_choice: str | None = None
    # The features that each show what a one-entry action sets a target for, in the action's unit.
    controlled_features: tuple[str, ...] = ()
    # The feature that holds 1 for each choice of a discrete action that is allowed, and else 0.
    mask_feature: str | None = None
    # With teams, the feature `team` holds each agent's place among them. An action is then as
    # long as the longest team's, and a shorter one is padded.
    teams: Mapping[str, Team] = field(default_factory=dict)
    # Training gets a curve of success for each value that this key has in `Episode.scenario`.
    opponent_key: str | None = None
    # What each choice of a discrete action orders. Training gets a curve of each one's share.
    order_names: tuple[str, ...] = ()
    # The feature that has a block of like columns for each choice of a one-entry discrete action.
    choice_feature: str | None = None
    # The names of the columns of `Step.terms`, and those among them that are not in the reward.
    reward_terms: tuple[str, ...] = ()
    costs: tuple[str, ...] = ()
    # For a term whose weight each agent draws, the range. The agent knows it as `TERM_weight`.
    weight_ranges: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    # Whether its views have `senders(limit, choice)`: for each neighbour of `context`, the row
    # of that agent in the view, or -1 if it is no agent or cannot be heard.
    has_senders: bool = False
