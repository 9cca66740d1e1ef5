"""What a moving car reads of its route. `road/routes.py` describes the records and fills them."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import borrowing
from opencda_marl.worlds.traffic.vehicles.cars import Record


class Routes(NamedTuple):
    table: np.ndarray  # [routes] ROUTE
    points: np.ndarray  # [pieces, samples] POINT; a piece continues straight on past its end
    legs: np.ndarray  # LEG, route by route


@borrowing
def leg_at(routes: Routes, route: int, sample: int) -> int:
    """The leg that holds a sample of a route. The last leg holds all samples beyond it too."""
    low, high = routes.table[route].first_leg, routes.table[route].last_leg
    while low < high:
        middle = (low + high + 1) // 2
        if routes.legs[middle].start <= sample:
            low = middle
        else:
            high = middle - 1
    return low


@borrowing
def within_onward_limit(speed: float, leg: Record, distance: float) -> float:
    """A speed, or the most from which a car can slow for the later legs if that is less."""
    squared = leg.onward - 2 * leg.braking * distance
    return np.sqrt(squared) if squared < speed * speed else speed
