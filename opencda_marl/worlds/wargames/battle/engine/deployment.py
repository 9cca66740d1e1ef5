"""The start of a battle: new terrain, and both sides in their places."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.chance import subkey, uniform
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.engine.geometry import ground_under
from opencda_marl.worlds.wargames.battle.engine.records import RALLIED, Record, Rules

_HILLS, _WOODS, _PLACES, _LUCK, _SCRIPT = range(5)


@kernel
def deploy(
    units: np.ndarray,
    battles: np.ndarray,
    terrain: np.ndarray,
    rules: Rules,
    worlds: np.ndarray,
    seed: int,
    scripts: np.ndarray,
) -> None:
    """Fill these worlds, which are zero apart from their episodes' indices."""
    for world in worlds:
        key = subkey(seed, battles[world].episode)
        battles[world].script = scripts[subkey(key, _SCRIPT) % len(scripts)]
        if rules.randomize_terrain:
            shape_terrain(terrain[world], key)
        for slot in range(units.shape[1]):
            unit = units[world, slot]
            _place(unit, slot < rules.n_blue, rules, subkey(subkey(key, _PLACES), slot))
            unit.luck = subkey(subkey(key, _LUCK), slot)
            unit.cover = ground_under(unit, terrain[world], rules).cover


@kernel
def _place(unit: Record, is_blue: bool, rules: Rules, key: int) -> None:
    x = uniform(key, 0, *c.START_X)
    heading = uniform(key, 2, -c.START_HEADING_RAD, c.START_HEADING_RAD)
    unit.x = rules.width * (x if is_blue else 1 - x)
    unit.y = rules.height * uniform(key, 1, *c.START_Y)
    facing = 1 if is_blue else -1
    unit.cos, unit.sin = facing * math.cos(heading), facing * math.sin(heading)
    unit.alive, unit.strength, unit.morale, unit.past = 1, 1.0, 1.0, RALLIED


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
