"""The first gap in the traffic that each car could drive through flat out.

Cars are taken in order of progress, the furthest first. Each is held back by the least time that
clears all those before it, held back as they are. Nothing is stored or enforced: it is measured
afresh from each snapshot, and a car that has not kept to it finds another gap.
"""

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import ACCELERATION_MPS2, SAMPLE_M
from opencda_marl.worlds.traffic.observation.encounters import fill_arrival_times, next_shared_zone
from opencda_marl.worlds.traffic.observation.visibility import sees
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.road.zones import Zones
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import stopping_distance

MARGIN_S = 0.25  # at each end of a gap
UNDER_WAY_MPS, COMMITTED_M = 3.0, 30.0
HORIZON_S = 10.0

# `wait` is the time to lose first. `slack` is how much more it may then lose and still be in time.
GAP = np.dtype([("wait", "f8"), ("slack", "f8")])


@kernel(parallel=True)
def find_gaps(
    cars: np.ndarray, world_starts: np.ndarray, routes: Routes, zones: Zones
) -> np.ndarray:
    gaps = np.empty(len(cars), GAP)
    table, points = routes
    for world in prange(len(world_starts) - 1):
        rows = slice(world_starts[world], world_starts[world + 1])
        _search_world(cars[rows], table, points, zones, gaps[rows])
    return gaps


@kernel
def _search_world(
    cars: np.ndarray, table: np.ndarray, points: np.ndarray, zones: Zones, gaps: np.ndarray
) -> None:
    times, behind = np.zeros((len(cars), points.shape[1])), np.empty(len(cars))
    for row, car in enumerate(cars):
        fill_arrival_times(
            car, ACCELERATION_MPS2 + car.extra_acceleration, points[car.route], times[row]
        )
        behind[row] = table[car.route].junction_start - car.distance
    order = np.argsort(behind, kind="mergesort")
    taken = np.empty((4 * len(cars), 2))  # the waits that would meet another car, from and to
    for place, row in enumerate(order):
        count = 0
        for other in order[:place]:
            if sees(cars, row, other):
                count = _add_taken(
                    cars, row, other, times, zones, max(gaps[other].wait, 0.0), taken, count
                )
        gaps[row].wait, gaps[row].slack = _first_gap(taken[:count])


@inlined
def _add_taken(
    cars: np.ndarray,
    row: int,
    other: int,
    times: np.ndarray,
    zones: Zones,
    wait: float,
    taken: np.ndarray,
    count: int,
) -> int:
    route, other_route = cars[row].route, cars[other].route
    sample = max(int(cars[row].distance / SAMPLE_M), zones.start[route, other_route])
    while sample < zones.stop[route, other_route] and count < len(taken):
        entry, other_entry, spare, other_spare, sample = next_shared_zone(
            cars, row, other, times, zones, sample
        )
        if other_spare < np.inf:
            in_the_way = other_entry * SAMPLE_M <= cars[other].distance
            lead = _lead_needed(cars[row], entry * SAMPLE_M, spare + other_spare)
            taken[count, 0] = -np.inf if in_the_way else wait + spare - lead
            taken[count, 1] = wait - other_spare + MARGIN_S
            count += 1
    return count


@inlined
def _lead_needed(car: Record, entry_m: float, both_spares: float) -> float:
    """A car under way keeps a lead that has shrunk. Once it cannot stop, any lead will do."""
    if car.speed < UNDER_WAY_MPS:
        return MARGIN_S
    room = entry_m - car.distance - stopping_distance(car.speed)
    if room < 0:
        return min(both_spares / 2, 0.0)
    return MARGIN_S * min(room / COMMITTED_M, 1.0)


@kernel
def _first_gap(taken: np.ndarray) -> tuple[float, float]:
    """If it is clear now, the wait is negative: by how much it could be earlier."""
    wait, moved = 0.0, True
    while moved:
        moved = False
        for start, end in taken:
            if start < wait < end:
                wait, moved = end, True
    opens, closes = -HORIZON_S, HORIZON_S + wait
    for start, end in taken:
        opens = max(opens, end) if end <= wait else opens
        closes = min(closes, start) if start >= wait else closes
    return opens, closes - wait
