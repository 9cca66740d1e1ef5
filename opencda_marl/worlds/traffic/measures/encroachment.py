"""Post-encroachment time: from one car leaving a crossing to a car on the other route entering."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, CAR_WIDTH_M, SAMPLE_M
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.boxes import Box, overlap
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import pose_at

SHORT_PET_S = 2.0
CROSSING_RAD = math.radians(30)  # at a smaller angle, one car follows the other
BISECTIONS = 8

# Where a car's outline is on the path of another route. `other` is that route's own PASSAGE.
PASSAGE = np.dtype([("entry", "f8"), ("exit", "f8"), ("other", "i8")])


class Crossings(NamedTuple):
    passages: np.ndarray  # sorted by route, and then by entry
    starts: np.ndarray  # route r has those from `starts[r]` to `starts[r + 1]`


def find_crossings(road: RoadMap, used: np.ndarray) -> Crossings:
    """It is measured at a single junction only."""
    if road.is_network:
        return Crossings(np.zeros(0, PASSAGE), np.zeros(len(used) + 1, np.int64))
    return _crossings(road, tuple(np.flatnonzero(used).tolist()))


@lru_cache(maxsize=8)  # a run builds several worlds on one road
def _crossings(road: RoadMap, used: tuple[int, ...]) -> Crossings:
    (table, points, _), contacts = road.routes, road.contacts
    owners = np.arange(len(table)).repeat(np.diff(contacts.starts))
    counts = contacts.pairs["stretches_stop"] - contacts.pairs["stretches"]
    pairs = np.c_[owners, contacts.others].repeat(counts, axis=0)
    spans = contacts.stretches.view(np.int16).reshape(-1, 2, 2).astype(np.int64)
    headings = points["heading"][pairs, spans.sum(axis=2) // 2]
    crossing = np.cos(headings[:, 0] - headings[:, 1]) < math.cos(CROSSING_RAD)
    crossing &= (pairs[:, 0] < pairs[:, 1]) & np.isin(pairs, used).all(axis=1)
    crossing &= (spans[..., 1] < table["samples"][pairs] - 1).all(axis=1)
    pairs, ends = pairs[crossing], _without_padding(pairs[crossing], spans[crossing], road.routes)
    touch = ~np.isnan(ends).any(axis=(1, 2))
    owners, ends = pairs[touch].ravel(), ends[touch].reshape(-1, 2)
    order = np.lexsort((ends[:, 0], owners))
    passages = np.zeros(len(order), PASSAGE)
    passages["entry"], passages["exit"] = ends[order].T
    passages["other"] = order.argsort()[order ^ 1]
    return Crossings(passages, np.searchsorted(owners[order], np.arange(len(table) + 1)))


@kernel
def _without_padding(pairs: np.ndarray, spans: np.ndarray, routes: Routes) -> np.ndarray:
    """The spans in metres for a usual car's outline; NaN where the outlines miss each other."""
    ends = np.full(spans.shape, np.nan)
    for row, pair in enumerate(pairs):
        for side in range(2):
            own, path = spans[row, side], spans[row, 1 - side]
            route, other, middle = pair[side], pair[1 - side], own.sum() * SAMPLE_M / 2
            if not _is_on_path(middle, routes, route, other, path):
                continue
            for end in range(2):
                inside, outside = middle, max(own[end] + 2 * end - 1, 0) * SAMPLE_M
                for _ in range(BISECTIONS):
                    between = (inside + outside) / 2
                    if _is_on_path(between, routes, route, other, path):
                        inside = between
                    else:
                        outside = between
                ends[row, side, end] = (inside + outside) / 2
    return ends


@kernel(error_model="numpy")
def _is_on_path(
    distance: float, routes: Routes, route: int, other: int, samples: np.ndarray
) -> bool:
    own = _outline(routes, route, distance)
    for sample in range(samples[0], samples[1] + 1, 2):
        if overlap(own, _outline(routes, other, sample * SAMPLE_M)):
            return True
    return False


@inlined
def _outline(routes: Routes, route: int, distance: float) -> Box:
    x, y, heading = pose_at(routes, route, distance)
    return Box(x, y, heading, CAR_LENGTH_M, CAR_WIDTH_M)


@inlined
def _tick_at(distance: float, car: Record, tally: Record, tick: int) -> float:
    """The tick, since it was last measured, at which a car passed that distance."""
    share = (car.distance - distance) / max(car.distance - tally.last_distance, 1e-9)
    return tick - max(share, 0.0) * (tick - tally.measured_tick)


@inlined
def note_presence(
    car: Record,
    tally: Record,
    tick: int,
    passages: np.ndarray,
    starts: np.ndarray,
    cleared: np.ndarray,
) -> None:
    """`cleared` holds the last tick at which a car was in each passage."""
    for index in range(starts[car.route], starts[car.route + 1]):
        if passages[index].entry >= car.distance:
            break
        if tally.last_distance < passages[index].exit:
            cleared[index] = max(cleared[index], _tick_at(passages[index].exit, car, tally, tick))


@inlined
def note_entries(
    car: Record,
    tally: Record,
    tick: int,
    passages: np.ndarray,
    starts: np.ndarray,
    cleared: np.ndarray,
    tick_s: float,
) -> None:
    for index in range(starts[car.route], starts[car.route + 1]):
        passage = passages[index]
        if passage.entry >= car.distance:
            break
        if tally.last_distance <= passage.entry:
            pet_s = (_tick_at(passage.entry, car, tally, tick) - cleared[passage.other]) * tick_s
            tally.encroachment_s = max(tally.encroachment_s, SHORT_PET_S - max(pet_s, 0.0))
