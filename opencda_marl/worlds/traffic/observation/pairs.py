"""Computes the context features of a car and each of its neighbours that need no planner."""

from collections.abc import Sequence

import numpy as np
from numba import prange

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.config.cues import MAP, allows
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.observation.context_table import (
    CONTEXT_FEATURES,
    HALF_NEAR_M,
    WIDEST_GAP_M,
)
from opencda_marl.worlds.traffic.observation.geometry import (
    ahead_of,
    alignment,
    right_of,
    time_to_collision,
)
from opencda_marl.worlds.traffic.observation.neighbours import Neighbours, distances_to
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes, speed_limit_at
from opencda_marl.worlds.traffic.vehicles.boxes import Box, gap_between
from opencda_marl.worlds.traffic.vehicles.cars import Record

PAIR_FEATURES = [name for name, each in CONTEXT_FEATURES.items() if allows(MAP, each.level)]
PAIR = np.dtype([(name, "f8") for name in PAIR_FEATURES])
BLOCK = 64  # the number of cars that share one scratch record


def describe_pairs(
    poses: np.ndarray,
    wanted: np.ndarray,
    neighbours: Neighbours,
    names: Sequence[str],
    limit: int,
    road: RoadMap,
) -> np.ndarray:
    """[wanted rows, limit, names]. The nearest neighbour comes last, just before the padding."""
    out = np.zeros((len(wanted), limit, len(names)), np.float32)
    columns = np.array([PAIR_FEATURES.index(name) for name in names], np.int64)
    _describe_blocks(poses, wanted, neighbours, columns, road.routes, out)
    return out


@kernel(parallel=True)
def _describe_blocks(
    poses: np.ndarray,
    wanted: np.ndarray,
    neighbours: Neighbours,
    columns: np.ndarray,
    routes: Routes,
    out: np.ndarray,
) -> None:
    for block in prange(-(-len(wanted) // BLOCK)):
        part = slice(block * BLOCK, (block + 1) * BLOCK)
        _describe_block(poses, wanted[part], neighbours, columns, routes, out[part])


@kernel
def _describe_block(
    poses: np.ndarray,
    wanted: np.ndarray,
    neighbours: Neighbours,
    columns: np.ndarray,
    routes: Routes,
    out: np.ndarray,
) -> None:
    ranked, counts, open_road = neighbours
    scratch = np.zeros(1, PAIR)
    pair, values = scratch[0], scratch.view(np.float64)
    for index, row in enumerate(wanted):
        for place in range(counts[row]):
            neighbour = ranked[row, counts[row] - 1 - place]
            own, theirs = poses[row], poses[neighbour.row]
            _describe_poses(pair, own, theirs)
            pair.own_open_road, pair.other_open_road = open_road[row], open_road[neighbour.row]
            if neighbour.shares_road:
                _describe_stretch(pair, neighbour, own, theirs, routes)
                _describe_clearances(pair, neighbour, own, theirs)
            for column in range(len(columns)):
                out[index, place, column] = values[columns[column]]


@borrowing
def _describe_poses(pair: Record, own: Record, theirs: Record) -> None:
    pair.ahead, pair.right = ahead_of(own, theirs.x, theirs.y), right_of(own, theirs.x, theirs.y)
    pair.heading_cos = alignment(own, theirs)
    pair.heading_sin = own.cos * theirs.sin - own.sin * theirs.cos
    pair.own_speed, pair.other_speed = own.speed, theirs.speed
    pair.own_acceleration, pair.other_acceleration = own.acceleration, theirs.acceleration
    pair.gap = gap_between(_outline(own), _outline(theirs), WIDEST_GAP_M)
    pair.own_turn, pair.other_turn = own.turn, theirs.turn
    pair.own_centre_ahead, pair.own_centre_left = ahead_of(own, 0, 0), -right_of(own, 0, 0)
    pair.other_centre_ahead = ahead_of(theirs, 0, 0)
    pair.other_centre_left = -right_of(theirs, 0, 0)
    pair.centre_lead = pair.other_centre_ahead - pair.own_centre_ahead
    pair.other_is_person, pair.message_age = theirs.person, theirs.age_s
    pair.seniority = own.time_on_road - theirs.time_on_road
    pair.own_road_speed, pair.other_road_speed = own.speed, theirs.speed
    pair.own_standing_time, pair.other_standing_time = own.standing_s, theirs.standing_s
    pair.ttc = time_to_collision(own, theirs)


@borrowing
def _describe_stretch(
    pair: Record, stretch: Record, own: Record, theirs: Record, routes: Routes
) -> None:
    distance, other_distance = distances_to(stretch, own, theirs)
    pair.own_distance, pair.other_distance = distance, other_distance
    pair.own_distance_far, pair.other_distance_far = distance, other_distance
    pair.distance_lead = other_distance - distance
    pair.own_stop_margin = distance - own.stopping_m
    pair.other_stop_margin = other_distance - theirs.stopping_m
    pair.own_gentle_margin = distance - own.gentle_stopping_m
    pair.other_gentle_margin = other_distance - theirs.gentle_stopping_m
    pair.own_distance_near, pair.other_distance_near = _near(distance), _near(other_distance)
    pair.own_exit = stretch.exit * SAMPLE_M - own.distance
    pair.other_exit = stretch.other_exit * SAMPLE_M - theirs.distance
    sample = int((own.distance + distance) / SAMPLE_M)
    other_sample = int((theirs.distance + other_distance) / SAMPLE_M)
    pair.own_zone_limit = speed_limit_at(routes, own.route, sample)
    pair.other_zone_limit = speed_limit_at(routes, theirs.route, other_sample)


@borrowing
def _describe_clearances(pair: Record, neighbour: Record, own: Record, theirs: Record) -> None:
    pair.own_clearance = _clearance(own, neighbour.first, neighbour.last)
    pair.other_clearance = _clearance(theirs, neighbour.other_first, neighbour.other_last)
    pair.own_clearance_near = _near(pair.own_clearance)
    pair.other_clearance_near = _near(pair.other_clearance)


@borrowing
def _clearance(car: Record, first: int, last: int) -> float:
    """How far a car can drive before it touches another where that one stands; inf for never.

    The zones are padded, so a car may be inside one. Past its middle, the car is driving out.
    """
    if 2 * car.distance >= (first + last) * SAMPLE_M:  # also where both are NOWHERE
        return np.inf
    return max(first * SAMPLE_M - car.distance, 0.0)


@borrowing
def _near(distance: float) -> float:
    return HALF_NEAR_M / (HALF_NEAR_M + distance)


@borrowing
def _outline(pose: Record) -> Box:
    return Box(pose.x, pose.y, pose.heading, pose.length, pose.width)
