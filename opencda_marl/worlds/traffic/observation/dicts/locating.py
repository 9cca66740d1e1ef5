"""Finds the route of a car that a dict describes, and the car's distance along it."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from opencda_marl.errors import suggest
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import wrap_angle

# In matching a car to a route, each kind of mismatch counts as this many metres of position.
_METRES_PER_RADIAN, _METRES_PER_METRE_LEFT, _METRES_PER_LANE_CHANGE = 5.0, 0.01, 0.5
_MIRRORED = {"north": "south", "south": "north"}


def locate(car: np.void, name: object, left_m: float | None, road: RoadMap) -> tuple[int, float]:
    """A car's route and distance, from its pose and, if given, its route's name and metres left."""
    table, points, _ = road.routes
    routes = np.arange(len(table)) if name is None else np.array(_named(str(name), road))
    misfit = _mismatch(car, points[routes])
    samples, best = misfit.argmin(axis=1), misfit.min(axis=1)
    if name is None:
        best += _METRES_PER_LANE_CHANGE * ~table["dedicated"]
    elif left_m is not None:  # routes from opposite arms can share a roundabout's ring
        best += _METRES_PER_METRE_LEFT * abs(table["length"][routes] - samples * SAMPLE_M - left_m)
    route, sample = int(routes[best.argmin()]), samples[best.argmin()]
    nearest, length = points[route, sample], table["length"][route]
    beyond = (car["x"] - nearest["x"]) * np.cos(nearest["heading"])
    beyond += (car["y"] - nearest["y"]) * np.sin(nearest["heading"])
    distance = sample * SAMPLE_M + beyond
    # The stated distance is exact if it is along this route; a straight-line one will not agree.
    if left_m is not None and abs(length - left_m - distance) < 0.05:
        distance = length - left_m
    return route, float(np.clip(distance, 0, length))


def routes_of(cars: np.ndarray, names: Sequence[object], road: RoadMap) -> np.ndarray:
    """The index of each car's named route. The cars' `distance` must already be set."""
    table, points, _ = road.routes
    routes = np.array([_named(str(name), road) for name in names], np.int64).reshape(-1, 2)
    samples = cars["distance"][:, None].clip(0, table["length"][routes]) / SAMPLE_M
    misfit = _mismatch(cars[:, None], points[routes, samples.astype(np.int64)])
    return routes[np.arange(len(cars)), misfit.argmin(axis=1)]


@lru_cache(maxsize=1024)
def _named(name: str, road: RoadMap) -> tuple[int, int]:
    """The two routes that a name can mean, since a dict does not say which compass it uses.

    If only one of them exists, it is returned twice.
    """
    names = road.route_names.tolist()
    mirrored = re.sub("|".join(_MIRRORED), lambda arm: _MIRRORED[arm[0]], name)
    if not (found := [names.index(each) for each in (name, mirrored) if each in names]):
        raise ValueError(f"unknown route {name!r}. {suggest(name, names)}")
    return found[0], found[-1]


def _mismatch(cars: np.ndarray | np.void, points: np.ndarray) -> np.ndarray:
    apart = np.hypot(points["x"] - cars["x"], points["y"] - cars["y"])
    return apart + _METRES_PER_RADIAN * np.abs(wrap_angle(points["heading"] - cars["heading"]))
