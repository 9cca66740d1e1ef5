"""The structured dtypes and codes that hold a battle's state."""

import numpy as np

from opencda_marl.worlds.wargames.common.engine.records import COMBAT

# A unit's `behaviour` is one of the six options, one of the four scripts, or STEERED.
ADVANCE, DEFEND, FLANK_LEFT, FLANK_RIGHT, WITHDRAW, CONCENTRATE = range(6)
STATIONARY, RANDOM, LINE, VETERAN = range(6, 10)

# The thresholds whose crossing can end an order, as bits.
SHAKEN, WEAK, RALLIED = 1, 2, 4


UNIT = np.dtype(
    [
        *COMBAT,
        # Its order
        ("ticks_left", "i8"),
        ("endings", "i8"),  # the thresholds that end the order
        ("past", "i8"),  # the thresholds that the unit is already beyond
        ("order", "i8"),  # what a learned battalion has been told
        ("command", "i8"),  # what its learned brigade has been told
        ("reward", "f8"),  # since the latest decision
        # Since the start
        ("earned", "f8"),
        ("ticks", "i8"),
    ]
)

BATTLE = np.dtype(
    [
        ("episode", "i8"),
        ("script", "i8"),  # the behaviour of a scripted Red
        ("snapshot", "i8"),  # in self-play, Red's place in the pool, from 1; 0 for the script
        ("tick", "i8"),
        ("decided_at", "i8"),  # the tick of the latest decision
        ("outcome", "i8"),
        ("earned", "f8"),  # by Blue's commander
    ]
)
