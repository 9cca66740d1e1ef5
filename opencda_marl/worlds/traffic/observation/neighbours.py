"""Chooses and ranks each car's neighbours by geometry alone.

Nothing here predicts when a car will arrive, or says which should go first: `planner` does that.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.observation.geometry import (
    alignment,
    follows,
    is_agent,
    is_behind,
    sees,
)
from opencda_marl.worlds.traffic.vehicles.cars import Record

MOST_NEIGHBOURS = 12
SLOW_MPS = 3.0
INSIDE_M = -100.0  # stands for the room of a car that is already on the shared stretch
DIVERGING_COS = 0.5  # a car that faces away is ignored if it also heads over 60 degrees apart
# In place of a stretch's number: the first one that both cars have yet to leave, or none at all.
FIRST_STRETCH, NO_STRETCH = -1, -2

NEIGHBOUR = np.dtype([("row", "i4"), ("stretch", "i2"), ("in_the_way", "i2"), ("remoteness", "f8")])


class Neighbours(NamedTuple):
    ranked: np.ndarray  # [cars, MOST_NEIGHBOURS] of NEIGHBOUR, the nearest first
    counts: np.ndarray
    open_road: np.ndarray  # m along each car's route to a slow car on it, where routes are known


@inlined
def insert_ranked(ranked: np.ndarray, counts: np.ndarray, row: int, remoteness: float) -> int:
    """Make room for an entry in a car's list, which is sorted by its records' `remoteness`.

    The most remote entry drops out of a full list. Returns the new entry's place, for the caller
    to fill in, or -1 if it is the one that drops out. Of two equal entries, the earlier is first.
    """
    place, limit = counts[row], ranked.shape[1]
    while place > 0 and ranked[row, place - 1].remoteness > remoteness:
        if place < limit:
            ranked[row, place] = ranked[row, place - 1]
        place -= 1
    if place == limit:
        return -1
    ranked[row, place].remoteness, counts[row] = remoteness, min(counts[row] + 1, limit)
    return place


@kernel(parallel=True)
def nearest(poses: np.ndarray, world_starts: np.ndarray) -> Neighbours:
    """The nearest cars, except those behind the car and those that are driving away from it."""
    ranked = np.empty((len(poses), MOST_NEIGHBOURS), NEIGHBOUR)
    counts = np.zeros(len(poses), np.int64)
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            for other in range(start, stop if is_agent(poses[row]) else start):
                own, theirs = poses[row], poses[other]
                if sees(poses, row, other) and _is_in_sight(own, theirs):
                    apart = (theirs.x - own.x) ** 2 + (theirs.y - own.y) ** 2
                    place = insert_ranked(ranked, counts, row, apart)
                    if place >= 0:
                        entry = ranked[row, place]
                        entry.row, entry.stretch, entry.in_the_way = other, NO_STRETCH, False
    return Neighbours(ranked, counts, np.full(len(poses), np.inf))


@inlined
def _is_in_sight(own: Record, theirs: Record) -> bool:
    leaving = is_behind(own, theirs) & (alignment(own, theirs) < DIVERGING_COS)
    return not (is_behind(theirs, own) | leaving)


@kernel(parallel=True)
def sharing_road(
    poses: np.ndarray, world_starts: np.ndarray, stretches: np.ndarray, limits: np.ndarray
) -> Neighbours:
    """A neighbour for each shared stretch of road that both cars have yet to leave.

    Its remoteness is the road that would be left if the car with more room braked to a stop.
    """
    ranked = np.empty((len(poses), MOST_NEIGHBOURS), NEIGHBOUR)
    counts, open_road = np.zeros(len(poses), np.int64), np.full(len(poses), np.inf)
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            # People and messages need only their `open_road`, which depends on slow cars alone.
            below_mps = np.inf if is_agent(poses[row]) else SLOW_MPS
            for other in range(start, stop):
                if sees(poses, row, other) & (poses[other].speed < below_mps):
                    _rank_stretches(poses, row, other, stretches, limits, ranked, counts, open_road)
    return Neighbours(ranked, counts, open_road)


@inlined
def _rank_stretches(
    poses: np.ndarray,
    row: int,
    other: int,
    stretches: np.ndarray,
    limits: np.ndarray,
    ranked: np.ndarray,
    counts: np.ndarray,
    open_road: np.ndarray,
) -> None:
    own, theirs = poses[row], poses[other]
    for number in range(stretches.shape[2]):
        stretch = stretches[own.route, theirs.route, number]
        if lies_ahead(stretch, own, theirs):
            distance, other_distance = distances_to(stretch, own, theirs, limits)
            if distance > 0 or not follows(theirs, own):  # keeping clear is the follower's job
                if other_distance == 0 and theirs.speed < SLOW_MPS:
                    open_road[row] = min(open_road[row], distance)
                remoteness = max(_room(own, distance), _room(theirs, other_distance))
                place = insert_ranked(ranked, counts, row, remoteness)
                if place >= 0:
                    entry = ranked[row, place]
                    entry.row, entry.stretch, entry.in_the_way = other, number, other_distance == 0


@inlined
def _room(car: Record, distance: float) -> float:
    """The road that a full stop would leave before a stretch."""
    return distance - car.stopping_m if distance > 0 else INSIDE_M


@inlined
def lies_ahead(stretch: Record, own: Record, theirs: Record) -> bool:
    """Whether both cars have yet to leave a stretch."""
    return (own.sample <= stretch.exit) & (theirs.sample <= stretch.other_exit)


@inlined
def distances_to(
    stretch: Record, own: Record, theirs: Record, limits: np.ndarray
) -> tuple[float, float]:
    """Each car's distance to the part of a stretch that the other has yet to drive.

    Behind a leader in the same lane, that is the gap to the leader.
    """
    entry, other_entry = stretch.entry, stretch.other_entry
    if theirs.sample > stretch.other_entry:
        entry = min(max(entry, limits[theirs.route, own.route, theirs.sample]), stretch.exit)
    if own.sample > stretch.entry:
        reached = limits[own.route, theirs.route, own.sample]
        other_entry = min(max(other_entry, reached), stretch.other_exit)
    return (
        max(entry * SAMPLE_M - own.distance, 0.0),
        max(other_entry * SAMPLE_M - theirs.distance, 0.0),
    )


@kernel
def share_among_blockers(neighbours: Neighbours, amounts: np.ndarray) -> np.ndarray:
    """What each car receives, if every car's amount is split among the neighbours on its path."""
    ranked, counts, _ = neighbours
    received = np.zeros(len(counts))
    for row in range(len(counts)):
        sharers = 0
        for place in range(counts[row]):
            sharers += ranked[row, place].in_the_way
        for place in range(counts[row]):
            if ranked[row, place].in_the_way:
                received[ranked[row, place].row] += amounts[row] / sharers
    return received
