"""What an order asks of a learned subordinate, and how far a battalion falls short of it.

Orders are relative to the nearest enemy, whose direction the commander passes down with them.
"""

import math

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.chance import subkey
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.engine import records as r
from opencda_marl.worlds.wargames.common.constants import STEP_M
from opencda_marl.worlds.wargames.common.engine.geometry import ALL_ROUND, NOBODY, nearest_enemy
from opencda_marl.worlds.wargames.common.engine.records import Rules

CLOSE_ENOUGH_M = 50.0  # an advance stops this far from the enemy
RALLIED_M = 25.0  # to concentrate fire, battalions gather this close to the middle of their side
EASING_M = 25.0  # a battalion slows down over this distance before it stops
FACING_WEIGHT = 0.3
ORDER_TICKS = 40  # how long a random order stands in a subordinate's training
_ORDERS = -2  # a subkey of a unit's random key that no tick uses


@kernel
def intents(units: np.ndarray, orders: np.ndarray, rules: Rules) -> np.ndarray:
    """[worlds, n_blue, 2] of x + iy: the ordered velocity (1 is full speed) and heading."""
    found = np.zeros((len(units), rules.n_blue, 2), np.complex128)
    for world in range(len(units)):
        army, middle, alive = units[world], 0j, 0
        for unit in army[: rules.n_blue]:
            middle, alive = middle + unit.alive * complex(unit.x, unit.y), alive + unit.alive
        for slot in range(rules.n_blue):
            enemy = nearest_enemy(army, slot, rules.n_blue, math.inf, ALL_ROUND)
            if army[slot].alive and enemy != NOBODY:
                here = complex(army[slot].x, army[slot].y)
                to_enemy = complex(army[enemy].x, army[enemy].y) - here
                found[world, slot] = _intent(orders[world, slot], to_enemy, middle / alive - here)
    return found


@kernel
def _intent(order: int, to_enemy: complex, to_friends: complex) -> tuple[complex, complex]:
    front = to_enemy / max(abs(to_enemy), 1e-9)
    if order == r.ADVANCE:
        return _towards(to_enemy, CLOSE_ENOUGH_M), front
    if order == r.FLANK_LEFT or order == r.FLANK_RIGHT:
        return front * (1j if order == r.FLANK_LEFT else -1j), front
    if order == r.WITHDRAW:
        return -front, front
    return _towards(to_friends, RALLIED_M) if order == r.CONCENTRATE else 0j, front


@kernel
def _towards(offset: complex, near_m: float) -> complex:
    return offset / max(abs(offset), 1e-9) * min(max(abs(offset) - near_m, 0) / EASING_M, 1)


def shortfall(intent: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How far each battalion fell short of its order, in ticks. It is 0 if it obeyed exactly."""
    course, front = intent[..., 0], intent[..., 1]
    ticks = after["ticks"] - before["ticks"]
    moved = (after["x"] - before["x"] + 1j * (after["y"] - before["y"])) / STEP_M
    facing = after["cos"] * front.real + after["sin"] * front.imag
    return np.abs(moved - ticks * course) + FACING_WEIGHT * ticks * (1 - facing)


def order_features(intent: np.ndarray, orders: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """The `order` feature of some battalions."""
    course, front = (intent * headings.conj()[:, None]).T
    directions = course.real, course.imag, front.real, front.imag, np.angle(front) * 2 / np.pi
    return np.column_stack([orders[:, None] == np.arange(len(c.OPTION_NAMES)), *directions])


@kernel
def random_orders(blue: np.ndarray, ticks: np.ndarray, formation: int) -> np.ndarray:
    """An order for each group of `formation` battalions. Half the time, all get the same one."""
    orders = np.empty(blue.shape, np.int64)
    for world in range(len(blue)):
        side = subkey(blue[world, 0].luck, _ORDERS)
        spell = subkey(side, (ticks[world] + side % ORDER_TICKS) // ORDER_TICKS)
        for slot in range(blue.shape[1]):
            drawn = subkey(spell, slot // formation if spell % 2 else 0)
            orders[world, slot] = drawn % len(c.OPTION_NAMES)
    return orders
