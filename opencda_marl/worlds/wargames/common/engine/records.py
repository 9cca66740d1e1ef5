"""The types and codes that the kernels of both wargames use."""

from typing import Any, NamedTuple

import numpy as np

Record = Any  # one element of a structured array, whose fields a kernel reads as attributes
Action = tuple[float, float, float]  # move, rotate and fire

ONGOING, BLUE_WON, RED_WON, DRAWN = range(4)
WINNERS = (None, "blue", "red", "draw")

STEERED = 10  # the `behaviour` of a unit whose action is set from outside the kernel

GROUND = np.dtype([("elevation", "f8"), ("cover", "f8")])


def fields(kind: str, *names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names]


# The part of a unit's record that the rules of movement, fire and morale read and write. `luck` is
# the key of the unit's own random stream, and `cos` and `sin` are those of its heading.
COMBAT = [
    *fields("i8", "alive", "luck", "behaviour", "target"),
    *fields("f8", "x", "y", "cos", "sin", "strength", "morale", "cover"),
    *fields("f8", "move", "rotate", "fire", "shot", "incoming", "loss"),  # in this tick
]


class Rules(NamedTuple):
    """The settings that kernels need. Blue's units come first in every array."""

    n_blue: int
    width: float
    height: float
    max_steps: int
    randomize_terrain: bool
    hill_speed_factor: float
    visibility_radius: float
