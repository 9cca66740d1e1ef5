"""Chooses a scripted unit's action at each tick, for the six drills and the four opponents."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.engine import records as r
from opencda_marl.worlds.wargames.battle.engine.chance import FIRE, MOVE, ROTATE, roll
from opencda_marl.worlds.wargames.battle.engine.geometry import (
    ALL_ROUND,
    NOBODY,
    nearest_enemy,
    sighting,
    turn_towards,
)
from opencda_marl.worlds.wargames.battle.engine.records import Record, Rules

Action = tuple[float, float, float]

# Move, rotate and fire of each drill, and of `stationary`. `concentrate_fire` also tracks.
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
    if unit.behaviour == r.STEERED:
        return unit.move, unit.rotate, unit.fire
    if unit.behaviour == r.RANDOM:
        move, rotate = 2 * roll(unit, tick, MOVE) - 1, 2 * roll(unit, tick, ROTATE) - 1
        return move, rotate, roll(unit, tick, FIRE)
    if unit.behaviour == r.LINE or unit.behaviour == r.VETERAN:
        return close_in(unit, units[nearest_enemy(units, slot, rules.n_blue, math.inf, ALL_ROUND)])
    move, rotate, fire = FIXED_ACTIONS[unit.behaviour]
    if unit.behaviour == r.CONCENTRATE:
        seen = nearest_enemy(units, slot, rules.n_blue, rules.visibility_radius, ALL_ROUND)
        if seen != NOBODY:
            _, ahead, left = sighting(unit, units[seen])
            rotate = turn_towards(ahead, left)
    return move, rotate, fire


@inlined
def close_in(unit: Record, enemy: Record) -> Action:
    speed, distant_fire = (1.0, 1.0) if unit.behaviour == r.VETERAN else (0.8, 0.2)
    distance, ahead, left = sighting(unit, enemy)
    distant = distance > c.SCRIPT_STANDOFF_M
    move = speed if distant and ahead > c.SCRIPT_ADVANCE_COS else 0.0
    return move, turn_towards(ahead, left), distant_fire if distant else 1.0
