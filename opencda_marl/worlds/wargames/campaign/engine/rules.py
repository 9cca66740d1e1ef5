"""The ticks of a campaign: the combat, and then fog, holding, the score and the result."""

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE, NO_ORDER, RED
from opencda_marl.worlds.wargames.campaign.engine.scripts import march_or_fight
from opencda_marl.worlds.wargames.common.constants import STEP_M
from opencda_marl.worlds.wargames.common.engine import records as r
from opencda_marl.worlds.wargames.common.engine.combat import dealt, move_and_fire, stays
from opencda_marl.worlds.wargames.common.engine.geometry import distance, squared_distance
from opencda_marl.worlds.wargames.common.engine.records import Record, Rules

ARRIVED_M = 100.0  # well inside the objective, so that the reward does not keep units on its rim
OBEDIENT_PACE = 0.25  # the share of full speed that counts as marching; a hilltop allows 0.5


@kernel(parallel=True)
def advance(
    units: np.ndarray,
    battles: np.ndarray,
    objectives: np.ndarray,
    terrain: np.ndarray,
    rules: Rules,
    ticks: int,
    ends_when_settled: bool,
) -> None:
    for world in prange(len(battles)):
        battle = battles[world]
        for _ in range(ticks):
            if battle.outcome == r.ONGOING:
                _play_tick(units[world], battle, objectives[world], terrain[world], rules)
                if ends_when_settled or battle.tick == rules.max_steps:
                    battle.outcome = _outcome(units[world], battle, objectives[world], rules)


@inlined
def _play_tick(
    units: np.ndarray, battle: Record, objectives: np.ndarray, ground: np.ndarray, rules: Rules
) -> None:
    for slot in range(len(units)):
        unit = units[slot]
        if unit.alive:
            if unit.behaviour != r.STEERED:
                unit.move, unit.rotate, unit.fire = march_or_fight(
                    units, slot, objectives, rules.n_blue
                )
            unit.to_order = distance(unit, objectives[unit.order])
            unit.to_command = distance(unit, objectives[unit.command])
    move_and_fire(units, ground, rules)
    for slot in range(len(units)):
        if units[slot].alive:
            _note_obedience(units[slot], BLUE if slot < rules.n_blue else RED, objectives)
    _count_losses(units, battle.tick)
    _update_sightings(units, battle.tick + 1, rules.n_blue)
    for number in range(c.OBJECTIVES):
        _contest(objectives[number], number, units, battle, rules)
    battle.tick += 1


@inlined
def _note_obedience(unit: Record, side: int, objectives: np.ndarray) -> None:
    unit.ticks += 1
    if unit.order != NO_ORDER:
        aim = objectives[unit.order]
        progress = _progress(unit, side, aim, unit.to_order)
        unit.followed_order += progress
        unit.ordered_ticks += 1
        unit.obedient_ticks += _is_on(unit, aim) or progress >= OBEDIENT_PACE
    if unit.command != NO_ORDER:
        unit.followed_command += _progress(unit, side, objectives[unit.command], unit.to_command)
        unit.commanded_ticks += 1
        unit.passed_on_ticks += unit.order == unit.command


@inlined
def _progress(unit: Record, side: int, objective: Record, was_away: float) -> float:
    """The share of full speed at which a unit closed on an objective, or 1 if it holds it.

    Standing on it without holding it earns nothing, or both sides would sit there out of range.
    """
    away = distance(unit, objective)
    if away <= ARRIVED_M:
        return 1.0 if objective.holder == side else 0.0
    return (was_away - away) / STEP_M


@inlined
def _count_losses(units: np.ndarray, tick: int) -> None:
    """A unit that leaves takes its strength with it, and those who hit it share the credit."""
    for slot in range(len(units)):
        unit = units[slot]
        if unit.alive and not stays(unit, tick):
            unit.loss += unit.strength
            unit.strength = 0.0
    for slot in range(len(units)):
        unit = units[slot]
        if unit.alive:
            unit.dealt += dealt(unit, units)
            unit.suffered += unit.loss
            if not unit.strength:
                unit.alive, unit.shot = 0, 0.0
                unit.seen_strength *= not unit.seen  # the enemy knows only of a loss that it saw


@inlined
def _update_sightings(units: np.ndarray, tick: int, n_blue: int) -> None:
    for slot in range(len(units)):
        units[slot].seen = 0
    for blue in range(n_blue):
        if units[blue].alive:
            for red in range(n_blue, len(units)):
                if units[red].alive and squared_distance(units[blue], units[red]) <= c.SIGHT_M**2:
                    units[blue].seen = units[red].seen = 1
    for slot in range(len(units)):
        unit = units[slot]
        if unit.seen:
            unit.seen_at, unit.seen_x, unit.seen_y = tick, unit.x, unit.y
            unit.seen_cos, unit.seen_sin, unit.seen_strength = unit.cos, unit.sin, unit.strength


@inlined
def _contest(
    objective: Record, number: int, units: np.ndarray, battle: Record, rules: Rules
) -> None:
    """Give an objective to a side that is alone on it, and score it for its holder."""
    blue, red = 0, 0
    for slot in range(rules.n_blue):
        blue += _is_on(units[slot], objective)
    for slot in range(rules.n_blue, len(units)):
        red += _is_on(units[slot], objective)
    side = BLUE if blue else RED
    if (blue > 0) != (red > 0) and objective.holder != side:
        gain = (side - objective.holder) * objective.worth * (1 - battle.tick / rules.max_steps)
        objective.holder, objective.taken_at = side, battle.tick
        battle.final_lead += gain
        _credit(objective, 1 << number, units, rules.n_blue, gain)
    battle.blue_points += objective.points * (objective.holder == BLUE)
    battle.red_points += objective.points * (objective.holder == RED)


@kernel
def _credit(objective: Record, bit: int, units: np.ndarray, n_blue: int, gain: float) -> None:
    """The units that take an objective share the gain, and those that had taken it the loss."""
    for first, stop, change in ((0, n_blue, gain), (n_blue, len(units), -gain)):
        sharing = 0
        for slot in range(first, stop):
            if change > 0:
                units[slot].took |= bit * _is_on(units[slot], objective)
            sharing += units[slot].took & bit > 0
        for slot in range(first, stop):
            if units[slot].took & bit:
                units[slot].captured += max(change, 0) * (stop - first) / sharing
                units[slot].forfeited += max(-change, 0) * (stop - first) / sharing
                units[slot].took ^= bit * (change < 0)


@inlined
def _is_on(unit: Record, objective: Record) -> int:
    return unit.alive * (squared_distance(unit, objective) <= c.HOLDING_M**2)


@inlined
def _outcome(units: np.ndarray, battle: Record, objectives: np.ndarray, rules: Rules) -> int:
    """The result is known at the last tick, or as soon as the side behind cannot catch up."""
    held, blue_left, red_left = 0, 0, 0
    for number in range(c.OBJECTIVES):
        held += objectives[number].holder * objectives[number].points
    for slot in range(len(units)):
        blue_left += units[slot].alive * (slot < rules.n_blue)
        red_left += units[slot].alive * (slot >= rules.n_blue)
    lead, remaining = battle.blue_points - battle.red_points, rules.max_steps - battle.tick
    if lead + remaining * (-battle.points if red_left else held) > 0:
        return r.BLUE_WON
    if lead + remaining * (battle.points if blue_left else held) < 0:
        return r.RED_WON
    return r.ONGOING if remaining else r.DRAWN
