"""The structured dtypes that hold a campaign's state. Kernels read their fields as attributes."""

import numpy as np

from opencda_marl.worlds.wargames.common.engine.records import COMBAT, fields

BLUE, NEITHER, RED = 1, 0, -1
NO_ORDER = -1


UNIT = np.dtype(
    [
        *COMBAT,
        # Its own objective and its brigade's, by Blue's numbers
        *fields("i8", "order", "command"),
        # Whether the enemy sees it, and what the enemy saw last
        *fields("i8", "seen", "seen_at"),
        *fields("f8", "seen_x", "seen_y", "seen_cos", "seen_sin", "seen_strength"),
        # Its distances from both objectives as the tick began
        *fields("f8", "to_order", "to_command"),
        ("took", "i8"),  # a bit for each objective that it helped to take, while that is held
        # Since the latest decision
        *fields("f8", "dealt", "suffered", "captured", "forfeited"),
        *fields("f8", "followed_order", "followed_command"),
        # Since the start
        *fields("i8", "ticks", "ordered_ticks", "obedient_ticks"),
        *fields("i8", "commanded_ticks", "passed_on_ticks"),
    ]
)

BATTLE = np.dtype(
    [
        *fields("i8", "episode", "luck", "tick", "outcome"),
        ("script", "i8"),  # Red's script, as an index into RED_SCRIPTS
        ("snapshot", "i8"),  # in self-play, Red's place in the pool, from 1; 0 for the script
        *fields("i8", "blue_points", "red_points"),  # integers, so that a draw is exact
        ("points", "i8"),  # the sum over all objectives
        ("final_lead", "f8"),  # Blue's lead at the end, if no objective changes hands again
    ]
)

OBJECTIVE = np.dtype(
    [*fields("f8", "x", "y", "worth"), *fields("i8", "points", "holder", "taken_at")]
)

# A formation is a run of neighbouring battalions of one side, summarised as one unit.
FORMATION = np.dtype(
    [
        *fields("i8", "world", "side", "first", "stop"),
        *fields("i8", "first_friend", "stop_friend", "first_enemy", "stop_enemy"),
        *fields("f8", "x", "y", "cos", "sin", "strength", "morale", "spread"),
    ]
)
