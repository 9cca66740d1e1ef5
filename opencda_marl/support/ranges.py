"""Many ranges of whole numbers at once."""

import numpy as np


def joined_ranges(starts: np.ndarray | int, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the ranges end to end: which range each number belongs to, and the numbers."""
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (starts - counts.cumsum() + counts)[owners]
