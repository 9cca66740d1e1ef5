"""The fixed yardsticks: two rules that give orders, and the battalion that carries them out."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.chance import subkey
from opencda_marl.worlds.wargames.battle.constants import SCRIPT_ADVANCE_COS
from opencda_marl.worlds.wargames.battle.engine.behaviours import Action, close_in
from opencda_marl.worlds.wargames.battle.engine.geometry import (
    ALL_ROUND,
    NOBODY,
    nearest_enemy,
    sighting,
    turn_towards,
)
from opencda_marl.worlds.wargames.battle.engine.records import Record
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.engine.geometry import distance, renumbered
from opencda_marl.worlds.wargames.campaign.engine.records import NO_ORDER

NEAREST, MASS, AT_RANDOM = range(3)
REDS_OWN = 3  # the one that each battle has drawn
VARIED = 4  # each battle and side draws one of the first three, to train subordinates under
RANDOM_ORDER_SPELLS = 3  # a random order stands for this many rounds of orders


@inlined
def march_or_fight(units: np.ndarray, slot: int, objectives: np.ndarray, n_blue: int) -> Action:
    unit = units[slot]
    if unit.seen:  # sight is mutual, so an unseen unit has no enemy near
        enemy = nearest_enemy(units, slot, n_blue, c.SCRIPT_ENGAGES_M, ALL_ROUND)
        if enemy != NOBODY:
            return close_in(unit, units[enemy])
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
        if script == REDS_OWN:
            rule = battle.script % len(c.SCRIPTS)
        elif script == VARIED:
            rule = luck % (AT_RANDOM + 1)
        if rule == AT_RANDOM:
            key = subkey(luck, own.first - own.first_friend)
            spell = (battle.tick // c.ORDER_TICKS + key % 64) // RANDOM_ORDER_SPELLS
            orders[row] = subkey(key, spell) % c.OBJECTIVES
        else:
            orders[row] = _most_wanted(own, units[own.world], objectives[own.world], rule)
    return orders


@inlined
def _most_wanted(own: Record, units: np.ndarray, objectives: np.ndarray, rule: int) -> int:
    """A side that holds everything chooses among all."""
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
