"""Distances, directions and the ground, from one unit's point of view."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.wargames.common.constants import CELLS, TURN_RAD
from opencda_marl.worlds.wargames.common.engine.records import Record, Rules

NOBODY = -1
ALL_ROUND = -2.0  # an `arc_cos` that excludes no direction
_FULL_TURN_SLOPE = math.tan(TURN_RAD)


@inlined
def strip(position: float, extent: float, strips: int) -> int:
    """The index of the equal strip that holds a position. The far edge is in the last strip."""
    return min(int(position * (strips / extent)), strips - 1)


@inlined
def ground_under(unit: Record, ground: np.ndarray, rules: Rules) -> Record:
    return ground[strip(unit.y, rules.height, CELLS), strip(unit.x, rules.width, CELLS)]


@inlined
def squared_distance(one: Record, other: Record) -> float:
    return (one.x - other.x) ** 2 + (one.y - other.y) ** 2


@inlined
def distance(one: Record, other: Record) -> float:
    return math.sqrt(squared_distance(one, other))


@inlined
def sighting(unit: Record, other: Record) -> tuple[float, float, float]:
    """The distance to the other, and the cosine and sine of its bearing from the heading."""
    dx, dy = other.x - unit.x, other.y - unit.y
    away = math.sqrt(dx * dx + dy * dy)
    if away == 0:
        return 0.0, 1.0, 0.0  # something on the same spot counts as straight ahead
    ahead, left = dx * unit.cos + dy * unit.sin, dy * unit.cos - dx * unit.sin
    return away, ahead / away, left / away


@inlined
def turned(unit: Record, cos: float, sin: float) -> tuple[float, float]:
    """The direction, in the world's frame, that lies at an angle from the unit's heading."""
    return cos * unit.cos - sin * unit.sin, sin * unit.cos + cos * unit.sin


@inlined
def nearest_enemy(units: np.ndarray, slot: int, n_blue: int, reach: float, arc_cos: float) -> int:
    """The slot of the nearest live enemy within a distance and an arc. The lowest wins a tie."""
    unit, nearest, least = units[slot], NOBODY, reach * reach
    first, last = (n_blue, len(units)) if slot < n_blue else (0, n_blue)
    for other in range(last - 1, first - 1, -1):
        enemy = units[other]
        squared = squared_distance(enemy, unit)
        near = enemy.alive and squared <= least
        if near and (arc_cos == ALL_ROUND or sighting(unit, enemy)[1] >= arc_cos):
            nearest, least = other, squared
    return nearest


@inlined
def turn_towards(ahead: float, left: float) -> float:
    """The `rotate` that faces a bearing soonest."""
    if abs(left) >= ahead * _FULL_TURN_SLOPE:
        return math.copysign(1.0, left)
    return math.atan(left / ahead) / TURN_RAD
