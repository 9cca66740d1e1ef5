"""An observation that remembers what it was measured from.

An environment scales its own features, and a policy may need others. The numbers cannot show
which they are, so the row carries the cars' dicts, from which the policy measures its own.
"""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np


class SourcedRow(np.ndarray):
    """`copy` keeps the source dicts, and arithmetic gives a plain array without them."""

    inputs: Hashable = None  # the `Observer.inputs` that it holds
    records: Mapping[Any, Mapping[str, Any]]
    agent: Any
    original: bytes

    @classmethod
    def of(
        cls, values: np.ndarray, inputs: Hashable, records: Mapping[Any, Any], agent: Any
    ) -> Self:
        row = values.view(cls)
        row.inputs, row.records, row.agent, row.original = inputs, records, agent, values.tobytes()
        return row

    def __array_finalize__(self, parent: Any) -> None:
        if isinstance(parent, SourcedRow) and parent.shape == self.shape:
            vars(self).update(vars(parent))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain


def must_measure_again(seen: Any, inputs: Hashable) -> bool:
    """Whether `seen` holds other features than a policy's `inputs`."""
    if not isinstance(seen, SourcedRow) or seen.inputs in (None, inputs):
        return False
    if np.asarray(seen, np.float32).tobytes() != seen.original:
        raise ValueError(
            "this observation holds other features than the policy's, and it has been changed, so "
            "it cannot be measured again; build the environment with the policy's cues, features "
            "and max_neighbours"
        )
    return True
