"""The start of a battle: new terrain, and both sides in their places."""

import math

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.chance import subkey, uniform
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.engine.records import RALLIED
from opencda_marl.worlds.wargames.common.engine.geometry import ground_under
from opencda_marl.worlds.wargames.common.engine.records import Record, Rules
from opencda_marl.worlds.wargames.common.engine.terrain import shape_terrain

_PLACES, _LUCK, _SCRIPT = range(2, 5)  # subkeys of a battle's key; the terrain uses 0 and 1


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
    """Set up these worlds, whose records must be zero except for `episode`."""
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
