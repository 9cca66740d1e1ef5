"""The kernel that writes bounded features into observations. It is loaded on first use."""

import numpy as np
from numba import prange

from opencda_marl.support.kernels import kernel


@kernel(parallel=True, error_model="numpy")
def write_scaled(
    rows: np.ndarray,
    start: int,
    values: np.ndarray,
    counts: np.ndarray,
    middle: np.ndarray,
    half_range: np.ndarray,
) -> None:
    """From column `start` on: the first `counts[row]` entries of `values` [N, entries, width]."""
    width = values.shape[2]
    for row in prange(len(rows)):
        for entry in range(counts[row]):
            given, written = values[row, entry], rows[row, start + entry * width :]
            for column in range(width):
                scaled = (given[column] - middle[column]) / half_range[column]
                written[column] = 1.0 if scaled > 1 else -1.0 if scaled < -1 else scaled
