"""Where vehicles on two pieces could touch, whether they cross, merge or follow each other.

Only the pairs of pieces that do touch are stored, so the tables grow in step with the network.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.road.grid import find_near, grid_of
from opencda_marl.worlds.traffic.road.routes import can_meet
from opencda_marl.worlds.traffic.vehicles.boxes import Box, shadow_gap
from opencda_marl.worlds.traffic.vehicles.cars import Record

# Padded, so that cars between samples cannot touch where the tables say they are clear.
LENGTH_PADDING_M, WIDTH_PADDING_M = 0.8, 0.4
TIGHT_BEND_RAD = 0.1  # from one sample to the next
MOST_SWING_M = 2.0
NOWHERE = -1
UNLIMITED = np.iinfo(np.int16).max

# A piece's contact with another. Its samples from `start` up to `stop` each have a TOUCH, from
# `touches` on. Its stretches are those from `stretches` up to `stretches_stop`.
CONTACT = np.dtype(
    [
        ("touches", "i8"),
        *((name, "i4") for name in ("reverse", "stretches", "stretches_stop")),
        *((name, "i2") for name in ("start", "stop")),
    ]
)
# The first and the last sample of the other piece that a sample touches, or NOWHERE. `limit` is
# the first that it or any later sample touches. A car that lets it go first stays short of that.
TOUCH = np.dtype([(name, "i2") for name in ("first", "last", "limit")])
# The first and the last sample of each piece, in an unbroken stretch that the other touches.
STRETCH = np.dtype([(name, "i2") for name in ("entry", "exit", "other_entry", "other_exit")])
_OUTLINE = np.dtype(
    [(name, "f8") for name in ("x", "y", "cos", "sin", "length", "width")]
    + [(name, "u4") for name in ("behind", "ahead")]
)
_BOUND = np.dtype([(name, "f8") for name in ("x", "y", "radius", "reach", "step")])


class Contacts(NamedTuple):
    starts: np.ndarray  # piece p has the contacts from `starts[p]` up to `starts[p + 1]`
    others: np.ndarray  # the other piece of each contact, in rising order for each piece
    pairs: np.ndarray  # CONTACT
    touches: np.ndarray
    stretches: np.ndarray


@borrowing
def limit_from(contacts: Contacts, contact: Record, sample: int) -> int:
    """The `limit` of any sample of a piece."""
    if sample >= contact.stop:
        return UNLIMITED
    return contacts.touches[contact.touches + max(sample - contact.start, 0)].limit


def find_contacts(points: np.ndarray, pieces: np.ndarray, extra_length_m: float = 0) -> Contacts:
    """The contacts of some pieces, for vehicles that are that much longer than their own."""
    outlines, bounds = _outlines(points, pieces, extra_length_m)
    found, touches = _search(outlines, bounds, pieces["samples"].copy())
    own, other, start, stop, reverse = found.reshape(-1, 5).T
    order = np.lexsort((other, own))
    pairs = np.zeros(len(order), CONTACT)
    pairs["start"], pairs["stop"] = start[order], stop[order]
    pairs["touches"] = (np.cumsum(stop - start) - (stop - start))[order]
    pairs["reverse"] = order.argsort()[reverse[order]]
    starts = np.searchsorted(own[order], np.arange(len(pieces) + 1))
    stretches = _find_stretches(pairs, touches).astype(np.int16).view(STRETCH)
    return Contacts(starts, other[order].astype(np.int32), pairs, touches, stretches)


@kernel
def _outlines(
    points: np.ndarray, pieces: np.ndarray, extra_length_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The padded outline at each sample, and a circle round the samples of each piece."""
    outlines, bounds = np.zeros(points.shape, _OUTLINE), np.zeros(len(pieces), _BOUND)
    for index, piece in enumerate(pieces):
        line, bound = points[index], bounds[index]
        length = piece.body_length + extra_length_m + LENGTH_PADDING_M
        bound.x, bound.y, bound.step = line[piece.samples // 2].x, line[piece.samples // 2].y, 0.1
        for sample in range(piece.samples):
            before, point, after = line[max(sample - 1, 0)], line[sample], line[sample + 1]
            # In a tight bend a car's corners swing further between samples than the padding.
            turn = max(abs(after.heading - point.heading), abs(point.heading - before.heading))
            swing = min(max(turn - TIGHT_BEND_RAD, 0.0) * length / 2, MOST_SWING_M)
            own = outlines[index, sample]
            own.x, own.y, own.behind, own.ahead = point.x, point.y, point.behind, point.ahead
            own.cos, own.sin = math.cos(point.heading), math.sin(point.heading)
            own.length = length + swing
            own.width = piece.body_width + WIDTH_PADDING_M + swing + 2 * point.spread
            bound.reach = max(bound.reach, math.hypot(own.length, own.width) / 2)
            bound.radius = max(bound.radius, math.hypot(own.x - bound.x, own.y - bound.y))
            bound.step = max(bound.step, math.hypot(after.x - own.x, after.y - own.y))
    return outlines, bounds


@kernel
def _search(
    outlines: np.ndarray, bounds: np.ndarray, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Five numbers for each contact, as `find_contacts` unpacks them, and all their touches."""
    grid, near = grid_of(bounds, list(range(len(bounds)))), [0][:0]
    widest = max([bound.radius + bound.reach for bound in bounds])
    found, touches, used = [0][:0], np.empty(1024, TOUCH), 0
    both = np.empty((2, outlines.shape[1]), TOUCH)
    for own, bound in enumerate(bounds):
        find_near(grid, bound.x, bound.y, bound.radius + bound.reach + widest, near)
        for other in near:
            lines = outlines[own, : samples[own]], outlines[other, : samples[other]]
            if other < own or not _mark_touches(lines, bound, bounds[other], both):
                continue  # touching is mutual, so each pair is searched once
            number = len(found) // 5
            for side in range(1 + (other != own)):
                start, stop = _note_limits(both[side, : len(lines[side])])
                if used + stop - start > len(touches):
                    touches = np.concatenate((touches, touches, both[side]))
                touches[used : used + stop - start] = both[side, start:stop]
                used += stop - start
                ends = (other, own) if side else (own, other)
                found.extend([*ends, start, stop, number + (other != own) - side])
    return np.array(found), touches[:used].copy()


@kernel(error_model="numpy")
def _mark_touches(
    lines: tuple[np.ndarray, np.ndarray], own: Record, other: Record, both: np.ndarray
) -> bool:
    """Fill in the first and last touches of two pieces. Returns whether there are any."""
    reach, touched = own.reach + other.reach, False
    if math.hypot(own.x - other.x, own.y - other.y) > own.radius + other.radius + reach:
        return False
    for side in range(2):
        for touch in both[side]:
            touch.first = touch.last = NOWHERE
    for sample, a in enumerate(lines[0]):
        other_sample = 0
        while other_sample < len(lines[1]):
            b = lines[1][other_sample]
            clearance = math.sqrt((b.x - a.x) ** 2 + (b.y - a.y) ** 2) - reach
            if clearance < 0 and _overlap(a, b) and can_meet(a, b):
                _extend(both[0, sample], other_sample)
                _extend(both[1, other_sample], sample)
                touched = True
            # The other line cannot come within reach in fewer samples than this.
            other_sample += int(clearance / other.step) + 1 if clearance > 0 else 1
    return touched


@borrowing
def _overlap(a: Record, b: Record) -> bool:
    """As `boxes.overlap`, without its costly sines."""
    own, other = Box(a.x, a.y, 0.0, a.length, a.width), Box(b.x, b.y, 0.0, b.length, b.width)
    along, across = abs(a.cos * b.cos + a.sin * b.sin), abs(a.cos * b.sin - a.sin * b.cos)
    return (
        shadow_gap(own, other, a.cos, a.sin, along, across) < 0
        and shadow_gap(other, own, b.cos, b.sin, along, across) < 0
    )


@borrowing
def _extend(touch: Record, sample: int) -> None:
    """Samples are met in rising order."""
    touch.first, touch.last = sample if touch.first == NOWHERE else touch.first, sample


@borrowing
def _note_limits(touches: np.ndarray) -> tuple[int, int]:
    """Returns the span of the samples that touch the other piece."""
    start, stop, limit = 0, 0, UNLIMITED
    for sample in range(len(touches) - 1, -1, -1):
        if touches[sample].first != NOWHERE:
            start, stop, limit = sample, max(stop, sample + 1), min(limit, touches[sample].first)
        touches[sample].limit = limit
    return start, stop


@kernel
def _find_stretches(pairs: np.ndarray, touches: np.ndarray) -> np.ndarray:
    """The four numbers of each STRETCH. It also notes which of them each contact has."""
    found: list[Any] = [0][:0]
    for pair in pairs:
        pair.stretches, is_open = len(found) // 4, False
        for sample in range(pair.start, pair.stop):
            touch = touches[pair.touches + sample - pair.start]
            first, last = np.int64(touch.first), np.int64(touch.last)
            if first != NOWHERE and is_open:
                found[-3], found[-2], found[-1] = (
                    sample,
                    min(found[-2], first),
                    max(found[-1], last),
                )
            elif first != NOWHERE:
                found.extend([sample, sample, first, last])
            is_open = first != NOWHERE
        pair.stretches_stop = len(found) // 4
    return np.array(found)
