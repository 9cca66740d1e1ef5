"""Movement, fire and morale in one tick, and the way in which a scripted unit attacks."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.chance import uniform
from opencda_marl.worlds.wargames.common import constants as c
from opencda_marl.worlds.wargames.common.engine.geometry import (
    NOBODY,
    ground_under,
    nearest_enemy,
    sighting,
    turn_towards,
    turned,
)
from opencda_marl.worlds.wargames.common.engine.records import Action, Record, Rules

ROUT, MOVE, ROTATE, FIRE = range(DRAWS_PER_TICK := 4)  # what a unit draws a random number for


@inlined
def move_and_fire(units: np.ndarray, ground: np.ndarray, rules: Rules) -> None:
    """Everyone moves, then everyone fires, and all damage lands at once."""
    for slot in range(len(units)):
        if units[slot].alive:
            _move(units[slot], ground, rules)
            units[slot].cover = ground_under(units[slot], ground, rules).cover
            units[slot].incoming = 0.0
    for slot in range(len(units)):
        if units[slot].alive:
            _shoot(units, slot, rules)
    for slot in range(len(units)):
        if units[slot].alive:
            _take_damage(units[slot])


@inlined
def _move(unit: Record, ground: np.ndarray, rules: Rules) -> None:
    if unit.rotate:
        sin = math.sin(c.TURN_RAD * unit.rotate)
        unit.cos, unit.sin = turned(unit, math.sqrt(1 - sin * sin), sin)
    if unit.move:
        slowing = (1 - rules.hill_speed_factor) * ground_under(unit, ground, rules).elevation
        step = c.STEP_M * unit.move * (1 - slowing)
        unit.x = min(max(unit.x + step * unit.cos, 0.0), rules.width)
        unit.y = min(max(unit.y + step * unit.sin, 0.0), rules.height)


@inlined
def _shoot(units: np.ndarray, slot: int, rules: Rules) -> None:
    unit = units[slot]
    unit.target, unit.shot = NOBODY, 0.0
    if unit.fire:
        unit.target = nearest_enemy(units, slot, rules.n_blue, c.FIRE_RANGE_M, c.FIRE_ARC_COS)
    if unit.target != NOBODY:
        target = units[unit.target]
        distance, facing, _ = sighting(target, unit)
        exposure = _aspect(facing) * (1 - target.cover)
        volley = c.VOLLEY * unit.fire * unit.strength
        unit.shot = volley * (1 - distance / c.FIRE_RANGE_M) * exposure
        target.incoming += unit.shot


@inlined
def _aspect(facing: float) -> float:
    """`facing` is the cosine of the shooter's bearing from the target's heading."""
    if facing > c.FRONT_COS:
        return 1.0
    return c.REAR_FACTOR if facing < c.REAR_COS else c.FLANK_FACTOR


@inlined
def _take_damage(unit: Record) -> None:
    unit.loss = min(unit.incoming, unit.strength)
    unit.strength -= unit.loss
    change = -c.MORALE_PER_LOSS * unit.loss if unit.loss > 0 else c.MORALE_RECOVERY
    unit.morale = min(max(unit.morale + change, 0.0), 1.0)


@inlined
def dealt(unit: Record, units: np.ndarray) -> float:
    """The damage that a unit did. Shooters that destroy a target share its last strength."""
    if unit.shot <= 0:
        return 0.0
    return unit.shot * units[unit.target].loss / units[unit.target].incoming


@inlined
def stays(unit: Record, tick: int) -> bool:
    """Whether a unit is neither destroyed nor routed in this tick."""
    if unit.strength <= c.DESTROYED_STRENGTH:
        return False
    return unit.morale >= c.ROUT_MORALE or roll(unit, tick, ROUT) >= 1 - unit.morale / c.ROUT_MORALE


@inlined
def roll(unit: Record, tick: int, draw: int) -> float:
    """A number in [0, 1) from the unit's own stream, so that swapped sides replay exactly."""
    return uniform(unit.luck, tick * DRAWS_PER_TICK + draw, 0.0, 1.0)


@inlined
def close_in(unit: Record, enemy: Record, speed: float, distant_fire: float) -> Action:
    """Turn to the enemy, advance until it is close, and then stand and fire."""
    distance, ahead, left = sighting(unit, enemy)
    distant = distance > c.SCRIPT_STANDOFF_M
    move = speed if distant and ahead > c.SCRIPT_ADVANCE_COS else 0.0
    return move, turn_towards(ahead, left), distant_fire if distant else 1.0
