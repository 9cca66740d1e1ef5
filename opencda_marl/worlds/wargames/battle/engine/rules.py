"""One tick of one battle: the combat, and then the rewards and the result."""

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.common.engine import records as r
from opencda_marl.worlds.wargames.common.engine.combat import dealt, move_and_fire, stays
from opencda_marl.worlds.wargames.common.engine.records import Record, Rules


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
def _outcome(blue_left: bool, red_left: bool, out_of_time: bool) -> int:
    if blue_left and red_left:
        return r.DRAWN if out_of_time else r.ONGOING
    if blue_left:
        return r.BLUE_WON
    return r.RED_WON if red_left else r.DRAWN


@inlined
def _award_victory(units: np.ndarray, battle: Record, rules: Rules) -> float:
    """Pay the units that began the deciding tick. Returns Blue's share."""
    if battle.outcome != r.BLUE_WON and battle.outcome != r.RED_WON:
        return 0.0
    blue_share = c.WIN_REWARD if battle.outcome == r.BLUE_WON else -c.WIN_REWARD
    for slot in range(len(units)):
        if units[slot].ticks == battle.tick:
            _pay(units[slot], blue_share if slot < rules.n_blue else -blue_share)
    return blue_share


@inlined
def _pay(unit: Record, reward: float) -> None:
    unit.reward += reward
    unit.earned += reward
