"""Distances, and the numbers by which each side knows the objectives."""

import math

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.wargames.battle.engine.records import Record
from opencda_marl.worlds.wargames.campaign.constants import AS_BLUE_NUMBERS_THEM
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE


@inlined
def squared_distance(one: Record, other: Record) -> float:
    return (one.x - other.x) ** 2 + (one.y - other.y) ** 2


@inlined
def distance(one: Record, other: Record) -> float:
    return math.sqrt(squared_distance(one, other))


@inlined
def renumbered(objective: int, side: int) -> int:
    """From a side's own number to Blue's, or back."""
    return objective if side == BLUE else AS_BLUE_NUMBERS_THEM[objective]
