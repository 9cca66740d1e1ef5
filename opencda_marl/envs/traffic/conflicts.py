"""For each car, the zones it still shares with other cars and who would pass them first."""

import math

import numpy as np
from numba import njit, prange

from opencda_marl.envs.traffic.cars import DRIVING, Record
from opencda_marl.envs.traffic.constants import ACCELERATION_MPS2, CAR_LENGTH_M
from opencda_marl.envs.traffic.motion import stopping_distance
from opencda_marl.envs.traffic.routes import SAMPLE_M, Routes
from opencda_marl.envs.traffic.spec import CONTEXT_FEATURES
from opencda_marl.envs.traffic.zones import Zones

MAX_CONFLICTS = 12
# Cars that would miss each other by more than this, both flat out, are not in conflict.
CONFLICT_HORIZON_S = 1.5
SAME_WAY_COS = 0.85

CONFLICT = np.dtype([(name, "f8") for name in (*CONTEXT_FEATURES, "slack")])


def find_conflicts(
    cars: np.ndarray, world_starts: np.ndarray, routes: Routes, zones: Zones
) -> tuple[np.ndarray, np.ndarray]:
    """[cars, MAX_CONFLICTS] of CONFLICT, the most urgent first, and how many each car has."""
    conflicts = np.zeros((len(cars), MAX_CONFLICTS + 1), CONFLICT)  # the last is scratch space
    counts = np.zeros(len(cars), np.int64)
    _search_worlds(cars, world_starts, routes.points, zones, conflicts, counts)
    return conflicts[:, :MAX_CONFLICTS], counts


@njit(cache=True, parallel=True)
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


@njit(cache=True)
def _search_world(
    cars: np.ndarray, points: np.ndarray, zones: Zones, conflicts: np.ndarray, counts: np.ndarray
) -> None:
    times = np.zeros((len(cars), points.shape[1]))
    for row in range(len(cars)):
        _fill_arrival_times(cars[row], points[cars[row].route], times[row])
    for row in range(len(cars)):
        for other in range(len(cars)):
            if other != row and cars[other].status == DRIVING:
                counts[row] = _add_shared_zones(
                    cars[row],
                    cars[other],
                    times[row],
                    times[other],
                    zones,
                    conflicts[row],
                    counts[row],
                )


@njit(cache=True)
def _fill_arrival_times(car: Record, line: np.ndarray, times: np.ndarray) -> None:
    """Seconds to each sample ahead, going flat out from now and slowing only for bends."""
    distance, speed, time = car.distance, car.speed, 0.0
    for sample in range(int(car.distance / SAMPLE_M) + 1, len(line)):
        stretch = sample * SAMPLE_M - distance
        reached = math.sqrt(speed * speed + 2 * ACCELERATION_MPS2 * stretch)
        reached = min(reached, line[sample].speed_limit)
        time += 2 * stretch / (speed + reached)
        times[sample], distance, speed = time, sample * SAMPLE_M, reached


@njit(cache=True)
def _add_shared_zones(
    car: Record,
    other: Record,
    times: np.ndarray,
    other_times: np.ndarray,
    zones: Zones,
    found: np.ndarray,
    count: int,
) -> int:
    """Add a conflict for each stretch of the car's remaining route that the other's touches."""
    first, last = zones.first[car.route, other.route], zones.last[car.route, other.route]
    stop = zones.stop[car.route, other.route]
    other_sample = int(other.distance / SAMPLE_M)
    sample = max(int(car.distance / SAMPLE_M), zones.start[car.route, other.route])
    while sample < stop:
        entry, other_entry, lead, follow = sample, len(times), np.inf, np.inf
        while sample < stop and last[sample] >= other_sample:
            nearest = max(first[sample], other_sample)
            other_entry = min(other_entry, nearest)
            lead = min(lead, other_times[nearest] - times[sample])
            follow = min(follow, times[sample] - other_times[last[sample]])
            sample += 1
        if max(lead, follow) < CONFLICT_HORIZON_S:
            conflict = found[count]
            conflict.lead_margin, conflict.follow_margin = lead, follow
            conflict.goes_first = 1.0 if lead > follow else -1.0
            conflict.arrival_gap = other_times[other_entry] - times[entry]
            # Seconds in hand: the time to the zone, plus twice the time by which the cars miss.
            conflict.slack = times[entry] + 2 * max(lead, follow, 0.0)
            _describe(conflict, car, other, entry * SAMPLE_M, other_entry * SAMPLE_M)
            if _is_follower(conflict):
                conflict.goes_first = 0.0
            else:
                count = _rank_newest(found, count)
        sample += 1
    return count


@njit(cache=True)
def _describe(
    conflict: Record, car: Record, other: Record, entry: float, other_entry: float
) -> None:
    cos, sin = math.cos(car.heading), math.sin(car.heading)
    dx, dy = other.x - car.x, other.y - car.y
    conflict.ahead, conflict.right = dx * cos + dy * sin, dy * cos - dx * sin
    conflict.heading_cos = math.cos(other.heading - car.heading)
    conflict.heading_sin = math.sin(other.heading - car.heading)
    conflict.other_speed = other.speed
    conflict.own_distance = max(entry - car.distance, 0.0)
    conflict.other_distance = max(other_entry - other.distance, 0.0)
    conflict.own_stop_margin = conflict.own_distance - stopping_distance(car.speed)
    conflict.other_stop_margin = conflict.other_distance - stopping_distance(other.speed)


@njit(cache=True, inline="always")
def _is_follower(conflict: Record) -> bool:
    """Keeping clear is up to the car behind, so it would only crowd the leader's context."""
    return (
        conflict.own_distance == 0
        and conflict.ahead < -CAR_LENGTH_M
        and conflict.heading_cos > SAME_WAY_COS
    )


@njit(cache=True)
def _rank_newest(found: np.ndarray, count: int) -> int:
    """Move `found[count]` to its place by slack; when full, the least urgent drops out."""
    newest = found[count : count + 1].copy()
    place = count
    while place > 0 and found[place - 1].slack > newest[0].slack:
        found[place] = found[place - 1]
        place -= 1
    found[place] = newest[0]
    return min(count + 1, MAX_CONFLICTS)
