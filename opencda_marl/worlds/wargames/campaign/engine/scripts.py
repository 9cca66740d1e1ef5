"""The scripted opponents: two rules that give orders, and the battalion that carries them out."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.chance import subkey
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE, NO_ORDER
from opencda_marl.worlds.wargames.common.constants import SCRIPT_ADVANCE_COS
from opencda_marl.worlds.wargames.common.engine.combat import close_in
from opencda_marl.worlds.wargames.common.engine.geometry import (
    ALL_ROUND,
    NOBODY,
    distance,
    nearest_enemy,
    sighting,
    turn_towards,
)
from opencda_marl.worlds.wargames.common.engine.records import Action, Record

NEAREST, MASS, AT_RANDOM = range(3)
REDS_SCRIPT = 3  # the script that each episode has drawn for Red
VARIED = 4  # each side draws one of the first three in each episode; subordinates train under it
RANDOM_ORDER_ROUNDS = 3  # a random order stands for this many rounds of orders


@inlined
def renumbered(objective: int, side: int) -> int:
    """Convert a side's own number for an objective to Blue's number, or back."""
    return objective if side == BLUE else c.AS_BLUE_NUMBERS_THEM[objective]


@inlined
def march_or_fight(units: np.ndarray, slot: int, objectives: np.ndarray, n_blue: int) -> Action:
    unit = units[slot]
    if unit.seen:  # sight is mutual, so an unseen unit has no enemy near
        enemy = nearest_enemy(units, slot, n_blue, c.SCRIPT_ENGAGES_M, ALL_ROUND)
        if enemy != NOBODY:
            return close_in(unit, units[enemy], 1.0, 1.0)
    if unit.order == NO_ORDER:
        return 0.0, 0.0, 0.0
    away, ahead, left = sighting(unit, objectives[unit.order])
    if away <= c.SCRIPT_HALTS_M:
        return 0.0, 0.0, 0.0
    return 1.0 if ahead > SCRIPT_ADVANCE_COS else 0.0, turn_towards(ahead, left), 0.0


@kernel
def scripted_orders(
    units: np.ndarray, battles: np.ndarray, objectives: np.ndarray, rows: np.ndarray, script: int
) -> np.ndarray:
    """An objective for each formation, by its own side's numbers."""
    orders = np.empty((len(rows), 1), np.int64)
    for row, own in enumerate(rows):
        battle, rule = battles[own.world], script
        luck = subkey(battle.luck, own.side)
        if script == REDS_SCRIPT:
            rule = battle.script % len(c.SCRIPTS)
        elif script == VARIED:
            rule = luck % (AT_RANDOM + 1)
        if rule == AT_RANDOM:
            key = subkey(luck, own.first - own.first_friend)
            spell = (battle.tick // c.ORDER_TICKS + key % 64) // RANDOM_ORDER_ROUNDS
            orders[row] = subkey(key, spell) % c.OBJECTIVES
        else:
            orders[row] = _most_wanted(own, units[own.world], objectives[own.world], rule)
    return orders


@inlined
def _most_wanted(own: Record, units: np.ndarray, objectives: np.ndarray, rule: int) -> int:
    """The best objective that the side does not hold, or the best of all if it holds every one."""
    best, most = 0, (False, -math.inf)
    for number in range(c.OBJECTIVES):
        objective = objectives[renumbered(number, own.side)]
        if rule == NEAREST:
            appeal = -distance(own, objective)
        else:
            appeal = objective.worth / (_mean_distance(own, units, objective) + c.MASS_OFFSET_M)
        if (objective.holder != own.side, appeal) > most:
            best, most = number, (objective.holder != own.side, appeal)
    return best


@inlined
def _mean_distance(own: Record, units: np.ndarray, objective: Record) -> float:
    total, alive = 0.0, 0
    for slot in range(own.first_friend, own.stop_friend):
        total += units[slot].alive * distance(units[slot], objective)
        alive += units[slot].alive
    return total / max(alive, 1)
