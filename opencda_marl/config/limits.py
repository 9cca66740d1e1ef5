"""Limits on the sizes that settings lead to, checked before anything is allocated."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from opencda_marl.config.algorithms import (
    AlgorithmConfig,
    MAPPOConfig,
    NetworkConfig,
    QLearningConfig,
    ReplayConfig,
)
from opencda_marl.config.layers import KeyPath
from opencda_marl.config.schema import Config
from opencda_marl.contracts.kind import SizeLimit
from opencda_marl.contracts.observation.observer import find_feature
from opencda_marl.contracts.spec import ActionKind, Feature, WorldSpec
from opencda_marl.contracts.teams import team_specs
from opencda_marl.contracts.transitions import ObservationLayout

MAX_MEMORY_GB = 16
MAX_WEIGHTS = 50_000_000
MAX_ACTIVATIONS = 1_000_000_000
MAX_TABLE_ENTRIES = 10_000_000
MAX_AGENTS_TESTED = 20_000_000


def first_breach(config: Config, spec: WorldSpec) -> tuple[KeyPath, str] | None:
    """The key to blame for the first limit that is exceeded, and the cause."""
    settings = config.MARL.settings.resolved(spec)
    limits = [*_of_world(config, settings.observer(spec).layout)]
    for own in team_specs(spec).values():
        layout = settings.observer(own).layout
        limits += _of_learner(settings, layout, own, ("MARL", config.MARL.section))
    for key, amount, limit, unit in limits:
        if amount > limit:
            needed = f"{amount:,.0f}" if amount < 1e15 else "more than 10^15"
            return key, f"would need {needed}, over the limit of {limit:,} {unit}"
    return None


def _of_world(config: Config, layout: ObservationLayout) -> Iterator[SizeLimit]:
    kind = config.kind
    yield from kind.size_limits(layout.size, config.training.mix)
    for key in ("episodes", "validation_episodes"):
        tested = kind.report.episodes.agents * getattr(config.evaluation, key)
        yield SizeLimit(("evaluation", key), tested, MAX_AGENTS_TESTED, "agents' records")


def _of_learner(
    settings: AlgorithmConfig, layout: ObservationLayout, spec: WorldSpec, section: KeyPath
) -> Iterator[SizeLimit]:
    row_gb = 2 * 4 * layout.size / 1e9  # an observation and the next, in float32
    if isinstance(settings, ReplayConfig | QLearningConfig):
        yield SizeLimit(
            (*section, "memory_size"), settings.memory_size * row_gb, MAX_MEMORY_GB, "GB"
        )
    if isinstance(settings, MAPPOConfig):
        yield SizeLimit((*section, "n_steps"), 3 * settings.n_steps * row_gb, MAX_MEMORY_GB, "GB")
    if isinstance(settings, QLearningConfig):
        entries = _table_entries(settings, spec)
        yield SizeLimit(
            (*section, "features"), entries, MAX_TABLE_ENTRIES, "entries in the Q-table"
        )
    if isinstance(settings, NetworkConfig):
        width = settings.lstm_hidden if layout.max_neighbours else 0
        encoder = 4 * width**2 * (2 * settings.lstm_layers - 1)
        yield SizeLimit((*section, "lstm_hidden"), encoder, MAX_WEIGHTS, "weights in a network")
        pool = settings.pool_hidden if layout.max_neighbours else 0
        encoded = min(settings.encoded_neighbours or layout.max_neighbours, layout.max_neighbours)
        gates = 4 if settings.encoder in ("lstm", "gru") else 2
        of_encoders = gates * width * encoded + 2 * pool * layout.max_neighbours
        rows, key = (
            (settings.n_steps, "n_steps")
            if isinstance(settings, MAPPOConfig)
            else (getattr(settings, "batch_size", 1), "batch_size")
        )
        for name in ("hidden_dims", "critic_hidden_dims"):
            hidden = getattr(settings, name, None) or ()
            weights = sum(a * b for a, b in pairwise([layout.size + width + pool, *hidden]))
            yield SizeLimit((*section, name), weights, MAX_WEIGHTS, "weights in a network")
            active = rows * (sum(hidden) + of_encoders)
            yield SizeLimit((*section, key), active, MAX_ACTIVATIONS, "activations at once")


def _table_entries(settings: QLearningConfig, spec: WorldSpec) -> int:
    discrete = spec.action.kind is ActionKind.DISCRETE
    speeds = settings.speed_changes_mps or settings.speed_actions_mps
    cells = _cells(settings.features or (), settings.features_of(spec), settings)
    if settings.max_neighbours and settings.context_features:
        cells += _cells(settings.context_features, spec.context_features, settings)
    return cells * (spec.action.choices[0] if discrete else len(speeds))


def _cells(names: Iterable[str], known: Mapping[str, Feature], settings: QLearningConfig) -> int:
    sizes = []
    for name in names:
        bins = settings.bins.get(name, settings.default_bins)
        count = bins if isinstance(bins, int) else len(bins) + 1
        columns = find_feature(name, known).columns
        sizes += [int(c.high - c.low) + 1 if c.categorical else count for c in columns]
    return math.prod(sizes)
