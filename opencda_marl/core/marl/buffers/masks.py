"""Stored experience of an environment whose action masks were not read at the time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.transitions import ObservationLayout


def with_mask_columns(state: Mapping[str, Any], layout: ObservationLayout) -> dict[str, Any]:
    """A buffer's state, in which observations that lack a mask get one that allows everything."""
    found = dict(state)
    for name, value in state.items():
        if isinstance(value, Mapping):
            found[name] = with_mask_columns(value, layout)
        elif name in ("observation", "next_observation") and value.shape[1] < layout.size:
            found[name] = np.pad(value, ((0, 0), (0, layout.mask_size)))
    return found
