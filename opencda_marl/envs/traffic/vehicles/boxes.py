"""The collision test: whether two cars' oriented rectangles overlap."""

import math
from typing import NamedTuple

from opencda_marl.support.kernels import inlined


class Box(NamedTuple):
    x: float
    y: float
    heading: float
    length: float
    width: float


@inlined
def overlap(a: Box, b: Box) -> bool:
    """Separating-axis test. Boxes that only touch do not overlap."""
    dx, dy = b.x - a.x, b.y - a.y
    reach = (a.length + a.width + b.length + b.width) / 2
    if dx * dx + dy * dy >= reach * reach:
        return False
    return _within_axes(a, b, dx, dy) and _within_axes(b, a, dx, dy)


@inlined
def _within_axes(own: Box, other: Box, dx: float, dy: float) -> bool:
    """Whether the boxes' shadows meet on both axes of `own`."""
    cos, sin = math.cos(own.heading), math.sin(own.heading)
    turn = other.heading - own.heading
    along, across = abs(math.cos(turn)), abs(math.sin(turn))
    lengthwise = own.length + other.length * along + other.width * across
    sideways = own.width + other.length * across + other.width * along
    return 2 * abs(dx * cos + dy * sin) < lengthwise and 2 * abs(dy * cos - dx * sin) < sideways
