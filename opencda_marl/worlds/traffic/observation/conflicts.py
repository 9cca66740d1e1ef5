"""Lists, for each car, the cars whose routes meet its own, the most urgent first."""

import math

import numpy as np
from numba import prange

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M
from opencda_marl.worlds.traffic.feature_table import CONFLICT_FEATURES
from opencda_marl.worlds.traffic.observation.encounters import (
    Approach,
    break_cycles,
    find_encounters,
)
from opencda_marl.worlds.traffic.observation.pairs import MOST_NEIGHBOURS, SAME_WAY_COS
from opencda_marl.worlds.traffic.observation.visibility import is_agent
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.road.zones import Zones
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record

MAX_CONFLICTS = MOST_NEIGHBOURS

# `other` is the other car's row, counted from this car's.
CONFLICT = np.dtype([(name, "f8") for name in (*CONFLICT_FEATURES, "slack", "other")])


def find_conflicts(
    cars: np.ndarray, world_starts: np.ndarray, routes: Routes, zones: Zones
) -> tuple[np.ndarray, np.ndarray]:
    """[cars, MAX_CONFLICTS] of CONFLICT, the most urgent first, and how many each car has."""
    conflicts = np.zeros((len(cars), MAX_CONFLICTS), CONFLICT)
    counts = np.zeros(len(cars), np.int64)
    _search_worlds(cars, world_starts, routes.points, zones, conflicts, counts)
    return conflicts, counts


@kernel(parallel=True)
def _search_worlds(
    cars: np.ndarray,
    world_starts: np.ndarray,
    points: np.ndarray,
    zones: Zones,
    conflicts: np.ndarray,
    counts: np.ndarray,
) -> None:
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        _search_world(cars[start:stop], points, zones, conflicts[start:stop], counts[start:stop])


@kernel
def _search_world(
    cars: np.ndarray, points: np.ndarray, zones: Zones, conflicts: np.ndarray, counts: np.ndarray
) -> None:
    encounters = find_encounters(cars, points, zones)
    break_cycles(cars, encounters)
    for first, second in encounters:
        _add_conflict(cars, first, second, 1.0, conflicts[first.row], counts)
        _add_conflict(cars, second, first, -1.0, conflicts[second.row], counts)


@kernel
def _add_conflict(
    cars: np.ndarray,
    own: Approach,
    theirs: Approach,
    goes_first: float,
    ranked: np.ndarray,
    counts: np.ndarray,
) -> None:
    car, other = cars[own.row], cars[theirs.row]
    if other.status != DRIVING or not is_agent(car):
        return
    if own.distance == 0 and _is_behind(car, other):
        return  # keeping clear is up to a follower, which would only crowd the leader's context
    # Seconds in hand: the time to the zone, plus twice the time by which the cars miss.
    slack = own.arrival + 2 * max(own.spare if goes_first > 0 else theirs.spare, 0.0)
    place = _make_room(ranked, counts[own.row], slack)
    if place < len(ranked):
        counts[own.row] = min(counts[own.row] + 1, len(ranked))
        ranked[place].slack, ranked[place].goes_first = slack, goes_first
        ranked[place].other = theirs.row - own.row
        _describe(ranked[place], car, other, own, theirs)


@kernel
def _make_room(ranked: np.ndarray, count: int, slack: float) -> int:
    """Shift less urgent conflicts back by one, and return the place that this frees."""
    place = count
    while place > 0 and ranked[place - 1].slack > slack:
        if place < len(ranked):
            ranked[place] = ranked[place - 1]
        place -= 1
    return place


@kernel
def _seen_from(car: Record, other: Record) -> tuple[float, float]:
    """How far the other car is ahead, and to the right."""
    cos, sin = math.cos(car.heading), math.sin(car.heading)
    dx, dy = other.x - car.x, other.y - car.y
    return dx * cos + dy * sin, dy * cos - dx * sin


@kernel
def _is_behind(car: Record, other: Record) -> bool:
    same_way = math.cos(other.heading - car.heading) > SAME_WAY_COS
    return same_way and _seen_from(car, other)[0] < -CAR_LENGTH_M


@kernel
def _describe(
    conflict: Record, car: Record, other: Record, own: Approach, theirs: Approach
) -> None:
    conflict.ahead, conflict.right = _seen_from(car, other)
    conflict.heading_cos = math.cos(other.heading - car.heading)
    conflict.heading_sin = math.sin(other.heading - car.heading)
    conflict.other_speed = other.speed
    conflict.own_distance, conflict.other_distance = own.distance, theirs.distance
    conflict.own_stop_margin, conflict.other_stop_margin = own.stop_margin, theirs.stop_margin
    conflict.arrival_gap = theirs.arrival - own.arrival
    conflict.lead_margin, conflict.follow_margin = own.spare, theirs.spare
