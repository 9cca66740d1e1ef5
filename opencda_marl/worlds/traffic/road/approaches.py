"""A junction's approaches, and where a car stops on each so as to be in nobody's way."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.road_map import RoadMap

APPROACH_ENDS_M = 8.0  # routes that touch over this far before the junction share an approach
LINE_GAP_M = 1.0


class Approaches(NamedTuple):
    """An approach is a set of routes that mingle before the junction: a lane, or a whole arm."""

    of_route: np.ndarray
    number: int
    crosses: np.ndarray  # [routes, routes]: whether two routes from different approaches touch
    line: np.ndarray  # the distance along each route of the centre of a car at its stop line


def find_approaches(road: RoadMap, car_length_m: float, used: np.ndarray) -> Approaches:
    table = road.routes.table
    # [i, j]: where route j first touches route i, in metres.
    contact = np.where(used[:, None] & used, road.limits(car_length_m)[..., 0] * SAMPLE_M, np.inf)
    early = contact < table["junction_start"] - APPROACH_ENDS_M
    labels = connected_components(early & early.T, directed=False)[1]
    known = np.unique(labels[used])
    crosses = (contact < table["length"]) & (labels[:, None] != labels)
    first_crossing = np.where(crosses, contact, np.inf).min(axis=0)
    line = np.minimum(table["junction_start"] - car_length_m / 2, first_crossing - LINE_GAP_M)
    of_route = np.searchsorted(known, labels).clip(max=len(known) - 1)
    return Approaches(of_route, len(known), crosses, line)
