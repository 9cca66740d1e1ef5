"""What each battalion has around it, nearest first, for policies in a chain of command.

A battalion measures directions from its heading, and fog hides distant enemies from it. A commander
sees every unit, and measures from each battalion's line to its nearest enemy, as its orders do.
"""

import math

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.common.engine.geometry import (
    ALL_ROUND,
    NOBODY,
    nearest_enemy,
    sighting,
    turned,
)
from opencda_marl.worlds.wargames.common.engine.records import Record, Rules

OWN, ENEMY, ALLY = c.SURROUNDINGS_SIZES
THREAT_DISTANCE = 2  # the column of a battalion's block that holds it
SPAN_M, FAR_M = 300.0, 900.0
FIGHTING_M, FIGHTING_SPAN_M = 170.0, 90.0  # the ranges at which a few metres matter


@kernel
def write_surroundings(rows: np.ndarray, units: np.ndarray, rules: Rules, commander: bool) -> None:
    """[worlds, n_blue, size]. A fallen battalion's block is zero, and its threat is far away."""
    n_blue, count = rules.n_blue, units.shape[1]
    enemies, allies = min(count - n_blue, c.ENEMIES_SHOWN), min(n_blue - 1, c.ALLIES_SHOWN)
    threats, threat_m, apart = np.empty(n_blue, np.int64), np.empty(n_blue), np.empty(count)
    reach = math.inf if commander else rules.visibility_radius
    for world in range(len(units)):
        army = units[world]
        for slot in range(n_blue):
            threats[slot] = threat = nearest_enemy(army, slot, n_blue, reach, ALL_ROUND)
            threat_m[slot] = FAR_M if threat == NOBODY else sighting(army[slot], army[threat])[0]
        for slot in range(n_blue):
            unit, row = army[slot], rows[world, slot]
            row[THREAT_DISTANCE] = 1.0
            if not unit.alive:
                continue
            ahead, left = 1.0, 0.0
            if threats[slot] != NOBODY:
                _, ahead, left = sighting(unit, army[threats[slot]])
            cos, sin = turned(unit, ahead, left) if commander else (unit.cos, unit.sin)
            row[0], row[1], row[2] = unit.strength, unit.morale, 2 * threat_m[slot] / FAR_M - 1
            row[3], row[4], row[5] = ahead, left, _room_behind(unit, cos, sin, rules) / SPAN_M
            for other in range(count):
                distance = math.hypot(army[other].x - unit.x, army[other].y - unit.y)
                seen = other != slot and army[other].alive and (other < n_blue or distance <= reach)
                apart[other] = distance if seen else math.inf
            for at in range(OWN, OWN + ENEMY * enemies, ENEMY):
                other = n_blue + int(np.argmin(apart[n_blue:]))
                if apart[other] < math.inf:
                    _write_place(row, at, unit, army[other], cos, sin)
                    row[at + 3] = max(1 + (FIGHTING_M - apart[other]) / FIGHTING_SPAN_M, 0) / 2
                    if commander:
                        row[at + 4], row[at + 5] = sighting(army[other], unit)[1], army[other].move
                    apart[other] = math.inf
            for at in range(OWN + ENEMY * enemies, OWN + ENEMY * enemies + ALLY * allies, ALLY):
                other = int(np.argmin(apart[:n_blue]))
                if apart[other] < math.inf:
                    _write_place(row, at, unit, army[other], cos, sin)
                    row[at + 3] = (threat_m[other] - threat_m[slot]) / FIGHTING_SPAN_M
                    apart[other] = math.inf


@kernel
def _write_place(
    row: np.ndarray, at: int, unit: Record, other: Record, cos: float, sin: float
) -> None:
    dx, dy = other.x - unit.x, other.y - unit.y
    scale = max(SPAN_M, math.hypot(dx, dy) / 2)
    # The scale grows with the distance, so that tanh keeps the direction of a distant unit.
    row[at], row[at + 1] = other.strength, math.tanh((dx * cos + dy * sin) / scale)
    row[at + 2] = math.tanh((dy * cos - dx * sin) / scale)


@kernel
def _room_behind(unit: Record, cos: float, sin: float, rules: Rules) -> float:
    across = (unit.x if cos > 0 else rules.width - unit.x) / max(abs(cos), 1e-6)
    along = (unit.y if sin > 0 else rules.height - unit.y) / max(abs(sin), 1e-6)
    return min(across, along, SPAN_M)


def sideways_columns(n_blue: int, n_red: int) -> list[int]:
    """The columns of a block whose sign a reflection changes. The nearest ally's comes last."""
    enemies, allies = min(n_red, c.ENEMIES_SHOWN), min(n_blue - 1, c.ALLIES_SHOWN)
    of_allies = [OWN + ENEMY * enemies + ALLY * ally + 2 for ally in reversed(range(allies))]
    return [4, *(OWN + ENEMY * enemy + 2 for enemy in range(enemies)), *of_allies]
