"""The structured dtypes and codes that hold a battle's state."""

import numpy as np

# A unit's `behaviour` is one of the six options, one of the four scripts, or STEERED.
ADVANCE, DEFEND, FLANK_LEFT, FLANK_RIGHT, WITHDRAW, CONCENTRATE = range(6)
STATIONARY, RANDOM, LINE, VETERAN = range(6, 10)

# The thresholds whose crossing can end an order, as bits.
SHAKEN, WEAK, RALLIED = 1, 2, 4


UNIT = np.dtype(
    [
        ("alive", "i8"),
        ("luck", "i8"),  # the key of its own random stream
        ("x", "f8"),
        ("y", "f8"),
        ("cos", "f8"),  # of the heading
        ("sin", "f8"),
        ("strength", "f8"),
        ("morale", "f8"),
        ("cover", "f8"),  # of the ground on which it stands
        # Its order
        ("behaviour", "i8"),
        ("ticks_left", "i8"),
        ("endings", "i8"),  # the thresholds that end the order
        ("past", "i8"),  # the thresholds that the unit is already beyond
        ("order", "i8"),  # what a learned battalion has been told
        ("command", "i8"),  # what its learned brigade has been told
        # This tick
        ("move", "f8"),
        ("rotate", "f8"),
        ("fire", "f8"),
        ("target", "i8"),
        ("shot", "f8"),
        ("incoming", "f8"),
        ("loss", "f8"),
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
