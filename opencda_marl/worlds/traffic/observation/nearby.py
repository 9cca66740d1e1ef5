"""The features that look at other cars: the car in front, time to collision, the nearest cars."""

import math

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import NO_FRONT_VEHICLE_M, SAMPLE_M
from opencda_marl.worlds.traffic.observation.geometry import (
    grid_for_range,
    is_agent,
    relative_velocity,
    sees,
    squared_distance,
    time_to_collision,
)
from opencda_marl.worlds.traffic.road.claims import NOT_IN_LINE, claim, meet
from opencda_marl.worlds.traffic.road.contacts import Contacts
from opencda_marl.worlds.traffic.road.grid import find_near
from opencda_marl.worlds.traffic.road.routes import Routes, point_at
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record

SAME_LANE_COS = 0.7  # a car that lies across the lane at over 45 degrees is cross traffic

FRONT = np.dtype([("gap", "f8"), ("speed", "f8")])
NEARBY = np.dtype(
    [(name, "f8") for name in ("dx", "dy", "dvx", "dvy", "heading", "distance", "ttc")]
)


@kernel(parallel=True)
def cars_ahead(
    poses: np.ndarray, world_starts: np.ndarray, routes: Routes, contacts: Contacts
) -> np.ndarray:
    """[cars, 2] of FRONT: the bumper gap to the nearest car ahead in the lane, and its speed.

    The second column also finds a car on the same way that is round a tight bend.
    """
    fronts = np.empty((len(poses), 2), FRONT)
    for world in prange(len(world_starts) - 1):
        rows = slice(world_starts[world], world_starts[world + 1])
        _find_cars_ahead(poses[rows], routes, contacts, fronts[rows])
    return fronts


@kernel(error_model="numpy")
def _find_cars_ahead(
    poses: np.ndarray, routes: Routes, contacts: Contacts, fronts: np.ndarray
) -> None:
    found = claim(poses, routes)
    for row, car in enumerate(poses):
        front, leader = fronts[row, 0], fronts[row, 1]
        front.gap, leader.gap = NO_FRONT_VEHICLE_M, NO_FRONT_VEHICLE_M
        front.speed = leader.speed = 0.0
        for index in range(meet(row, len(poses), found, contacts) if is_agent(car) else 0):
            other_row = found.encounters[index].row
            other, relation = poses[other_row], found.relations[other_row]
            if not sees(poses, row, other_row):
                continue
            if relation.last >= car.sample:
                _keep_nearer(front, _gap_in_lane(car, other, relation.first, routes), other)
            ahead = other.distance + relation.shift * SAMPLE_M - car.distance
            if relation.shift != NOT_IN_LINE and ahead > 0:
                _keep_nearer(leader, max(ahead - (car.length + other.length) / 2, 0.0), other)
        if front.gap <= leader.gap:
            leader.gap, leader.speed = front.gap, front.speed


@inlined
def _keep_nearer(front: Record, gap: float, other: Record) -> None:
    if gap < front.gap:
        front.gap, front.speed = gap, other.speed


@inlined
def _gap_in_lane(car: Record, other: Record, first_touch: int, routes: Routes) -> float:
    sample = max(first_touch, car.sample)
    point = point_at(routes, car.route, sample)[0]
    beyond = (other.x - point.x) * math.cos(point.heading)
    beyond += (other.y - point.y) * math.sin(point.heading)
    centres = sample * SAMPLE_M + beyond - car.distance
    same_way = math.cos(other.heading - point.heading) >= SAME_LANE_COS
    if centres <= 0 or not same_way or not _leads_in_merge(other, car):
        return NO_FRONT_VEHICLE_M
    return max(centres - (car.length + other.length) / 2, 0.0)


@inlined
def _leads_in_merge(car: Record, other: Record) -> bool:
    """Whether `car` is ahead along the mean of both headings, which only one of the two can be."""
    return (car.x - other.x) * (car.cos + other.cos) + (car.y - other.y) * (car.sin + other.sin) > 0


@kernel(parallel=True)
def least_ttc(poses: np.ndarray, world_starts: np.ndarray, range_m: float) -> np.ndarray:
    least = np.full(len(poses), np.inf)
    for world in prange(len(world_starts) - 1):
        rows = slice(world_starts[world], world_starts[world + 1])
        _note_least_ttc(poses[rows], range_m, least[rows])
    return least


@kernel
def _note_least_ttc(poses: np.ndarray, range_m: float, least: np.ndarray) -> None:
    grid, near = grid_for_range(poses, range_m), [0][:0]
    for row, car in enumerate(poses):
        find_near(grid, car.x, car.y, range_m, near)
        for other_row in near:
            if other_row >= row - car.has_message:  # each pair only once
                continue
            other = poses[other_row]
            ttc, are_messages = time_to_collision(car, other), car.is_message & other.is_message
            if ttc < np.inf and not are_messages and squared_distance(car, other) <= range_m**2:
                least[row] = min(least[row], ttc if other.status == DRIVING else np.inf)
                least[other_row] = min(least[other_row], ttc if car.status == DRIVING else np.inf)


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
    grid, near, distances = grid_for_range(poses, radius_m), [0][:0], np.empty(len(poses))
    for row, car in enumerate(poses):
        if not is_agent(car):
            continue
        find_near(grid, car.x, car.y, radius_m, near)  # which finds the car itself too
        for place, other_row in enumerate(near):
            distance = math.hypot(poses[other_row].x - car.x, poses[other_row].y - car.y)
            distances[place] = distance if sees(poses, row, other_row) else np.inf
        for entry in nearby[row]:
            nearest = np.argmin(distances[: len(near)])
            entry.distance, entry.ttc = min(distances[nearest], radius_m), np.inf
            if distances[nearest] <= radius_m:
                other, distances[nearest] = poses[near[nearest]], np.inf
                entry.dx, entry.dy = other.x - car.x, other.y - car.y
                entry.dvx, entry.dvy = relative_velocity(car, other)
                entry.heading = (other.heading - car.heading + np.pi) % (2 * np.pi) - np.pi
                entry.ttc = time_to_collision(car, other)
