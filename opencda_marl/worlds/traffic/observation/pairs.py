"""A car's neighbours without a planner: which cars they are, and how each lies to the car.

Only geometry is used here. Nothing predicts when a car will arrive, or says which should go first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, SAMPLE_M
from opencda_marl.worlds.traffic.cues import MAP, allows
from opencda_marl.worlds.traffic.feature_table import CONTEXT_FEATURES
from opencda_marl.worlds.traffic.observation.neighbours import time_to_collision
from opencda_marl.worlds.traffic.observation.visibility import is_agent, sees
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import stopping_distance

MOST_NEIGHBOURS = 12
SLOW_MPS = 3.0
INSIDE_M = -100.0  # the room of a car that is already on a stretch
SAME_WAY_COS = 0.85  # for a follower
ALONG_COS = 0.5  # for a car that is worth watching although it faces away
OWN_NEAREST, NO_STRETCH = -1, -2  # in place of a stretch's number

PAIR_FEATURES = [name for name, each in CONTEXT_FEATURES.items() if allows(MAP, each.level)]
PAIR = np.dtype([(name, "f8") for name in PAIR_FEATURES])
# What the kernels read of a car, small enough for a world's cars to stay in the cache.
POSE = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "cos", "sin", "speed", "distance", "time_on_road")),
        ("age_s", "f4"),
        *((name, "i2") for name in ("route", "sample")),
        *((name, "i1") for name in ("turn", "status", "person", "heard", "echoed")),
    ],
    align=True,
)
NEIGHBOUR = np.dtype([("row", "i4"), ("stretch", "i2"), ("in_the_way", "i2"), ("remoteness", "f8")])


class Neighbours(NamedTuple):
    ranked: np.ndarray  # [cars, MOST_NEIGHBOURS] of NEIGHBOUR, the nearest first
    counts: np.ndarray
    open_road: np.ndarray  # m along each car's route to a slow car on it, where routes are known


@kernel
def poses_of(
    cars: np.ndarray, table: np.ndarray, time_on_road: np.ndarray, cos: np.ndarray, sin: np.ndarray
) -> np.ndarray:
    poses = np.empty(len(cars), POSE)
    for row, car in enumerate(cars):
        pose = poses[row]
        pose.x, pose.y, pose.speed, pose.distance = car.x, car.y, car.speed, car.distance
        pose.cos, pose.sin = cos[row], sin[row]
        pose.route, pose.sample = car.route, int(car.distance / SAMPLE_M)
        pose.turn, pose.status, pose.person = table[car.route].turn, car.status, car.person
        pose.heard, pose.echoed, pose.age_s = car.heard, car.echoed, car.age_s
        pose.time_on_road = time_on_road[row]
    return poses


@kernel(parallel=True)
def nearest(poses: np.ndarray, world_starts: np.ndarray) -> Neighbours:
    """The nearest cars, except those behind the car and those that are leaving it behind."""
    ranked, counts = (
        np.empty((len(poses), MOST_NEIGHBOURS), NEIGHBOUR),
        np.zeros(len(poses), np.int64),
    )
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            for other in range(start, stop if is_agent(poses[row]) else start):
                own, theirs = poses[row], poses[other]
                if sees(poses, row, other) and _is_in_sight(own, theirs):
                    apart = (theirs.x - own.x) ** 2 + (theirs.y - own.y) ** 2
                    _rank(ranked, counts, row, other, NO_STRETCH, apart, False)
    return Neighbours(ranked, counts, np.full(len(poses), np.inf))


@kernel(parallel=True)
def sharing_road(
    poses: np.ndarray,
    world_starts: np.ndarray,
    stretches: np.ndarray,
    limits: np.ndarray,
) -> Neighbours:
    """A neighbour for each stretch that two cars have yet to leave.

    Its remoteness is the road that would be left if the car with more room braked to a stop.
    """
    ranked, counts = (
        np.empty((len(poses), MOST_NEIGHBOURS), NEIGHBOUR),
        np.zeros(len(poses), np.int64),
    )
    open_road = np.full(len(poses), np.inf)
    for world in prange(len(world_starts) - 1):
        start, stop = world_starts[world], world_starts[world + 1]
        for row in range(start, stop):
            # Of the others only `open_road` is asked for, which slow cars decide.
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
        if _lies_ahead(stretch, own, theirs):
            distance, other_distance = _distances_to(stretch, own, theirs, limits)
            if distance > 0 or not _follows(theirs, own):  # keeping clear is up to a follower
                if other_distance == 0 and theirs.speed < SLOW_MPS:
                    open_road[row] = min(open_road[row], distance)
                remoteness = max(_room(own, distance), _room(theirs, other_distance))
                _rank(ranked, counts, row, other, number, remoteness, other_distance == 0)


@inlined
def _room(car: Record, distance: float) -> float:
    """The road that a full stop would leave before a stretch."""
    return distance - stopping_distance(car.speed) if distance > 0 else INSIDE_M


@inlined
def _rank(
    ranked: np.ndarray,
    counts: np.ndarray,
    row: int,
    other: int,
    stretch: int,
    remoteness: float,
    in_the_way: bool,
) -> None:
    """Insert a neighbour in its place. The most remote one drops out of a full list."""
    place, limit = counts[row], ranked.shape[1]
    while place > 0 and ranked[row, place - 1].remoteness > remoteness:
        if place < limit:
            ranked[row, place] = ranked[row, place - 1]
        place -= 1
    if place < limit:
        entry, counts[row] = ranked[row, place], min(counts[row] + 1, limit)
        entry.row, entry.stretch = other, stretch
        entry.remoteness, entry.in_the_way = remoteness, in_the_way


@inlined
def _ahead_of(own: Record, x: float, y: float) -> float:
    return (x - own.x) * own.cos + (y - own.y) * own.sin


@inlined
def _right_of(own: Record, x: float, y: float) -> float:
    return (y - own.y) * own.cos - (x - own.x) * own.sin


@inlined
def _alignment(own: Record, theirs: Record) -> float:
    return own.cos * theirs.cos + own.sin * theirs.sin


@inlined
def _is_behind(own: Record, theirs: Record) -> bool:
    return _ahead_of(theirs, own.x, own.y) < -CAR_LENGTH_M


@inlined
def _follows(own: Record, theirs: Record) -> bool:
    return _is_behind(own, theirs) & (_alignment(own, theirs) > SAME_WAY_COS)


@inlined
def _is_in_sight(own: Record, theirs: Record) -> bool:
    leaving = _is_behind(own, theirs) & (_alignment(own, theirs) < ALONG_COS)
    return not (_is_behind(theirs, own) | leaving)


@inlined
def _lies_ahead(stretch: Record, own: Record, theirs: Record) -> bool:
    return (own.sample <= stretch.exit) & (theirs.sample <= stretch.other_exit)


@inlined
def _distances_to(
    stretch: Record, own: Record, theirs: Record, limits: np.ndarray
) -> tuple[float, float]:
    """To what is left of a stretch. Behind a leader in the same lane, that is the gap."""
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
def share_among_those_in_the_way(
    ranked: np.ndarray, counts: np.ndarray, amounts: np.ndarray
) -> np.ndarray:
    """What each car gets, if every car's amount is split among the neighbours on its path."""
    received = np.zeros(len(counts))
    for row in range(len(counts)):
        sharers = 0
        for place in range(counts[row]):
            sharers += ranked[row, place].in_the_way
        for place in range(counts[row]):
            if ranked[row, place].in_the_way:
                received[ranked[row, place].row] += amounts[row] / sharers
    return received


