"""What is close to a formation: its own state, the units around it and its order.

Each kernel fills one record for each formation, whose fields `spec` lists.
"""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.wargames.campaign.constants import FIELD_M, SCRIPT_ENGAGES_M
from opencda_marl.worlds.wargames.campaign.observation.formations import is_outside, nearness
from opencda_marl.worlds.wargames.campaign.spec import CONTACT_M
from opencda_marl.worlds.wargames.common.engine.geometry import sighting, squared_distance
from opencda_marl.worlds.wargames.common.engine.records import Record


@kernel
def measure_status(units: np.ndarray, rows: np.ndarray, found: np.ndarray) -> None:
    for row, own in enumerate(rows):
        army, seen = units[own.world], found[row]
        seen.strength = own.strength / (own.stop - own.first)
        seen.morale, seen.spread = own.morale, own.spread
        seen.depth = FIELD_M / 2 + own.side * (own.x - FIELD_M / 2)
        seen.off_centre = abs(own.y - FIELD_M / 2)
        seen.faces_forward = own.side * own.cos
        seen.faces_inward = own.sin if own.y < FIELD_M / 2 else -own.sin
        friends = enemies = 0.0
        for slot in range(own.first_friend, own.stop_friend):
            friends += _weight_near(own, army[slot])
        for slot in range(own.first_enemy, own.stop_enemy):
            enemies += army[slot].seen * _weight_near(own, army[slot])
        seen.friends_near, seen.enemies_near = friends, enemies
        seen.odds = (friends - enemies) / max(friends + enemies, 1e-9)


@inlined
def _weight_near(own: Record, unit: Record) -> float:
    return unit.strength * nearness(squared_distance(own, unit), SCRIPT_ENGAGES_M)


@kernel
def measure_order(
    units: np.ndarray, objectives: np.ndarray, rows: np.ndarray, found: np.ndarray
) -> None:
    for row, own in enumerate(rows):
        objective, seen = objectives[own.world, units[own.world, own.first].order], found[row]
        seen.distance, seen.ahead, seen.left = sighting(own, objective)
        seen.bearing = math.atan2(seen.left, seen.ahead)
        seen.holder = own.side * objective.holder


@kernel
def measure_nearest_enemy(units: np.ndarray, rows: np.ndarray, found: np.ndarray) -> None:
    slots, squares = np.empty(1, np.int64), np.empty(1)
    for row, own in enumerate(rows):
        found[row].distance = CONTACT_M
        if _nearest(own, units[own.world], True, CONTACT_M, slots, squares, 1):
            _sight(own, units[own.world, slots[0]], -1, found[row])


@kernel
def measure_neighbours(
    units: np.ndarray, rows: np.ndarray, radius_m: float, found: np.ndarray
) -> np.ndarray:
    """Write friends and then enemies, each from the farthest, and return how many there are."""
    limit, counts = found.shape[1], np.zeros(len(rows), np.int64)
    enemies, friends = np.empty(limit, np.int64), np.empty(limit, np.int64)
    squares = np.empty(limit)
    for row, own in enumerate(rows):
        army = units[own.world]
        hostile = _nearest(own, army, True, radius_m, enemies, squares, limit - limit // 2)
        if hostile:
            friendly = _nearest(own, army, False, radius_m, friends, squares, limit // 2)
            counts[row] = friendly + hostile
            for rank in range(friendly):
                _sight(own, army[friends[rank]], 1, found[row, friendly - 1 - rank])
            for rank in range(hostile):
                _sight(own, army[enemies[rank]], -1, found[row, counts[row] - 1 - rank])
    return counts


@inlined
def _nearest(
    own: Record,
    units: np.ndarray,
    hostile: bool,
    radius_m: float,
    slots: np.ndarray,
    squares: np.ndarray,
    most: int,
) -> int:
    """Sorts the nearest friends or visible enemies into `slots`, and returns their count."""
    first, stop = (
        (own.first_enemy, own.stop_enemy) if hostile else (own.first_friend, own.stop_friend)
    )
    count = 0
    for slot in range(first, stop):
        known = units[slot].seen if hostile else units[slot].alive * is_outside(own, slot)
        square = squared_distance(own, units[slot])
        if known and square <= radius_m**2:
            place = count
            while place and squares[place - 1] > square:
                if place < most:
                    slots[place], squares[place] = slots[place - 1], squares[place - 1]
                place -= 1
            if place < most:
                slots[place], squares[place], count = slot, square, min(count + 1, most)
    return count


@inlined
def _sight(own: Record, unit: Record, side: int, seen: Record) -> None:
    seen.side, seen.strength, seen.morale = side, unit.strength, unit.morale
    seen.distance, seen.ahead, seen.left = sighting(own, unit)
    seen.bearing = math.atan2(seen.left, seen.ahead)
    _, seen.faces_us, seen.has_us_left = sighting(unit, own)
