"""Distances, directions and terrain on the battlefield, from one unit's point of view."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.wargames.battle.constants import CELLS, TURN_RAD
from opencda_marl.worlds.wargames.battle.engine.records import Record, Rules

NOBODY = -1
ALL_ROUND = -2.0  # below any cosine
_FULL_TURN_SLOPE = math.tan(TURN_RAD)


@inlined
def strip(position: float, extent: float, strips: int) -> int:
    """Which of some equal strips a position lies in; the far edge belongs to the last."""
    return min(int(position * (strips / extent)), strips - 1)


@inlined
def ground_under(unit: Record, ground: np.ndarray, rules: Rules) -> Record:
    return ground[strip(unit.y, rules.height, CELLS), strip(unit.x, rules.width, CELLS)]


@inlined
def sighting(unit: Record, other: Record) -> tuple[float, float, float]:
    """The distance, and the bearing's cosine and sine from the heading. On one spot it is ahead."""
    dx, dy = other.x - unit.x, other.y - unit.y
    distance = math.sqrt(dx * dx + dy * dy)
    if distance == 0:
        return 0.0, 1.0, 0.0
    ahead, left = dx * unit.cos + dy * unit.sin, dy * unit.cos - dx * unit.sin
    return distance, ahead / distance, left / distance


@inlined
def turned(unit: Record, cos: float, sin: float) -> tuple[float, float]:
    """The direction, in the world's frame, that lies at an angle from the unit's heading."""
    return cos * unit.cos - sin * unit.sin, sin * unit.cos + cos * unit.sin


@inlined
def nearest_enemy(units: np.ndarray, slot: int, n_blue: int, reach: float, arc_cos: float) -> int:
    """The slot of the nearest live enemy within a distance and an arc; the first among equals."""
    unit, nearest, least = units[slot], NOBODY, reach * reach
    first, last = (n_blue, len(units)) if slot < n_blue else (0, n_blue)
    for other in range(last - 1, first - 1, -1):
        enemy = units[other]
        squared = (enemy.x - unit.x) ** 2 + (enemy.y - unit.y) ** 2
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
