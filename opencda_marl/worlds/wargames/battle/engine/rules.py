"""One tick of one battle: movement, fire, morale and the result."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.engine.chance import ROUT, roll
from opencda_marl.worlds.wargames.battle.engine.geometry import (
    NOBODY,
    ground_under,
    nearest_enemy,
    sighting,
    turned,
)
from opencda_marl.worlds.wargames.battle.engine.records import (
    BLUE_WON,
    DRAWN,
    ONGOING,
    RED_WON,
    Record,
    Rules,
)


@inlined
def play_tick(units: np.ndarray, battle: Record, ground: np.ndarray, rules: Rules) -> float:
    """Carry out every unit's action at once. Returns the reward of Blue's commander."""
    move_and_fire(units, ground, rules)
    blue_reward, blue_left, red_left = 0.0, False, False
    for slot in range(len(units)):
        unit = units[slot]
        if unit.alive:
            reward = c.DAMAGE_REWARD * (dealt(unit, units) - unit.loss) - c.TICK_COST
            _pay(unit, reward)
            unit.ticks += 1
            unit.alive = stays(unit, battle.tick)
            if slot < rules.n_blue:
                blue_reward, blue_left = blue_reward + reward, blue_left or unit.alive > 0
            else:
                red_left = red_left or unit.alive > 0
    battle.tick += 1
    battle.outcome = _outcome(blue_left, red_left, battle.tick >= rules.max_steps)
    reward = blue_reward / rules.n_blue + _award_victory(units, battle, rules)
    battle.earned += reward
    return reward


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
            _suffer(units[slot])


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
def _suffer(unit: Record) -> None:
    unit.loss = min(unit.incoming, unit.strength)
    unit.strength -= unit.loss
    change = -c.MORALE_PER_LOSS * unit.loss if unit.loss > 0 else c.MORALE_RECOVERY
    unit.morale = min(max(unit.morale + change, 0.0), 1.0)


@inlined
def dealt(unit: Record, units: np.ndarray) -> float:
    """Shooters share the credit for a target that had less strength left than they fired."""
    if unit.shot <= 0:
        return 0.0
    return unit.shot * units[unit.target].loss / units[unit.target].incoming


@inlined
def stays(unit: Record, tick: int) -> bool:
    if unit.strength <= c.DESTROYED_STRENGTH:
        return False
    return unit.morale >= c.ROUT_MORALE or roll(unit, tick, ROUT) >= 1 - unit.morale / c.ROUT_MORALE


@inlined
def _outcome(blue_left: bool, red_left: bool, out_of_time: bool) -> int:
    if blue_left and red_left:
        return DRAWN if out_of_time else ONGOING
    if blue_left:
        return BLUE_WON
    return RED_WON if red_left else DRAWN


@inlined
def _award_victory(units: np.ndarray, battle: Record, rules: Rules) -> float:
    """Pay the units that began the deciding tick. Returns Blue's share."""
    if battle.outcome != BLUE_WON and battle.outcome != RED_WON:
        return 0.0
    blue_share = c.WIN_REWARD if battle.outcome == BLUE_WON else -c.WIN_REWARD
    for slot in range(len(units)):
        if units[slot].ticks == battle.tick:
            _pay(units[slot], blue_share if slot < rules.n_blue else -blue_share)
    return blue_share


@inlined
def _pay(unit: Record, reward: float) -> None:
    unit.reward += reward
    unit.earned += reward
