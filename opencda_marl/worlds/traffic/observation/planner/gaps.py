"""The first gap in the traffic that each car could drive through flat out.

Cars are scheduled in order of progress, the furthest first. Each gets the shortest wait that keeps
it clear of all the cars before it, given their own waits. The schedule is neither stored nor
enforced. It is computed again for each scene, so a car that has missed its gap finds another.
"""

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import ACCELERATION_MPS2, SAMPLE_M
from opencda_marl.worlds.traffic.observation.geometry import sees
from opencda_marl.worlds.traffic.observation.planner.encounters import (
    fill_arrival_times,
    next_shared_zone,
)
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.road.zones import Zones
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.limits import Vehicle

MARGIN_S = 0.25  # at each end of a gap
UNDER_WAY_MPS, COMMITTED_M = 3.0, 30.0
HORIZON_S = 10.0

# `wait` is the time that a car must lose to meet its gap. `slack` is how much more it may lose.
GAP = np.dtype([("wait", "f8"), ("slack", "f8")])


@kernel(parallel=True)
def find_gaps(
    poses: np.ndarray, world_starts: np.ndarray, routes: Routes, zones: Zones, vehicle: Vehicle
) -> np.ndarray:
    gaps = np.empty(len(poses), GAP)
    table, points, jerk = routes.table, routes.points, vehicle.jerk
    for world in prange(len(world_starts) - 1):
        rows = slice(world_starts[world], world_starts[world + 1])
        _search_world(poses[rows], table, points, zones, jerk, gaps[rows])
    return gaps


@kernel
def _search_world(
    poses: np.ndarray,
    table: np.ndarray,
    points: np.ndarray,
    zones: Zones,
    jerk: float,
    gaps: np.ndarray,
) -> None:
    times, behind = np.zeros((len(poses), points.shape[1])), np.empty(len(poses))
    for row, car in enumerate(poses):
        acceleration = ACCELERATION_MPS2 + car.extra_acceleration
        fill_arrival_times(car, acceleration, jerk, points[car.route], times[row])
        behind[row] = table[car.route].junction_start - car.distance
    order = np.argsort(behind, kind="mergesort")
    blocked = np.empty((4 * len(poses), 2))  # the ranges of waits that would lead to a collision
    for place, row in enumerate(order):
        count = 0
        for other in order[:place]:
            if sees(poses, row, other):
                count = _add_blocked(
                    poses, row, other, times, zones, max(gaps[other].wait, 0.0), blocked, count
                )
        gaps[row].wait, gaps[row].slack = _first_gap(blocked[:count])


@inlined
def _add_blocked(
    poses: np.ndarray,
    row: int,
    other: int,
    times: np.ndarray,
    zones: Zones,
    wait: float,
    blocked: np.ndarray,
    count: int,
) -> int:
    route, other_route = poses[row].route, poses[other].route
    sample = max(poses[row].sample, zones.start[route, other_route])
    while sample < zones.stop[route, other_route] and count < len(blocked):
        entry, other_entry, spare, other_spare, sample = next_shared_zone(
            poses, row, other, times, zones, sample
        )
        if other_spare < np.inf:
            in_the_way = other_entry * SAMPLE_M <= poses[other].distance
            lead = _lead_needed(poses[row], entry * SAMPLE_M, spare + other_spare)
            blocked[count, 0] = -np.inf if in_the_way else wait + spare - lead
            blocked[count, 1] = wait - other_spare + MARGIN_S
            count += 1
    return count


@inlined
def _lead_needed(car: Record, entry_m: float, both_spares: float) -> float:
    """The margin that a car needs to pass first. It shrinks as the car gets less able to stop."""
    if car.speed < UNDER_WAY_MPS:
        return MARGIN_S
    room = entry_m - car.distance - car.stopping_m
    if room < 0:
        return min(both_spares / 2, 0.0)
    return MARGIN_S * min(room / COMMITTED_M, 1.0)


@kernel
def _first_gap(blocked: np.ndarray) -> tuple[float, float]:
    """A GAP. If the way is clear now, the wait is minus the time for which it has been clear."""
    wait, moved = 0.0, True
    while moved:
        moved = False
        for start, end in blocked:
            if start < wait < end:
                wait, moved = end, True
    opens, closes = -HORIZON_S, HORIZON_S + wait
    for start, end in blocked:
        opens = max(opens, end) if end <= wait else opens
        closes = min(closes, start) if start >= wait else closes
    return opens, closes - wait
