"""Conflict zones: the stretches where two routes share road, found from their geometry."""

import math
from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import CAR_WIDTH_M, SAMPLE_M
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.boxes import Box, overlap
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import sample_of

# Padded, so that cars between samples cannot touch where the tables say they are clear.
LENGTH_PADDING_M = 0.8
ZONE_WIDTH_M = CAR_WIDTH_M + 0.4
TIGHT_BEND_RAD = 0.1  # from one sample to the next
MOST_SWING_M = 2.0
NOWHERE = -1
UNLIMITED = np.iinfo(np.int16).max

# The first and the last sample of each route, in a stretch where two routes share road.
STRETCH = np.dtype([(name, "i2") for name in ("entry", "exit", "other_entry", "other_exit")])


class Zones(NamedTuple):
    """Where cars on any two routes could touch, whether they cross, merge or follow each other.

    A car at sample `a` of route `i` touches a car on route `j` that is between the samples
    `first[i, j, a]` and `last[i, j, a]`. Both are NOWHERE if it touches no part of route `j`.
    Every `a` that does touch it lies in `range(start[i, j], stop[i, j])`.
    """

    first: np.ndarray
    last: np.ndarray
    start: np.ndarray
    stop: np.ndarray


def find_zones(routes: Routes, car_length_m: float) -> Zones:
    count, samples = routes.points.shape
    first, last = np.full((2, count, count, samples), NOWHERE, np.int16)
    _mark_contacts(
        routes.points, routes.table["samples"].copy(), car_length_m + LENGTH_PADDING_M, first, last
    )
    shared = last != NOWHERE
    stop = np.where(shared.any(axis=2), samples - shared[..., ::-1].argmax(axis=2), 0)
    return Zones(first, last, shared.argmax(axis=2), stop)


@kernel
def _mark_contacts(
    points: np.ndarray, samples: np.ndarray, length: float, first: np.ndarray, last: np.ndarray
) -> None:
    boxes = [
        [_padded_box(points[route], sample, length) for sample in range(samples[route])]
        for route in range(len(points))
    ]
    for other in range(len(points)):
        widest = max([_radius(box) for box in boxes[other]])
        for own in range(other + 1):  # touching is mutual
            for sample, box in enumerate(boxes[own]):
                touched = _next_touched(box, boxes[other], 0, _radius(box) + widest)
                while touched != NOWHERE:
                    _extend(first, last, (own, other, sample), touched)
                    _extend(first, last, (other, own, touched), sample)
                    touched = _next_touched(box, boxes[other], touched + 1, _radius(box) + widest)


@kernel(inline="always")
def _padded_box(line: np.ndarray, sample: int, length: float) -> Box:
    """In a tight bend a car's corners swing further between samples than the usual padding."""
    point = line[sample]
    before, after = line[max(sample - 1, 0)], line[min(sample + 1, len(line) - 1)]
    turn = max(abs(after.heading - point.heading), abs(point.heading - before.heading))
    swing = min(max(turn - TIGHT_BEND_RAD, 0.0) * length / 2, MOST_SWING_M)
    return Box(point.x, point.y, point.heading, length + swing, ZONE_WIDTH_M + swing)


@kernel(inline="always")
def _radius(box: Box) -> float:
    return math.sqrt(box.length**2 + box.width**2) / 2


@kernel(inline="always")
def _next_touched(box: Box, line: list[Box], sample: int, reach: float) -> int:
    """The first sample of a line, from `sample` on, that a box touches, or NOWHERE."""
    while sample < len(line):
        other = line[sample]
        clearance = math.sqrt((other.x - box.x) ** 2 + (other.y - box.y) ** 2) - reach
        if clearance < 0 and overlap(box, other):
            return sample
        # The line cannot come within reach in fewer samples than this.
        sample += max(1, int(clearance / SAMPLE_M))
    return NOWHERE


@kernel(inline="always")
def _extend(first: np.ndarray, last: np.ndarray, at: tuple[int, int, int], sample: int) -> None:
    first[at] = sample if first[at] == NOWHERE else min(first[at], sample)
    last[at] = max(last[at], sample)


def find_stretches(zones: Zones) -> np.ndarray:
    """[routes, routes, most]: each unbroken STRETCH of the first route that the second touches.

    An unused place has an exit of NOWHERE, so every car has already left it.
    """
    shared = zones.last != NOWHERE
    starts = shared & ~np.pad(shared, ((0, 0), (0, 0), (1, 0)))[..., :-1]
    number = starts.cumsum(axis=2) - 1
    stretches = np.zeros((*shared.shape[:2], number.max() + 1), STRETCH)
    own, other, sample = np.nonzero(shared)
    place = own, other, number[shared]
    for name, start, extreme, values in (
        ("entry", UNLIMITED, np.minimum, sample.astype(np.int16)),
        ("exit", NOWHERE, np.maximum, sample.astype(np.int16)),
        ("other_entry", UNLIMITED, np.minimum, zones.first[shared]),
        ("other_exit", NOWHERE, np.maximum, zones.last[shared]),
    ):
        stretches[name] = start
        extreme.at(stretches[name], place, values)
    return stretches


def find_limits(zones: Zones) -> np.ndarray:
    """`limits[i, j, a]`: the first sample of route j that touches route i at or after its sample a.

    A car that lets another go first stays short of it. The last column stands for having arrived.
    """
    first = np.where(zones.first == NOWHERE, UNLIMITED, zones.first).astype(np.int16)
    return np.ascontiguousarray(np.minimum.accumulate(first[..., ::-1], axis=2)[..., ::-1])


@inlined
def limit_after(first: Record, second: Record, limits: np.ndarray) -> int:
    """The sample that `second` must stay short of until `first` has passed, or UNLIMITED."""
    return limits[first.route, second.route, sample_of(first)]
