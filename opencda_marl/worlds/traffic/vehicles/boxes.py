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
    """Boxes that only touch do not overlap."""
    reach = (a.length + a.width + b.length + b.width) / 2
    if (b.x - a.x) ** 2 + (b.y - a.y) ** 2 >= reach * reach:
        return False
    return _apart_on_axes(a, b) < 0 and _apart_on_axes(b, a) < 0


@inlined
def separation(a: Box, b: Box) -> float:
    """At most the distance between two boxes, and negative if they overlap."""
    apart = _apart_on_axes(a, b)
    return apart if apart >= 0 else _apart_on_axes(b, a)


@inlined
def _apart_on_axes(own: Box, other: Box) -> float:
    """The wider gap between the boxes' shadows on the two axes of `own`."""
    dx, dy = other.x - own.x, other.y - own.y
    cos, sin = math.cos(own.heading), math.sin(own.heading)
    turn = other.heading - own.heading
    along, across = abs(math.cos(turn)), abs(math.sin(turn))
    lengthwise = own.length + other.length * along + other.width * across
    sideways = own.width + other.length * across + other.width * along
    return max(abs(dx * cos + dy * sin) - lengthwise / 2, abs(dy * cos - dx * sin) - sideways / 2)
