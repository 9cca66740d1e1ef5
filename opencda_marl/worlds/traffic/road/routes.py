"""Routes: centre lines sampled at even steps, with the speed that their bends allow."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opencda_marl.worlds.traffic.config.layout import USUAL_LAYOUT, Layout
from opencda_marl.worlds.traffic.constants import SAMPLE_M, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.vehicles.limits import BEND_RESERVE_MPS, USUAL_VEHICLE, Vehicle

POINT = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "heading")),
        ("bend_speed", "f8"),  # the most from which an automated car can slow for every later bend
        ("speed_limit", "f8"),  # that, or the top speed if it is less
        ("people_limit", "f8"),  # the `speed_limit` of the car that people drive
        ("lane", "i8"),
    ]
)
ROUTE = np.dtype(
    [
        ("length", "f8"),
        ("samples", "i8"),
        ("junction_start", "f8"),
        ("junction_end", "f8"),
        ("entry", "i8"),
        ("arm", "i8"),
        ("turn", "i8"),
        ("dedicated", "?"),
    ],
    align=True,
)

Ids = int | str | tuple[str, ...] | None  # a map's junction, or several that are taken as one


@dataclass(frozen=True)
class CentreLine:
    """One way through a junction, as a map describes it."""

    name: str
    xy: np.ndarray  # [n, 2], much finer than SAMPLE_M
    lane: np.ndarray  # [n]: 1 (inner) and up entering, 0 inside the junction, negative leaving
    entry: int  # routes that start in one lane share its queue
    turn: int  # -1 left, 0 straight on, 1 right
    dedicated: bool  # used when cars start in the lane of their turn
    movement: str  # such as "north left", for reports
    arm: int  # its index in ARM_NAMES
    sides: tuple[Hashable, Hashable] | None = None  # the map's roads by which it enters and leaves


@dataclass(frozen=True)
class Site:
    """Where on its map a junction lies. Routes are drawn around its centre."""

    centre: complex = 0  # x + iy in CARLA's frame
    height_m: float = 0
    opendrive: str | None = None  # None for the built-in junction, and for SUMO's
    shift: complex = 0  # how far `opendrive` has been moved towards the origin
    layout: Layout = USUAL_LAYOUT  # of the built-in junction
    keeps_left: bool = False
    priority_arms: tuple[int, ...] = ()  # of the major road, if the map names one


class Routes(NamedTuple):
    table: np.ndarray  # [routes] ROUTE
    points: np.ndarray  # [routes, samples] POINT; a route continues straight on past its end


def sample_routes(lines: Sequence[CentreLine]) -> Routes:
    distances = [_distance_along(line.xy) for line in lines]
    # A car finishes its last tick beyond the end, and interpolation reads one point further.
    samples = np.arange(0, max(distance[-1] for distance in distances) + 3, SAMPLE_M)
    table = np.zeros(len(lines), ROUTE)
    points = np.zeros((len(lines), len(samples)), POINT)
    for route, (line, distance) in enumerate(zip(lines, distances, strict=True)):
        inside = distance[line.lane == 0]
        length = distance[-1]
        count = int(length / SAMPLE_M) + 1
        kind = line.entry, line.arm, line.turn, line.dedicated
        table[route] = (length, count, *inside[[0, -1]], *kind)
        points[route] = _resample(line, distance, samples)
    return Routes(table, with_speed_limits(points, USUAL_VEHICLE, TOP_SPEED_MPS))


def wrap_angle(radians: np.ndarray) -> np.ndarray:
    return (radians + np.pi) % (2 * np.pi) - np.pi


def _distance_along(xy: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.hypot(*np.diff(xy, axis=0).T).cumsum()])


def _resample(line: CentreLine, distance: np.ndarray, samples: np.ndarray) -> np.ndarray:
    dx, dy = np.gradient(line.xy, distance, axis=0, edge_order=2).T
    heading = np.interp(samples, distance, np.unwrap(np.arctan2(dy, dx)))
    beyond = np.maximum(samples - distance[-1], 0)
    points = np.zeros(len(samples), POINT)
    points["x"] = np.interp(samples, distance, line.xy[:, 0]) + beyond * np.cos(heading)
    points["y"] = np.interp(samples, distance, line.xy[:, 1]) + beyond * np.sin(heading)
    points["heading"] = heading
    points["lane"] = line.lane[np.searchsorted(distance, samples).clip(max=len(distance) - 1)]
    return points


def with_speed_limits(points: np.ndarray, vehicle: Vehicle, top_mps: float) -> np.ndarray:
    """A copy of some routes' points, with the speeds that a vehicle may have there."""
    points = points.copy()
    # A car with a jerk limit must notice a bend before it has to brake for it.
    straight_mps = 2 * TOP_SPEED_MPS if vehicle.jerk else TOP_SPEED_MPS
    points["bend_speed"] = _bend_speeds(points["heading"], vehicle, straight_mps)
    if vehicle.jerk:
        points["bend_speed"] = points["bend_speed"].clip(min=2 * BEND_RESERVE_MPS)
    points["speed_limit"] = points["bend_speed"].clip(max=top_mps)
    usual = _bend_speeds(points["heading"], USUAL_VEHICLE, TOP_SPEED_MPS)
    points["people_limit"] = usual.clip(max=top_mps)
    return points


def _bend_speeds(headings: np.ndarray, vehicle: Vehicle, straight_mps: float) -> np.ndarray:
    """The top speed at each sample from which every later bend can be taken within the limit."""
    curvature = np.pad(np.abs(np.diff(headings)) / SAMPLE_M, ((0, 0), (1, 1)))
    sharper_side = np.maximum(curvature[:, :-1], curvature[:, 1:])
    squared = vehicle.lateral / np.maximum(sharper_side, vehicle.lateral / straight_mps**2)
    return braking_ahead(squared, np.arange(headings.shape[1]) * SAMPLE_M, vehicle.bend_braking)


def braking_ahead(squared_limits: np.ndarray, samples: np.ndarray, braking: float) -> np.ndarray:
    """The top speeds from which a car that brakes at that rate can keep to every later limit."""
    # v(s)^2 <= v(t)^2 + 2b(t - s) for all t >= s is a running minimum from the end.
    braked = 2 * braking * samples
    least = np.minimum.accumulate((squared_limits + braked)[..., ::-1], axis=-1)[..., ::-1]
    return np.sqrt(least - braked)
