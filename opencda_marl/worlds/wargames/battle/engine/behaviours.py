"""Chooses a scripted unit's action at each tick, for the six options and the four scripts."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.wargames.battle.engine import records as r
from opencda_marl.worlds.wargames.common.engine.combat import FIRE, MOVE, ROTATE, close_in, roll
from opencda_marl.worlds.wargames.common.engine.geometry import (
    ALL_ROUND,
    NOBODY,
    nearest_enemy,
    sighting,
    turn_towards,
)
from opencda_marl.worlds.wargames.common.engine.records import STEERED, Action, Rules

# The action of each option, and then of `stationary`. `concentrate_fire` also turns to the enemy.
FIXED_ACTIONS = (
    (0.8, 0.0, 0.2),
    (0.0, 0.0, 1.0),
    (0.6, 1.0, 0.0),
    (0.6, -1.0, 0.0),
    (-1.0, 0.0, 0.0),
    (0.0, 0.0, 1.0),
    (0.0, 0.0, 0.0),
)


@inlined
def choose_action(units: np.ndarray, slot: int, tick: int, rules: Rules) -> Action:
    unit = units[slot]
    if unit.behaviour == STEERED:
        return unit.move, unit.rotate, unit.fire
    if unit.behaviour == r.RANDOM:
        move, rotate = 2 * roll(unit, tick, MOVE) - 1, 2 * roll(unit, tick, ROTATE) - 1
        return move, rotate, roll(unit, tick, FIRE)
    if unit.behaviour == r.LINE or unit.behaviour == r.VETERAN:
        enemy = units[nearest_enemy(units, slot, rules.n_blue, math.inf, ALL_ROUND)]
        speed, distant_fire = (1.0, 1.0) if unit.behaviour == r.VETERAN else (0.8, 0.2)
        return close_in(unit, enemy, speed, distant_fire)
    move, rotate, fire = FIXED_ACTIONS[unit.behaviour]
    if unit.behaviour == r.CONCENTRATE:
        seen = nearest_enemy(units, slot, rules.n_blue, rules.visibility_radius, ALL_ROUND)
        if seen != NOBODY:
            _, ahead, left = sighting(unit, units[seen])
            rotate = turn_towards(ahead, left)
    return move, rotate, fire
