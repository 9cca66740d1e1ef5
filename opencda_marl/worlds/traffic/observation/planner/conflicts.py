"""Lists, for each car, the cars whose routes meet its own, the most urgent first."""

import math

import numpy as np
from numba import prange

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.observation.context_table import CONFLICT_FEATURES
from opencda_marl.worlds.traffic.observation.geometry import ahead_of, follows, is_agent, right_of
from opencda_marl.worlds.traffic.observation.neighbours import MOST_NEIGHBOURS, insert_ranked
from opencda_marl.worlds.traffic.observation.planner.encounters import (
    Approach,
    break_cycles,
    find_encounters,
)
from opencda_marl.worlds.traffic.road.zones import Zones
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record
from opencda_marl.worlds.traffic.vehicles.limits import Vehicle

# `other` is the other car's row, counted from this car's.
CONFLICT = np.dtype([(name, "f8") for name in (*CONFLICT_FEATURES, "remoteness", "other")])


def find_conflicts(
    poses: np.ndarray, world_starts: np.ndarray, points: np.ndarray, zones: Zones, vehicle: Vehicle
) -> tuple[np.ndarray, np.ndarray]:
    """[cars, MOST_NEIGHBOURS] of CONFLICT, the most urgent first, and how many each car has."""
    conflicts = np.zeros((len(poses), MOST_NEIGHBOURS), CONFLICT)
    counts = np.zeros(len(poses), np.int64)
    _search_worlds(poses, world_starts, points, zones, vehicle, conflicts, counts)
    return conflicts, counts


@kernel(parallel=True)
def _search_worlds(
    poses: np.ndarray,
    world_starts: np.ndarray,
    points: np.ndarray,
    zones: Zones,
    vehicle: Vehicle,
    conflicts: np.ndarray,
    counts: np.ndarray,
) -> None:
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        _search_world(
            poses[start:stop], points, zones, vehicle, conflicts[start:stop], counts[start:stop]
        )


@kernel
def _search_world(
    poses: np.ndarray,
    points: np.ndarray,
    zones: Zones,
    vehicle: Vehicle,
    conflicts: np.ndarray,
    counts: np.ndarray,
) -> None:
    encounters = find_encounters(poses, points, zones, vehicle)
    break_cycles(poses, encounters)
    for first, second in encounters:
        _add_conflict(poses, first, second, 1.0, conflicts, counts)
        _add_conflict(poses, second, first, -1.0, conflicts, counts)


@kernel
def _add_conflict(
    poses: np.ndarray,
    own: Approach,
    theirs: Approach,
    goes_first: float,
    conflicts: np.ndarray,
    counts: np.ndarray,
) -> None:
    car, other = poses[own.row], poses[theirs.row]
    if other.status != DRIVING or not is_agent(car):
        return
    if own.distance == 0 and follows(other, car):
        return  # keeping clear is the follower's job, so its leader need not see it
    # Urgency is measured by the time to the zone, plus twice the time by which the cars miss.
    seconds = own.arrival + 2 * max(own.spare if goes_first > 0 else theirs.spare, 0.0)
    place = insert_ranked(conflicts, counts, own.row, seconds)
    if place >= 0:
        conflict = conflicts[own.row, place]
        conflict.goes_first, conflict.other = goes_first, theirs.row - own.row
        _describe(conflict, car, other, own, theirs)


@kernel
def _describe(
    conflict: Record, car: Record, other: Record, own: Approach, theirs: Approach
) -> None:
    conflict.ahead = ahead_of(car, other.x, other.y)
    conflict.right = right_of(car, other.x, other.y)
    conflict.heading_cos = math.cos(other.heading - car.heading)
    conflict.heading_sin = math.sin(other.heading - car.heading)
    conflict.other_speed = other.speed
    conflict.own_distance, conflict.other_distance = own.distance, theirs.distance
    conflict.own_stop_margin, conflict.other_stop_margin = own.stop_margin, theirs.stop_margin
    conflict.arrival_gap = theirs.arrival - own.arrival
    conflict.lead_margin, conflict.follow_margin = own.spare, theirs.spare
