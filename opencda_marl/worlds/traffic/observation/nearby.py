"""The features that look at other cars: the car in front, time to collision, the nearest cars."""

import math

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, NO_FRONT_VEHICLE_M, SAMPLE_M
from opencda_marl.worlds.traffic.observation.geometry import (
    is_agent,
    relative_velocity,
    sees,
    time_to_collision,
)
from opencda_marl.worlds.traffic.road.zones import Zones
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record

SAME_LANE_COS = 0.7  # a car that lies across the lane at over 45 degrees is cross traffic

FRONT = np.dtype([("gap", "f8"), ("speed", "f8")])
NEARBY = np.dtype(
    [(name, "f8") for name in ("dx", "dy", "dvx", "dvy", "heading", "distance", "ttc")]
)


@kernel(parallel=True)
def front_vehicles(
    poses: np.ndarray, world_starts: np.ndarray, points: np.ndarray, zones: Zones
) -> np.ndarray:
    """The bumper gap to the nearest car ahead in each car's lane, and that car's speed."""
    fronts = np.empty(len(poses), FRONT)
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            fronts[row]["gap"], fronts[row]["speed"] = NO_FRONT_VEHICLE_M, 0.0
            for other in range(start, stop if is_agent(poses[row]) else start):
                if _may_lead(poses[row], poses[other], zones) & sees(poses, row, other):
                    gap = _gap_in_lane(poses[row], poses[other], points, zones)
                    if gap < fronts[row]["gap"]:
                        fronts[row]["gap"], fronts[row]["speed"] = gap, poses[other].speed
    return fronts


@kernel
def leaders(poses: np.ndarray, world_starts: np.ndarray, fronts: np.ndarray) -> np.ndarray:
    """Like `fronts`, but it also finds a car on the same route that is round a tight bend."""
    found = fronts.copy()
    for world in range(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            for other_row in range(start, stop if is_agent(poses[row]) else start):
                car, other = poses[row], poses[other_row]
                ahead = other.distance - car.distance
                leads = other.route == car.route and sees(poses, row, other_row) and ahead > 0
                if leads and ahead - CAR_LENGTH_M < found[row].gap:
                    found[row].gap, found[row].speed = max(ahead - CAR_LENGTH_M, 0.0), other.speed
    return found


@inlined
def _may_lead(car: Record, other: Record, zones: Zones) -> bool:
    """A quick test that rules out most pairs, using only tables that fit the processor's cache."""
    pair = other.route, car.route
    return (zones.start[pair] <= other.sample) & (other.sample < zones.stop[pair])


@inlined
def _gap_in_lane(car: Record, other: Record, points: np.ndarray, zones: Zones) -> float:
    if zones.last[other.route, car.route, other.sample] < car.sample:
        return NO_FRONT_VEHICLE_M
    sample = max(zones.first[other.route, car.route, other.sample], car.sample)
    point = points[car.route, sample]
    beyond = (other.x - point.x) * math.cos(point.heading)
    beyond += (other.y - point.y) * math.sin(point.heading)
    centres = sample * SAMPLE_M + beyond - car.distance
    same_way = math.cos(other.heading - point.heading) >= SAME_LANE_COS
    if centres <= 0 or not same_way or not _leads_in_merge(other, car):
        return NO_FRONT_VEHICLE_M
    return max(centres - CAR_LENGTH_M, 0.0)


@inlined
def _leads_in_merge(car: Record, other: Record) -> bool:
    """Whether `car` is ahead along the mean of both headings, which only one of the two can be."""
    return (car.x - other.x) * (car.cos + other.cos) + (car.y - other.y) * (car.sin + other.sin) > 0


@kernel(parallel=True)
def least_ttc(poses: np.ndarray, world_starts: np.ndarray) -> np.ndarray:
    least = np.full(len(poses), np.inf)
    for world in prange(len(world_starts) - 1):
        # With unsigned indices, numba does not test each one for being negative.
        start, stop = np.uint64(world_starts[world]), np.uint64(world_starts[world + 1])
        for row in range(start, stop):
            car = poses[row]
            for other in range(start, row - np.uint64(car.has_message)):  # each pair only once
                ttc = time_to_collision(car, poses[other])
                if ttc < np.inf and not car.is_message & poses[other].is_message:
                    least[row] = min(least[row], ttc if poses[other].status == DRIVING else np.inf)
                    least[other] = min(least[other], ttc if car.status == DRIVING else np.inf)
    return least


def nearest_cars(
    poses: np.ndarray, world_starts: np.ndarray, vehicles: int, radius_m: float
) -> np.ndarray:
    """[cars, vehicles] of NEARBY, nearest first. An unused place is far away and not moving."""
    nearby = np.zeros((len(poses), vehicles), NEARBY)  # a parallel kernel cannot zero records
    _fill_worlds(poses, world_starts, radius_m, nearby)
    return nearby


@kernel(parallel=True)
def _fill_worlds(
    poses: np.ndarray, world_starts: np.ndarray, radius_m: float, nearby: np.ndarray
) -> None:
    for world in prange(len(world_starts) - 1):
        rows = slice(world_starts[world], world_starts[world + 1])
        _fill_world(poses[rows], radius_m, nearby[rows])


@kernel
def _fill_world(poses: np.ndarray, radius_m: float, nearby: np.ndarray) -> None:
    """For these short lists, repeated `argmin` is faster than `neighbours.insert_ranked`."""
    distances = np.empty(len(poses))
    for row, car in enumerate(poses):
        if not is_agent(car):
            continue
        for other_row, other in enumerate(poses):
            distance = math.hypot(other.x - car.x, other.y - car.y)
            distances[other_row] = distance if sees(poses, row, other_row) else np.inf
        for entry in nearby[row]:
            nearest = np.argmin(distances)
            entry.distance, entry.ttc = min(distances[nearest], radius_m), np.inf
            if distances[nearest] <= radius_m:
                other, distances[nearest] = poses[nearest], np.inf
                entry.dx, entry.dy = other.x - car.x, other.y - car.y
                entry.dvx, entry.dvy = relative_velocity(car, other)
                entry.heading = (other.heading - car.heading + np.pi) % (2 * np.pi) - np.pi
                entry.ttc = time_to_collision(car, other)
