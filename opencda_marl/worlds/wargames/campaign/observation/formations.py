"""Summarises a formation, which is the run of battalions that one agent decides for."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE, RED
from opencda_marl.worlds.wargames.common.engine.records import Record

LEAST_WEIGHT = 1e-9  # so that a formation with nobody left stays where its battalions fell


@kernel
def describe(units: np.ndarray, n_blue: int, rows: np.ndarray) -> None:
    """Fill in formations of which only the world and the slots are given."""
    for own in rows:
        army, is_blue = units[own.world], own.first < n_blue
        own.side = BLUE if is_blue else RED
        own.first_friend, own.stop_friend = (0, n_blue) if is_blue else (n_blue, len(army))
        own.first_enemy, own.stop_enemy = (n_blue, len(army)) if is_blue else (0, n_blue)
        own.x, own.y, own.spread, own.strength = body(army, own.first, own.stop)
        cos = sin = morale = 0.0
        for slot in range(own.first, own.stop):
            unit, weight = army[slot], army[slot].strength + LEAST_WEIGHT
            cos, sin = cos + weight * unit.cos, sin + weight * unit.sin
            morale += unit.strength * unit.morale
        length = math.sqrt(cos * cos + sin * sin)
        own.cos, own.sin = (cos / length, sin / length) if length else (float(own.side), 0.0)
        own.morale = morale / max(own.strength, LEAST_WEIGHT)


@inlined
def body(units: np.ndarray, first: int, stop: int) -> tuple[float, float, float, float]:
    """The middle of some battalions, their spread about it, and their total strength."""
    x = y = squares = total = strength = 0.0
    for slot in range(first, stop):
        unit, weight = units[slot], units[slot].strength + LEAST_WEIGHT
        x, y, total = x + weight * unit.x, y + weight * unit.y, total + weight
        squares += weight * (unit.x**2 + unit.y**2)
        strength += unit.strength
    x, y = x / total, y / total
    return x, y, math.sqrt(max(squares / total - x * x - y * y, 0.0)), strength


@inlined
def is_outside(own: Record, slot: int) -> bool:
    return slot < own.first or slot >= own.stop


@inlined
def nearness(squared_m: float, radius_m: float) -> float:
    """Falls smoothly from 1 to 0, and is a half at the radius."""
    return 1 / (1 + (squared_m / radius_m**2) ** 2)
