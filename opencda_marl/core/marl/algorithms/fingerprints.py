"""A digest of each attribute of a learner, to see which change and which a checkpoint keeps."""

import hashlib
import random
from collections import deque
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm


def fingerprints(algorithm: BaseAlgorithm) -> dict[str, bytes]:
    """Numbers count by value, so a tuple that comes back from JSON as a list is the same."""
    found = {}
    for name, value in vars(algorithm).items():
        digest = hashlib.sha256()
        for part in _contents(value, set()):
            digest.update(part)
        found[name] = digest.digest()
    return found


def _contents(value: Any, seen: set[int]) -> Iterator[bytes]:
    match value:
        case torch.Tensor():
            yield value.detach().cpu().double().numpy().tobytes()
        case np.ndarray() | np.generic() if value.dtype.kind in "biuf":
            yield value.astype(np.float64).tobytes()
        case int() | float():
            yield np.float64(value).tobytes()
        case str() | bytes():
            yield repr(value).encode()
        case _:
            for part in _parts(value, seen):
                yield from _contents(part, seen)


def _parts(value: Any, seen: set[int]) -> list[Any]:
    match value:
        case Mapping():
            return [[str(key), value[key]] for key in sorted(value, key=str)]
        case list() | tuple() | deque():
            return list(value)
        case set() | frozenset():
            return sorted(value, key=str)
        case np.ndarray():
            return [value.tolist()]
        case np.random.Generator():
            return [value.bit_generator.state]
        case np.random.RandomState() | torch.Generator():
            return [value.get_state()]
        case random.Random():
            return [value.getstate()]
        case BaseAlgorithm() | type() | FunctionType() | ModuleType():
            return []
    if id(value) in seen or hasattr(value, "close"):  # a file or a log is nothing to keep
        return []
    seen.add(id(value))
    return [value.state_dict() if hasattr(value, "state_dict") else getattr(value, "__dict__", {})]