def describe_pairs(
    poses: np.ndarray,
    wanted: np.ndarray,
    neighbours: Neighbours,
    names: Sequence[str],
    limit: int,
    road: RoadMap,
) -> np.ndarray:
    """[wanted rows, limit, names], with the nearest neighbour last among the real rows."""
    rows = np.zeros((len(wanted), limit, len(names)), np.float32)
    columns = np.array([PAIR_FEATURES.index(name) for name in names], np.int64)
    tables = road.stretches, road.limits(CAR_LENGTH_M), road.routes.points
    _describe_blocks(poses, wanted, *neighbours, columns, *tables, rows)
    return rows


BLOCK = 64  # cars that share one scratch record


@kernel(parallel=True)
def _describe_blocks(
    poses: np.ndarray,
    wanted: np.ndarray,
    ranked: np.ndarray,
    counts: np.ndarray,
    open_road: np.ndarray,
    columns: np.ndarray,
    stretches: np.ndarray,
    limits: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
) -> None:
    for block in prange(-(-len(wanted) // BLOCK)):
        _describe_block(
            block * BLOCK,
            poses,
            wanted,
            ranked,
            counts,
            open_road,
            columns,
            stretches,
            limits,
            points,
            rows,
        )


@kernel
def _describe_block(
    first: int,
    poses: np.ndarray,
    wanted: np.ndarray,
    ranked: np.ndarray,
    counts: np.ndarray,
    open_road: np.ndarray,
    columns: np.ndarray,
    stretches: np.ndarray,
    limits: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
) -> None:
    scratch = np.zeros(1, PAIR)
    pair, values = scratch[0], scratch.view(np.float64)
    for index in range(first, min(first + BLOCK, len(wanted))):
        row = wanted[index]
        for place in range(counts[row]):
            neighbour = ranked[row, counts[row] - 1 - place]
            own, theirs, number = poses[row], poses[neighbour.row], neighbour.stretch
            _describe_poses(pair, own, theirs)
            pair.own_open_road, pair.other_open_road = open_road[row], open_road[neighbour.row]
            if number == OWN_NEAREST:
                number = _first_stretch(own, theirs, stretches)
            if number != NO_STRETCH:
                stretch = stretches[own.route, theirs.route, number]
                _describe_stretch(pair, stretch, own, theirs, limits, points)
            for column in range(len(columns)):
                rows[index, place, column] = values[columns[column]]


@inlined
def _first_stretch(own: Record, theirs: Record, stretches: np.ndarray) -> int:
    for number in range(stretches.shape[2]):
        if _lies_ahead(stretches[own.route, theirs.route, number], own, theirs):
            return number
    return 0


@inlined
def _describe_poses(pair: Record, own: Record, theirs: Record) -> None:
    pair.ahead, pair.right = _ahead_of(own, theirs.x, theirs.y), _right_of(own, theirs.x, theirs.y)
    pair.heading_cos = _alignment(own, theirs)
    pair.heading_sin = own.cos * theirs.sin - own.sin * theirs.cos
    pair.own_speed, pair.other_speed = own.speed, theirs.speed
    pair.own_turn, pair.other_turn = own.turn, theirs.turn
    pair.own_centre_ahead, pair.own_centre_left = _ahead_of(own, 0, 0), -_right_of(own, 0, 0)
    pair.other_centre_ahead = _ahead_of(theirs, 0, 0)
    pair.other_centre_left = -_right_of(theirs, 0, 0)
    pair.centre_lead = pair.other_centre_ahead - pair.own_centre_ahead
    pair.other_is_person, pair.message_age = theirs.person, theirs.age_s
    pair.seniority = own.time_on_road - theirs.time_on_road
    pair.ttc = time_to_collision(
        theirs.x - own.x,
        theirs.y - own.y,
        theirs.speed * theirs.cos - own.speed * own.cos,
        theirs.speed * theirs.sin - own.speed * own.sin,
    )


@inlined
def _describe_stretch(
    pair: Record,
    stretch: Record,
    own: Record,
    theirs: Record,
    limits: np.ndarray,
    points: np.ndarray,
) -> None:
    distance, other_distance = _distances_to(stretch, own, theirs, limits)
    pair.own_distance, pair.other_distance = distance, other_distance
    pair.distance_lead = other_distance - distance
    pair.own_stop_margin = distance - stopping_distance(own.speed)
    pair.other_stop_margin = other_distance - stopping_distance(theirs.speed)
    pair.own_exit = stretch.exit * SAMPLE_M - own.distance
    pair.other_exit = stretch.other_exit * SAMPLE_M - theirs.distance
    sample = int((own.distance + distance) / SAMPLE_M)
    other_sample = int((theirs.distance + other_distance) / SAMPLE_M)
    pair.own_zone_limit = points[own.route, sample].speed_limit
    pair.other_zone_limit = points[theirs.route, other_sample].speed_limit
