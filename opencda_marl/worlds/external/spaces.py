"""Gymnasium's spaces as columns and action specs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from opencda_marl.contracts.spec import ACTION_MASK, ActionKind, ActionSpec, Column
from opencda_marl.errors import ConfigError

MAX_OBSERVATION_SIZE = 10_000
UNBOUNDED_FROM = 1e9  # many environments write the largest float for "no bound"


def numeric(space: Space, path: str = "") -> tuple[Space, list[str]]:
    """With its text members and its mask emptied, and the names of the text members."""
    if path and (isinstance(space, spaces.Text) or np.issubdtype(space.dtype or object, np.str_)):
        return spaces.Dict(), [path.removeprefix(".")]
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return space, []
    parts = {
        key: (spaces.Dict(), [])
        if (path, key) == ("", ACTION_MASK)
        else numeric(part, f"{path}.{key}")
        for key, part in _members(space)
    }
    kept = {key: part for key, (part, _) in parts.items()}
    whole = spaces.Dict(kept) if isinstance(space, spaces.Dict) else spaces.Tuple(kept.values())
    return whole, [name for _, names in parts.values() for name in names]


def _members(space: spaces.Dict | spaces.Tuple) -> list[tuple[Any, Space]]:
    """A dict's are in the order of their keys, however it was written."""
    if isinstance(space, spaces.Tuple):
        return list(enumerate(space))
    return sorted(space.items(), key=lambda member: str(member[0]))


def columns_of(space: Space, owner: str) -> list[Column]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return [column for _, part in _members(space) for column in columns_of(part, owner)]
    if not isinstance(space, spaces.Box) and not is_discrete(space):
        raise ConfigError(
            f"{owner} has the unsupported observation space {type(space).__name__}; use Box, "
            "Discrete, MultiDiscrete, MultiBinary, or a Tuple or Dict of those"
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
    if isinstance(space, spaces.Dict):
        if missing := [
            key for key in space if not isinstance(observation, Mapping) or key not in observation
        ]:
            raise ValueError(f"an observation without its member {missing[0]!r}")
        parts = (flatten(part, observation[key]) for key, part in _members(space))
        return np.concatenate([np.zeros(0), *parts])
    return np.asarray(observation, dtype=np.float64).reshape(-1)


def action_spec(space: Space, owner: str) -> ActionSpec:
    continuous = isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)
    if not continuous and not is_discrete(space):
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
                f"{_one_line(space)}, which cannot share one policy; part them with env.teams"
            )
    return action_spaces[0]


def mask_in(observation: Any, info: Any) -> Any:
    """An agent's action mask as its environment gave it, or None."""
    for holder in (observation, info):
        if isinstance(holder, Mapping) and holder.get(ACTION_MASK) is not None:
            return holder[ACTION_MASK]
    return None


def as_actions(space: Space, rows: np.ndarray) -> list[Any]:
    """Rows of numbers as members of a space."""
    if isinstance(space, spaces.Discrete):
        return rows[:, 0].astype(np.int64).tolist()
    members = np.clip(rows, *_bounds(space)).astype(space.dtype)
    return list(members.reshape(len(rows), *(space.shape or ())))


def is_discrete(space: Space) -> bool:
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
