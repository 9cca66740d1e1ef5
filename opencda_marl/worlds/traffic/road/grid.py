"""Finds what lies near a place, without looking at everything on the map."""

import math
from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import kernel

STRIP_M = 24.0
STRIP_KEY = 1e7  # more than the width of any map in metres
FEW = 48  # it is quicker to look at this many than to sort them


class Grid(NamedTuple):
    """Numbers, sorted by the strip of the map that each lies in and then along that strip."""

    keys: np.ndarray
    numbers: np.ndarray
    unsorted: list[int]  # these count as near any place, and more can be added


@kernel
def grid_of(records: np.ndarray, numbers: list[int]) -> Grid:
    """A grid of some of the records, each of which has an `x` and a `y`."""
    if len(numbers) <= FEW:
        return Grid(np.empty(0), np.empty(0, np.int64), numbers.copy())
    keys = np.array([records[n].y // STRIP_M * STRIP_KEY + records[n].x for n in numbers])
    order = np.argsort(keys)
    return Grid(keys[order], np.array(numbers)[order], numbers[:0])


@kernel
def find_near(grid: Grid, x: float, y: float, radius: float, near: list[int]) -> None:
    """Fill `near` with every number that lies within a radius, and some that lie a bit further."""
    near.clear()
    near.extend(grid.unsorted)
    if not len(grid.keys):
        return
    for strip in range(math.floor((y - radius) / STRIP_M), math.floor((y + radius) / STRIP_M) + 1):
        place = np.searchsorted(grid.keys, strip * STRIP_KEY + x - radius)
        while place < len(grid.keys) and grid.keys[place] <= strip * STRIP_KEY + x + radius:
            near.append(grid.numbers[place])
            place += 1
