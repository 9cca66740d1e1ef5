"""Two cars' oriented rectangles: whether they overlap, and how far apart they are."""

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
def gap_between(a: Box, b: Box, most: float) -> float:
    """The distance between two boxes, from 0 if they overlap up to `most`."""
    reach = math.sqrt(max(a.length, b.length) ** 2 + max(a.width, b.width) ** 2) + most
    if (b.x - a.x) ** 2 + (b.y - a.y) ** 2 >= reach * reach:
        return most
    apart = separation(a, b)
    if not 0 < apart < most:
        return most if apart > 0 else 0.0
    return min(_to_nearest_corner(a, b), _to_nearest_corner(b, a), most)


@inlined
def _to_nearest_corner(own: Box, other: Box) -> float:
    """The distance from a box to the nearest corner of another."""
    dx, dy = other.x - own.x, other.y - own.y
    cos, sin = math.cos(own.heading), math.sin(own.heading)
    along, across = math.cos(other.heading - own.heading), math.sin(other.heading - own.heading)
    least = math.inf
    for ahead in (-other.length / 2, other.length / 2):
        for aside in (-other.width / 2, other.width / 2):
            x = abs(dx * cos + dy * sin + ahead * along - aside * across) - own.length / 2
            y = abs(dy * cos - dx * sin + ahead * across + aside * along) - own.width / 2
            least = min(least, max(x, 0.0) ** 2 + max(y, 0.0) ** 2)
    return math.sqrt(least)


@inlined
def _apart_on_axes(own: Box, other: Box) -> float:
    """The wider gap between the boxes' shadows on the two axes of `own`."""
    cos, sin, turn = math.cos(own.heading), math.sin(own.heading), other.heading - own.heading
    return shadow_gap(own, other, cos, sin, abs(math.cos(turn)), abs(math.sin(turn)))


@inlined
def shadow_gap(own: Box, other: Box, cos: float, sin: float, along: float, across: float) -> float:
    """The same from the direction of `own`, and the sizes of the cosine and sine between them."""
    dx, dy = other.x - own.x, other.y - own.y
    lengthwise = own.length + other.length * along + other.width * across
    sideways = own.width + other.length * across + other.width * along
    return max(abs(dx * cos + dy * sin) - lengthwise / 2, abs(dy * cos - dx * sin) - sideways / 2)
