"""Kernels that write what Blue observes. Red's observations are Blue's after a swap of sides."""

import math

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.common.engine.geometry import (
    ALL_ROUND,
    NOBODY,
    nearest_enemy,
    sighting,
    strip,
    turned,
)
from opencda_marl.worlds.wargames.common.engine.records import Record, Rules


@kernel
def write_battalions(
    rows: np.ndarray, units: np.ndarray, worlds: np.ndarray, slots: np.ndarray, rules: Rules
) -> None:
    for row in range(len(rows)):
        army, own = units[worlds[row]], slots[row]
        if not army[own].alive:
            continue
        _write_own(rows[row], 0, army[own], rules)
        for slot in range(len(army)):
            if slot != own and army[slot].alive:
                at = c.OWN_SIZE + c.CONTACT_SIZE * (slot if slot < own else slot - 1)
                reach = rules.visibility_radius if slot >= rules.n_blue else math.inf
                _write_contact(rows[row], at, army[own], army[slot], rules, reach, True)


@kernel
def write_states(rows: np.ndarray, units: np.ndarray, rules: Rules) -> None:
    for world in range(len(units)):
        for slot in range(units.shape[1]):
            if units[world, slot].alive:
                _write_own(rows[world], c.OWN_SIZE * slot, units[world, slot], rules)


@kernel
def write_engagements(rows: np.ndarray, units: np.ndarray, rules: Rules) -> None:
    """[worlds, units, 7]: how each unit stands towards its nearest enemy."""
    for world in range(len(units)):
        army = units[world]
        for slot in range(len(army)):
            unit, row = army[slot], rows[world, slot]
            enemy = nearest_enemy(army, slot, rules.n_blue, math.inf, ALL_ROUND)
            if unit.alive and enemy != NOBODY:
                row[0], row[1], row[2] = unit.strength, unit.morale, unit.cover
                row[3], row[4], row[5] = sighting(unit, army[enemy])
                row[6] = sighting(army[enemy], unit)[1]


@kernel
def write_sectors(rows: np.ndarray, units: np.ndarray, rules: Rules) -> None:
    """Blue's share of the strength in each strip across the x axis."""
    sectors = rows.shape[1]
    for world in range(len(units)):
        blue, both = np.zeros(sectors), np.zeros(sectors)
        for slot in range(units.shape[1]):
            unit = units[world, slot]
            sector = strip(unit.x, rules.width, sectors)
            both[sector] += unit.alive * unit.strength
            blue[sector] += unit.alive * unit.strength * (slot < rules.n_blue)
        for sector in range(sectors):
            rows[world, sector] = blue[sector] / both[sector] if both[sector] else 0.5


@kernel
def write_threats(rows: np.ndarray, units: np.ndarray, rules: Rules, world_frame: bool) -> None:
    """Each Blue unit's nearest enemy, even if the fog hides it."""
    for world in range(len(units)):
        army = units[world]
        for slot in range(rules.n_blue):
            at = c.CONTACT_SIZE * slot
            enemy = nearest_enemy(army, slot, rules.n_blue, math.inf, ALL_ROUND)
            if army[slot].alive and enemy != NOBODY:
                _write_contact(
                    rows[world], at, army[slot], army[enemy], rules, math.inf, world_frame
                )
            else:
                rows[world, at] = 1.0


@kernel
def merge_brigades(brigades: np.ndarray, units: np.ndarray, brigade_of: np.ndarray) -> None:
    """Write each brigade as one unit with the means of its live battalions. `alive` counts them."""
    for world in range(len(units)):
        for slot in range(units.shape[1]):
            if units[world, slot].alive:
                _add_battalion(brigades[world, brigade_of[slot]], units[world, slot])
        for brigade in brigades[world]:
            heading = math.atan2(brigade.sin, brigade.cos)
            brigade.cos, brigade.sin = math.cos(heading), math.sin(heading)


@kernel
def _add_battalion(brigade: Record, unit: Record) -> None:
    brigade.alive += 1
    brigade.x += (unit.x - brigade.x) / brigade.alive
    brigade.y += (unit.y - brigade.y) / brigade.alive
    brigade.strength += (unit.strength - brigade.strength) / brigade.alive
    brigade.morale += (unit.morale - brigade.morale) / brigade.alive
    brigade.cos += unit.cos
    brigade.sin += unit.sin


@kernel
def _write_own(row: np.ndarray, at: int, unit: Record, rules: Rules) -> None:
    row[at], row[at + 1] = unit.x / rules.width, unit.y / rules.height
    row[at + 2], row[at + 3] = unit.cos, unit.sin
    row[at + 4], row[at + 5] = unit.strength, unit.morale


@kernel
def _write_contact(
    row: np.ndarray,
    at: int,
    unit: Record,
    other: Record,
    rules: Rules,
    reach: float,
    world_frame: bool,
) -> None:
    distance, cos, sin = sighting(unit, other)
    if distance > reach:
        row[at] = 1.0
        return
    if world_frame:
        cos, sin = turned(unit, cos, sin)
    row[at] = distance / math.sqrt(rules.width**2 + rules.height**2)
    row[at + 1], row[at + 2] = cos, sin
    row[at + 3], row[at + 4] = other.strength, other.morale
