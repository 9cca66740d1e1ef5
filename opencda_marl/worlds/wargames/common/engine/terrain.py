"""Random hills and woods."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.chance import subkey, uniform
from opencda_marl.worlds.wargames.common import constants as c

_HILLS, _WOODS = range(2)  # subkeys of the terrain's random key


@inlined
def shape_terrain(ground: np.ndarray, key: int) -> None:
    elevation, cover = np.zeros((c.CELLS, c.CELLS)), np.zeros((c.CELLS, c.CELLS))
    for hill in range(c.HILLS):
        _add_gaussian(elevation, subkey(subkey(key, _HILLS), hill), 1.0)
    for wood in range(c.WOODS):
        wood_key = subkey(subkey(key, _WOODS), wood)
        _add_gaussian(cover, wood_key, uniform(wood_key, 3, *c.WOOD_COVER))
    peak = elevation.max()
    for row in range(c.CELLS):
        for column in range(c.CELLS):
            ground[row, column].elevation = elevation[row, column] / peak
            ground[row, column].cover = min(cover[row, column], 1.0)


@inlined
def _add_gaussian(grid: np.ndarray, key: int, height: float) -> None:
    sigma = uniform(key, 2, *c.FEATURE_SIGMA)
    profiles = np.empty((2, c.CELLS))
    for axis in range(2):
        centre = uniform(key, axis, *c.FEATURE_CENTRE)
        for cell in range(c.CELLS):
            profiles[axis, cell] = math.exp(-((((cell + 0.5) / c.CELLS - centre) / sigma) ** 2) / 2)
    for row in range(c.CELLS):
        for column in range(c.CELLS):
            grid[row, column] += height * profiles[0, row] * profiles[1, column]
