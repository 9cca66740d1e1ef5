"""The car in front, time to collision, and the nearest cars."""

import math

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import (
    CAR_LENGTH_M,
    NO_FRONT_VEHICLE_M,
    SAMPLE_M,
    TTC_RADIUS_M,
)
from opencda_marl.worlds.traffic.observation.visibility import is_agent, sees
from opencda_marl.worlds.traffic.road.zones import Zones
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record

SAME_LANE_COS = 0.7  # a car that lies across the lane at over 45 degrees is cross traffic

FRONT = np.dtype([("gap", "f8"), ("speed", "f8")])
NEARBY = np.dtype(
    [(name, "f8") for name in ("dx", "dy", "dvx", "dvy", "heading", "distance", "ttc")]
)


@kernel(parallel=True)
def front_vehicles(
    cars: np.ndarray, world_starts: np.ndarray, points: np.ndarray, zones: Zones
) -> np.ndarray:
    """The bumper gap to the nearest car ahead in each car's lane, and that car's speed."""
    fronts = np.empty(len(cars), FRONT)
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            fronts[row]["gap"], fronts[row]["speed"] = NO_FRONT_VEHICLE_M, 0.0
            for other in range(start, stop if is_agent(cars[row]) else start):
                if _may_lead(cars[row], cars[other], zones) & sees(cars, row, other):
                    gap = _gap_in_lane(cars[row], cars[other], points, zones)
                    if gap < fronts[row]["gap"]:
                        fronts[row]["gap"], fronts[row]["speed"] = gap, cars[other].speed
    return fronts


