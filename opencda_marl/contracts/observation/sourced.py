"""Observations that an environment has scaled for other features than a policy's.

Their numbers cannot show this. So the environment vouches for its rows: a row, or a copy that is
still a `SourcedRow`, is measured again for the policy, and a plain copy is recognised and refused.
"""

from collections import deque
from collections.abc import Hashable, Mapping
from typing import Any
from weakref import WeakSet

import numpy as np

REMEMBERED_ROWS = 20_000


class SourcedRow(np.ndarray):
    """An observation that remembers the dicts it was made from. Arithmetic gives a plain array."""

    source: "RowSource | None" = None

    records: Mapping[Any, Mapping[str, Any]]
    agent: Any
    original: int  # the digest of its numbers

    def __array_finalize__(self, parent: Any) -> None:
        if isinstance(parent, SourcedRow) and parent.shape == self.shape:
            vars(self).update(vars(parent))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain


class RowSource:
    """An environment's record of the rows that it has lately given out."""

    def __init__(self, inputs: Hashable, advice: str) -> None:
        self.inputs, self.advice = inputs, advice
        self._given: deque[int] = deque(maxlen=REMEMBERED_ROWS)
        _SOURCES.add(self)

    def row(self, values: np.ndarray, records: Mapping[Any, Any], agent: Any) -> SourcedRow:
        row = values.view(SourcedRow)
        row.source, row.records, row.agent, row.original = self, records, agent, _digest(values)
        self._given.append(row.original)
        return row

    def gave(self, digest: int) -> bool:
        return digest in self._given


_SOURCES: WeakSet[RowSource] = WeakSet()


def must_measure_again(seen: Any, inputs: Hashable) -> bool:
    """For a policy with these inputs. Raises if `seen` is unfit for it, and cannot be remade."""
    if isinstance(seen, SourcedRow) and seen.source is not None:
        if seen.source.inputs == inputs:
            return False
        if _digest(seen) == seen.original:
            return True
        raise _unfit("has been changed", seen.source)
    sources = list(_SOURCES)
    if all(source.inputs == inputs for source in sources):
        return False
    digest = _digest(seen)
    givers = [source for source in sources if source.gave(digest)]
    if givers and all(source.inputs != inputs for source in givers):
        raise _unfit("is a plain copy", givers[0])
    return False


def _unfit(what: str, source: RowSource) -> ValueError:
    return ValueError(
        f"this observation holds other features than the policy's, and it {what}, so it cannot "
        f"be measured again; {source.advice}"
    )


def _digest(values: Any) -> int:
    return hash(np.asarray(values, np.float32).tobytes())
