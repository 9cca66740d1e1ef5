"""The lane graph: a route is a list of pieces, and a piece is a centre line sampled at even steps.

Routes share their pieces, so what is known of a piece is stored once. At a single junction, each
route is one piece with the same number.
"""

import numpy as np

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.legs import Routes as Routes
from opencda_marl.worlds.traffic.vehicles.legs import leg_at as leg_at
from opencda_marl.worlds.traffic.vehicles.legs import within_onward_limit
from opencda_marl.worlds.traffic.vehicles.limits import BEND_RESERVE_MPS, USUAL_VEHICLE, Vehicle

POINT = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "heading", "curvature")),
        ("bend_speed", "f8"),  # the most from which a car can slow for the piece's later limits
        ("speed_limit", "f8"),  # that, or the top speed if it is less
        ("people_limit", "f8"),  # the `speed_limit` of the car that people drive
        ("lane_speed", "f4"),  # the limit on the road's signs
        ("spread", "f4"),  # how far to either side a car that is changing lane may be
        ("lane", "i4"),
        *((name, "u2") for name in ("behind", "ahead")),  # its places, as `can_meet` compares them
    ]
)
# A piece is for one size of vehicle. Cars of up to 5 m count as the usual car.
PIECE = np.dtype([("samples", "i8"), ("body_length", "f8"), ("body_width", "f8")])
# One piece of one route. Distances are along the route.
LEG = np.dtype(
    [
        ("piece", "i4"),
        ("start", "i4"),  # the sample of the route at which the piece begins
        ("turn", "i4"),  # with the next two, of the junction that the leg is in or leads to
        *((name, "f8") for name in ("junction_start", "junction_end")),
        # The later legs allow a speed of sqrt(onward - 2 * braking * distance).
        *((name, "f8") for name in ("onward", "braking")),
    ],
    align=True,
)
ROUTE = np.dtype(
    [
        ("length", "f8"),
        ("samples", "i8"),
        *((name, "i8") for name in ("first_leg", "last_leg")),
        ("entry", "i8"),  # routes that start in one place share its queue
        ("start_speed", "f8"),  # at which a car enters, if it has room
        *((name, "f8") for name in ("body_length", "body_width")),  # as for its pieces
        ("reach", "f8"),  # from the centre of one of its vehicles to a corner, at most
        # These describe the way through a single junction.
        *((name, "f8") for name in ("junction_start", "junction_end")),
        *((name, "i8") for name in ("arm", "turn")),
        ("dedicated", "?"),
        ("joins_traffic", "?"),  # whether other routes may pass its start
    ],
    align=True,
)


@kernel(inline="always")
def point_at(routes: Routes, route: int, sample: int) -> tuple[Record, Record]:
    """The point at a sample of a route, and its leg."""
    leg = routes.legs[leg_at(routes, route, sample)]
    return routes.points[leg.piece, min(sample - leg.start, routes.points.shape[1] - 1)], leg


@borrowing
def speed_limit_at(routes: Routes, route: int, sample: int) -> float:
    point, leg = point_at(routes, route, sample)
    return within_onward_limit(point.speed_limit, leg, sample * SAMPLE_M)


@borrowing
def can_meet(a: Record, b: Record) -> bool:
    """Whether two points are on one street or near one junction. A bridge is neither."""
    shares_behind = (a.behind == b.behind) | (a.behind == b.ahead)
    return shares_behind | (a.ahead == b.behind) | (a.ahead == b.ahead)


@kernel(inline="always")
def point_along(routes: Routes, car: Record, ahead_m: float) -> Record:
    """The point that a car will have passed last when it has driven that much further."""
    return point_at(routes, car.route, int((car.distance + ahead_m) / SAMPLE_M))[0]


@borrowing
def on_one_level(car: Record, other: Record, routes: Routes) -> bool:
    return can_meet(point_along(routes, car, 0.0), point_along(routes, other, 0.0))


@kernel
def places_of(cars: np.ndarray, routes: Routes) -> tuple[np.ndarray, np.ndarray]:
    """The point that each car has last passed, with the limit of its whole route, and its leg."""
    points, legs = np.empty(len(cars), POINT), np.empty(len(cars), LEG)
    for row, car in enumerate(cars):
        sample = int(car.distance / SAMPLE_M)
        points[row], legs[row] = point_at(routes, car.route, sample)
        limit = within_onward_limit(points[row].speed_limit, legs[row], sample * SAMPLE_M)
        points[row].speed_limit = limit
    return points, legs


def wrap_angle(radians: np.ndarray) -> np.ndarray:
    return (radians + np.pi) % (2 * np.pi) - np.pi


def with_speed_limits(routes: Routes, vehicle: Vehicle, top_mps: float) -> Routes:
    """A copy of some routes, with the speeds that a vehicle may have along them."""
    points, legs = routes.points.copy(), routes.legs.copy()
    # A car with a jerk limit must notice a bend before it has to brake for it.
    straight_mps = max(TOP_SPEED_MPS, top_mps) * (2 if vehicle.jerk else 1)
    points["bend_speed"] = _bend_speeds(points, vehicle, straight_mps)
    if vehicle.jerk:
        points["bend_speed"] = points["bend_speed"].clip(min=2 * BEND_RESERVE_MPS)
    points["speed_limit"] = points["bend_speed"].clip(max=top_mps)
    points["people_limit"] = _bend_speeds(points, USUAL_VEHICLE, TOP_SPEED_MPS).clip(max=top_mps)
    legs["braking"] = vehicle.bend_braking
    _note_onward_limits(routes.table, legs, points["bend_speed"][:, 0].copy())
    return Routes(routes.table, points, legs)


def _bend_speeds(points: np.ndarray, vehicle: Vehicle, straight_mps: float) -> np.ndarray:
    squared = vehicle.lateral / np.maximum(points["curvature"], vehicle.lateral / straight_mps**2)
    # A car with a jerk limit stays its reserve below these speeds, and so cruises at the sign's.
    signed = points["lane_speed"] + (BEND_RESERVE_MPS if vehicle.jerk else 0)
    samples = np.arange(points.shape[1]) * SAMPLE_M
    return braking_ahead(np.minimum(squared, signed**2), samples, vehicle.bend_braking)


def braking_ahead(squared_limits: np.ndarray, samples: np.ndarray, braking: float) -> np.ndarray:
    """The top speeds from which a car that brakes at that rate can keep to every later limit."""
    # v(s)^2 <= v(t)^2 + 2b(t - s) for all t >= s is a running minimum from the end.
    braked = 2 * braking * samples
    least = np.minimum.accumulate((squared_limits + braked)[..., ::-1], axis=-1)[..., ::-1]
    return np.sqrt(least - braked)


@kernel
def _note_onward_limits(table: np.ndarray, legs: np.ndarray, entry_speeds: np.ndarray) -> None:
    for route in table:
        onward = np.inf
        for leg in legs[route.first_leg : route.last_leg + 1][::-1]:
            leg.onward = onward
            own = entry_speeds[leg.piece] ** 2 + 2 * leg.braking * leg.start * SAMPLE_M
            onward = min(onward, own)
