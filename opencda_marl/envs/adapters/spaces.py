"""Gymnasium's spaces as columns and action specs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from opencda_marl.contracts.spec import ActionKind, ActionSpec, Column
from opencda_marl.errors import ConfigError

MAX_OBSERVATION_SIZE = 10_000
UNBOUNDED_FROM = 1e9  # many environments write the largest float for "no bound"


def columns_of(space: Space, owner: str) -> list[Column]:
    if isinstance(space, spaces.Tuple):
        return [column for part in space for column in columns_of(part, owner)]
    if not isinstance(space, spaces.Box) and not _is_discrete(space):
        raise ConfigError(
            f"{owner} has the unsupported observation space {type(space).__name__}; use Box, "
            "Discrete, MultiDiscrete, MultiBinary or a Tuple of those"
        )
    if math.prod(space.shape or ()) > MAX_OBSERVATION_SIZE:
        raise ConfigError(
            f"{owner} has observations of shape {space.shape}, over the limit of "
            f"{MAX_OBSERVATION_SIZE:,} numbers; images are not supported"
        )
    low, high = (
        np.where(abs(b) < UNBOUNDED_FROM, b, np.copysign(np.inf, b)) for b in _bounds(space)
    )
    categorical = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    return [
        Column("", *pair, categorical) for pair in zip(low.tolist(), high.tolist(), strict=True)
    ]


def flatten(space: Space, observation: Any) -> np.ndarray:
    if isinstance(space, spaces.Tuple):
        return np.concatenate([flatten(*part) for part in zip(space, observation, strict=True)])
    return np.asarray(observation, dtype=np.float64).reshape(-1)


def action_spec(space: Space, owner: str) -> ActionSpec:
    continuous = isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)
    if not continuous and not _is_discrete(space):
        raise ConfigError(
            f"{owner} has the unsupported action space {_one_line(space)}; use a Box of floats, "
            "Discrete, MultiDiscrete or MultiBinary"
        )
    low, high = _bounds(space)
    if continuous and not ((low > -UNBOUNDED_FROM) & (low < high) & (high < UNBOUNDED_FROM)).all():
        raise ConfigError(
            f"{owner} has the action space {_one_line(space)}; it needs finite bounds"
        )
    kind = ActionKind.CONTINUOUS if continuous else ActionKind.DISCRETE
    return ActionSpec(kind, tuple(low.tolist()), tuple(high.tolist()))


def shared_action_space(action_spaces: Sequence[Space], owner: str) -> Space:
    for space in action_spaces:
        if space != action_spaces[0]:
            raise ConfigError(
                f"{owner} has agents with the action spaces {_one_line(action_spaces[0])} and "
                f"{_one_line(space)}, but all agents share one policy"
            )
    return action_spaces[0]


def as_actions(space: Space, rows: np.ndarray) -> list[Any]:
    """Rows of numbers as members of a space."""
    if isinstance(space, spaces.Discrete):
        return rows[:, 0].astype(np.int64).tolist()
    members = np.clip(rows, *_bounds(space)).astype(space.dtype)
    return list(members.reshape(len(rows), *(space.shape or ())))


def _is_discrete(space: Space) -> bool:
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def _bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Inclusive and flat."""
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        low, high = space.start, space.start + counts - 1
    return np.ravel(low).astype(np.float64), np.ravel(high).astype(np.float64)


def _one_line(space: Space) -> str:
    return " ".join(repr(space).split())[:80]
