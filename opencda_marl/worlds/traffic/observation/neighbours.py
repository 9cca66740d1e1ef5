"""Chooses and ranks each car's neighbours by geometry alone.

Nothing here predicts when a car will arrive, or says which should go first: `planner` does that.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.observation.geometry import (
    alignment,
    follows,
    grid_for_range,
    is_agent,
    is_behind,
    sees,
    squared_distance,
)
from opencda_marl.worlds.traffic.road.claims import Claims, claim, meet
from opencda_marl.worlds.traffic.road.contacts import Contacts
from opencda_marl.worlds.traffic.road.grid import find_near
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.cars import Record

MOST_NEIGHBOURS = 12
SLOW_MPS = 3.0
INSIDE_M = -100.0  # stands for the room of a car that is already on the shared stretch
DIVERGING_COS = 0.5  # a car that faces away is ignored if it also heads over 60 degrees apart

# The fields that `claims` explains. `shares_road` says whether they have been filled in.
_ROAD = ("entry", "exit", "other_entry", "other_exit", "first", "last", "other_first", "other_last")
NEIGHBOUR = np.dtype(
    [
        ("remoteness", "f8"),
        *((name, "i4") for name in ("row", *_ROAD)),
        *((name, "i2") for name in ("shares_road", "in_the_way")),
    ]
)
_RANK = np.dtype([("remoteness", "f8"), ("encounter", "i8")])


class Neighbours(NamedTuple):
    ranked: np.ndarray  # [cars, MOST_NEIGHBOURS] of NEIGHBOUR, the nearest first
    counts: np.ndarray
    open_road: np.ndarray  # m along each car's route to a slow car on it, where routes are known


@borrowing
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
def nearest(poses: np.ndarray, world_starts: np.ndarray, range_m: float) -> Neighbours:
    """The nearest cars, except those behind the car and those that are driving away from it."""
    ranked = np.empty((len(poses), MOST_NEIGHBOURS), NEIGHBOUR)
    counts = np.zeros(len(poses), np.int64)
    for world in prange(len(world_starts) - 1):
        start, rows = world_starts[world], slice(world_starts[world], world_starts[world + 1])
        _rank_by_distance(poses[rows], start, range_m, ranked[rows], counts[rows])
    return Neighbours(ranked, counts, np.full(len(poses), np.inf))


@kernel
def _rank_by_distance(
    poses: np.ndarray, start: int, range_m: float, ranked: np.ndarray, counts: np.ndarray
) -> None:
    grid, near = grid_for_range(poses, range_m), [0][:0]
    for row, own in enumerate(poses):
        if not is_agent(own):
            continue
        find_near(grid, own.x, own.y, range_m, near)
        for other in near:
            apart = squared_distance(own, poses[other])
            if sees(poses, row, other) and apart <= range_m**2 and _is_in_sight(own, poses[other]):
                place = insert_ranked(ranked, counts, row, apart)
                if place >= 0:
                    entry = ranked[row, place]
                    entry.row, entry.shares_road, entry.in_the_way = start + other, False, False


@borrowing
def _is_in_sight(own: Record, theirs: Record) -> bool:
    leaving = is_behind(own, theirs) & (alignment(own, theirs) < DIVERGING_COS)
    return not (is_behind(theirs, own) | leaving)


@kernel(parallel=True)
def sharing_road(
    poses: np.ndarray, world_starts: np.ndarray, routes: Routes, contacts: Contacts
) -> Neighbours:
    """A neighbour for each encounter.

    Its remoteness is the road that would be left if the car with more room braked to a stop.
    """
    ranked = np.empty((len(poses), MOST_NEIGHBOURS), NEIGHBOUR)
    counts, open_road = np.zeros(len(poses), np.int64), np.full(len(poses), np.inf)
    for world in prange(len(world_starts) - 1):
        start, rows = world_starts[world], slice(world_starts[world], world_starts[world + 1])
        own = Neighbours(ranked[rows], counts[rows], open_road[rows])
        _rank_world(poses[rows], start, routes, contacts, own)
    return Neighbours(ranked, counts, open_road)


@kernel(error_model="numpy")
def _rank_world(
    poses: np.ndarray, start: int, routes: Routes, contacts: Contacts, neighbours: Neighbours
) -> None:
    found, best = claim(poses, routes), np.empty(MOST_NEIGHBOURS, _RANK)
    for row, own in enumerate(poses):
        # People and messages need only their `open_road`, which depends on slow cars alone.
        below_mps, kept = np.inf if is_agent(own) else SLOW_MPS, 0
        for index in range(meet(row, len(poses), found, contacts)):
            encounter = found.encounters[index]
            theirs = poses[encounter.row]
            distance, other_distance = distances_to(encounter, own, theirs)
            is_seen = sees(poses, row, encounter.row) & (theirs.speed < below_mps)
            if is_seen and (distance > 0 or not follows(theirs, own)):  # that is the follower's job
                if other_distance == 0 and theirs.speed < SLOW_MPS:
                    neighbours.open_road[row] = min(neighbours.open_road[row], distance)
                remoteness = max(_room(own, distance), _room(theirs, other_distance))
                kept = _rank(index, remoteness, found.encounters, best, kept)
        neighbours.counts[row] = kept
        for place in range(kept):
            neighbour = neighbours.ranked[row, place]
            _note_road(neighbour, best[place].encounter, found, poses)
            neighbour.row, neighbour.remoteness = neighbour.row + start, best[place].remoteness


@borrowing
def _rank(
    index: int, remoteness: float, encounters: np.ndarray, best: np.ndarray, kept: int
) -> int:
    """Put an encounter among the nearest, and count them. Ties go by row, and then by entry."""
    place, own = kept, encounters[index]
    while place > 0:
        before = encounters[best[place - 1].encounter]
        if (best[place - 1].remoteness, before.row, before.start) < (
            remoteness,
            own.row,
            own.start,
        ):
            break
        if place < len(best):
            best[place] = best[place - 1]
        place -= 1
    if place < len(best):
        best[place].remoteness, best[place].encounter = remoteness, index
    return min(kept + 1, len(best))


@borrowing
def _note_road(neighbour: Record, index: int, found: Claims, poses: np.ndarray) -> None:
    encounter = found.encounters[index]
    relation, neighbour.row = found.relations[encounter.row], encounter.row
    neighbour.entry, neighbour.other_entry = encounter.entry, encounter.other_entry
    neighbour.exit, neighbour.other_exit = encounter.exit, encounter.other_exit
    neighbour.first, neighbour.other_first = relation.first, relation.other_first
    neighbour.last, neighbour.other_last = relation.last, relation.other_last
    neighbour.shares_road = True
    neighbour.in_the_way = encounter.other_entry * SAMPLE_M <= poses[encounter.row].distance


@kernel(error_model="numpy")
def note_first_encounters(
    neighbours: Neighbours,
    poses: np.ndarray,
    world_starts: np.ndarray,
    routes: Routes,
    contacts: Contacts,
) -> None:
    """Fill in the shared road of neighbours that were chosen by another rule."""
    for world in range(len(world_starts) - 1):
        start, own = world_starts[world], poses[world_starts[world] : world_starts[world + 1]]
        found = claim(own, routes)
        for row in range(len(own)):
            count = meet(row, len(own), found, contacts)
            for neighbour in neighbours.ranked[start + row, : neighbours.counts[start + row]]:
                for index in range(count):
                    if found.encounters[index].row == neighbour.row - start:
                        _note_road(neighbour, index, found, own)
                        neighbour.row += start
                        break


@borrowing
def _room(car: Record, distance: float) -> float:
    """The road that a full stop would leave before a stretch."""
    return distance - car.stopping_m if distance > 0 else INSIDE_M


@borrowing
def distances_to(encounter: Record, own: Record, theirs: Record) -> tuple[float, float]:
    """Each car's distance to its entry. Behind a leader in the same lane, that is the gap."""
    return (
        max(encounter.entry * SAMPLE_M - own.distance, 0.0),
        max(encounter.other_entry * SAMPLE_M - theirs.distance, 0.0),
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