@kernel
def leaders(cars: np.ndarray, world_starts: np.ndarray, fronts: np.ndarray) -> np.ndarray:
    """`fronts`, with the cars on a car's own route too, which those miss round a tight bend."""
    found = fronts.copy()
    for world in range(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            for other_row in range(start, stop if is_agent(cars[row]) else start):
                other = cars[other_row]
                ahead = other.distance - cars[row].distance
                leads = other.route == cars[row].route and sees(cars, row, other_row) and ahead > 0
                if leads and ahead - CAR_LENGTH_M < found[row].gap:
                    found[row].gap, found[row].speed = max(ahead - CAR_LENGTH_M, 0.0), other.speed
    return found


@inlined
def _may_lead(car: Record, other: Record, zones: Zones) -> bool:
    """Most pairs are ruled out by the small tables, which stay in the cache."""
    sample, pair = int(other.distance / SAMPLE_M), (other.route, car.route)
    return (zones.start[pair] <= sample) & (sample < zones.stop[pair])


@inlined
def _gap_in_lane(car: Record, other: Record, points: np.ndarray, zones: Zones) -> float:
    other_sample = int(other.distance / SAMPLE_M)
    last = zones.last[other.route, car.route, other_sample]
    own_sample = int(car.distance / SAMPLE_M)
    if last < own_sample:
        return NO_FRONT_VEHICLE_M
    sample = max(zones.first[other.route, car.route, other_sample], own_sample)
    point = points[car.route, sample]
    beyond = (other.x - point.x) * math.cos(point.heading)
    beyond += (other.y - point.y) * math.sin(point.heading)
    centres = sample * SAMPLE_M + beyond - car.distance
    same_way = math.cos(other.heading - point.heading) >= SAME_LANE_COS
    if centres <= 0 or not same_way or not _is_ahead(car, other):
        return NO_FRONT_VEHICLE_M
    return max(centres - CAR_LENGTH_M, 0.0)


@inlined
def _is_ahead(car: Record, other: Record) -> bool:
    """Along the mean of both headings, so that two merging cars never both wait for the other."""
    cos = math.cos(car.heading) + math.cos(other.heading)
    sin = math.sin(car.heading) + math.sin(other.heading)
    return (other.x - car.x) * cos + (other.y - car.y) * sin > 0


@inlined
def time_to_collision(dx: float, dy: float, dvx: float, dvy: float) -> float:
    """Seconds until two centres are within TTC_RADIUS_M at constant velocity; inf for never."""
    excess = dx * dx + dy * dy - TTC_RADIUS_M**2
    closing = -(dx * dvx + dy * dvy)
    discriminant = closing * closing - (dvx * dvx + dvy * dvy) * excess
    # One branch for all three, which is seldom taken: each alone would be mispredicted.
    if (excess <= 0) | ((closing > 0) & (discriminant >= 0)):
        return excess / max(closing + math.sqrt(discriminant), 1e-300) if excess > 0 else 0.0
    return np.inf


@kernel
def directions(cars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = np.empty(len(cars)), np.empty(len(cars))
    for row, car in enumerate(cars):
        cos[row], sin[row] = math.cos(car.heading), math.sin(car.heading)
    return cos, sin


@kernel(parallel=True)
def least_ttc(
    cars: np.ndarray, world_starts: np.ndarray, vx: np.ndarray, vy: np.ndarray
) -> np.ndarray:
    least = np.full(len(cars), np.inf)
    for world in prange(len(world_starts) - 1):
        # Unsigned, which saves a test of every index.
        start, stop = np.uint64(world_starts[world]), np.uint64(world_starts[world + 1])
        for row in range(start, stop):
            car = cars[row]
            x, y, own_vx, own_vy = car.x, car.y, vx[row], vy[row]
            for other in range(start, row - np.uint64(car.echoed)):  # it is the same for both
                dx, dy = cars[other].x - x, cars[other].y - y
                ttc = time_to_collision(dx, dy, vx[other] - own_vx, vy[other] - own_vy)
                if ttc < np.inf and not car.heard & cars[other].heard:
                    least[row] = min(least[row], ttc if cars[other].status == DRIVING else np.inf)
                    least[other] = min(least[other], ttc if car.status == DRIVING else np.inf)
    return least


def nearest_cars(
    cars: np.ndarray,
    world_starts: np.ndarray,
    vx: np.ndarray,
    vy: np.ndarray,
    vehicles: int,
    radius_m: float,
) -> np.ndarray:
    """[cars, vehicles] of NEARBY, nearest first. An empty place is far away and still."""
    nearby = np.zeros((len(cars), vehicles), NEARBY)  # a parallel kernel cannot zero records
    _fill_worlds(cars, world_starts, vx, vy, nearby, radius_m)
    return nearby


@kernel(parallel=True)
def _fill_worlds(
    cars: np.ndarray,
    world_starts: np.ndarray,
    vx: np.ndarray,
    vy: np.ndarray,
    nearby: np.ndarray,
    radius_m: float,
) -> None:
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            if is_agent(cars[row]):
                own = slice(start, stop)
                _fill_nearest(row - start, cars[own], vx[own], vy[own], nearby[row], radius_m)


@kernel
def _fill_nearest(
    row: int, cars: np.ndarray, vx: np.ndarray, vy: np.ndarray, nearby: np.ndarray, radius_m: float
) -> None:
    car = cars[row]
    distances = np.full(len(cars), np.inf)
    for other in range(len(cars)):
        if sees(cars, row, other):
            distances[other] = math.hypot(cars[other].x - car.x, cars[other].y - car.y)
    for place in nearby:
        other = int(np.argmin(distances))
        if distances[other] > radius_m:
            place.dx = place.dy = place.dvx = place.dvy = place.heading = 0.0
            place.distance, place.ttc = radius_m, np.inf
            continue
        place.dx, place.dy = cars[other].x - car.x, cars[other].y - car.y
        place.dvx, place.dvy = vx[other] - vx[row], vy[other] - vy[row]
        place.heading = (cars[other].heading - car.heading + np.pi) % (2 * np.pi) - np.pi
        place.distance, distances[other] = distances[other], np.inf
        place.ttc = time_to_collision(place.dx, place.dy, place.dvx, place.dvy)
