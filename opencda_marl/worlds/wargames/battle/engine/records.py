"""The structured dtypes and codes that hold a battle's state: units, terrain and outcome."""

from typing import Any, NamedTuple

import numpy as np

# One element of a structured array. Kernels read its fields as attributes.
Record = Any

ONGOING, BLUE_WON, RED_WON, DRAWN = range(4)
WINNERS = (None, "blue", "red", "draw")

# What sets a unit's action at each tick: one of the six drills, a script, or the caller.
ADVANCE, DEFEND, FLANK_LEFT, FLANK_RIGHT, WITHDRAW, CONCENTRATE = range(6)
STATIONARY, RANDOM, LINE, VETERAN = range(6, 10)
STEERED = 10

# The thresholds whose crossing can end an order, as bits.
SHAKEN, WEAK, RALLIED = 1, 2, 4


class Rules(NamedTuple):
    """The settings that kernels need. Blue's units come first in every array."""

    n_blue: int
    width: float
    height: float
    max_steps: int
    randomize_terrain: bool
    hill_speed_factor: float
    visibility_radius: float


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
        ("cover", "f8"),  # where it stands
        # Its order
        ("behaviour", "i8"),
        ("ticks_left", "i8"),
        ("endings", "i8"),
        ("past", "i8"),  # the thresholds that it is beyond
        ("order", "i8"),  # what a learned battalion has been told
        ("command", "i8"),  # and its learned brigade
        # This tick
        ("move", "f8"),
        ("rotate", "f8"),
        ("fire", "f8"),
        ("target", "i8"),
        ("shot", "f8"),
        ("incoming", "f8"),
        ("loss", "f8"),
        # Since the latest decision, and since the start
        ("reward", "f8"),
        ("earned", "f8"),
        ("ticks", "i8"),
    ]
)

BATTLE = np.dtype(
    [
        ("episode", "i8"),
        ("script", "i8"),  # Red's
        ("snapshot", "i8"),  # in self-play, Red's place in the pool, from 1; 0 for the script
        ("tick", "i8"),
        ("decided_at", "i8"),  # the tick of the latest decision
        ("outcome", "i8"),
        ("earned", "f8"),  # by Blue's commander
    ]
)

GROUND = np.dtype([("elevation", "f8"), ("cover", "f8")])
