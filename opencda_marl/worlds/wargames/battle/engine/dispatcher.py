"""The engine's main loop: plays each battle tick by tick until its orders have ended."""

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.engine import records as r
from opencda_marl.worlds.wargames.battle.engine.behaviours import choose_action
from opencda_marl.worlds.wargames.battle.engine.rules import play_tick
from opencda_marl.worlds.wargames.common.constants import ROUT_MORALE
from opencda_marl.worlds.wargames.common.engine.records import ONGOING, Record, Rules


@kernel(parallel=True)
def dispatch(
    units: np.ndarray,
    battles: np.ndarray,
    terrain: np.ndarray,
    rules: Rules,
    pause_every: int,
    awaited: int,
    rewards: np.ndarray,
    underway: np.ndarray,
) -> None:
    """Play each battle until the orders of its first `awaited` units have ended.

    Unless `pause_every` is 0, a battle also stops at each multiple of it, so that Python can steer
    units; `underway` is then true for it. `rewards` gets the commander's reward for each tick.
    """
    for world in prange(len(battles)):
        underway[world] = _play_on(
            units[world],
            battles[world],
            terrain[world],
            rules,
            pause_every,
            awaited,
            rewards[world],
        )


@inlined
def _play_on(
    units: np.ndarray,
    battle: Record,
    ground: np.ndarray,
    rules: Rules,
    pause_every: int,
    awaited: int,
    rewards: np.ndarray,
) -> bool:
    underway = _orders_remain(units, battle, awaited)
    while underway:
        for slot in range(len(units)):
            unit = units[slot]
            if unit.alive:
                unit.move, unit.rotate, unit.fire = choose_action(units, slot, battle.tick, rules)
        elapsed = battle.tick - battle.decided_at
        rewards[elapsed] = play_tick(units, battle, ground, rules)
        for slot in range(len(units)):
            _count_down(units[slot])
        underway = _orders_remain(units, battle, awaited)
        if pause_every and battle.tick % pause_every == 0:
            break
    return underway


@inlined
def _orders_remain(units: np.ndarray, battle: Record, awaited: int) -> bool:
    ticks_left = 0
    for slot in range(awaited):
        ticks_left += units[slot].alive * units[slot].ticks_left
    return battle.outcome == ONGOING and ticks_left > 0


@inlined
def _count_down(unit: Record) -> None:
    """An order ends at its cap, or as a threshold is crossed. The unit then defends."""
    past = thresholds_past(unit.strength, unit.morale)
    crossed, unit.past = past & ~unit.past, past
    if unit.ticks_left:
        unit.ticks_left = 0 if crossed & unit.endings else unit.ticks_left - 1
        if not unit.ticks_left:
            unit.behaviour = r.DEFEND


@inlined
def thresholds_past(strength: float, morale: float) -> int:
    return (
        r.SHAKEN * (morale < ROUT_MORALE)
        | r.WEAK * (strength < c.WEAK_STRENGTH)
        | r.RALLIED * (morale >= c.RALLIED_MORALE)
    )
