"""A map: routes, and the tables derived from them."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from opencda_marl.envs.traffic.constants import CAR_LENGTH_M, TICK_S
from opencda_marl.envs.traffic.junction import four_way_junction
from opencda_marl.envs.traffic.motion import free_flow
from opencda_marl.envs.traffic.precedence import find_limits
from opencda_marl.envs.traffic.routes import SAMPLE_M, CentreLine, sample_routes
from opencda_marl.envs.traffic.zones import Zones, find_zones


class RoadMap:
    def __init__(self, lines: Sequence[CentreLine], tick_s: float = TICK_S) -> None:
        self.tick_s = tick_s
        self.route_names = np.array([line.name for line in lines])
        self.routes = sample_routes(lines)
        self.movements = np.array([line.movement for line in lines])
        self._zones: dict[float, Zones] = {}
        self._limits: dict[float, np.ndarray] = {}
        self.zones = self.zones_for(CAR_LENGTH_M)
        self.free_flow_ticks, self._free_flow_s = free_flow(self.routes, tick_s)

    def zones_for(self, car_length_m: float) -> Zones:
        if car_length_m not in self._zones:
            self._zones[car_length_m] = find_zones(self.routes, car_length_m)
        return self._zones[car_length_m]

    def limits(self, car_length_m: float) -> np.ndarray:
        if car_length_m not in self._limits:
            self._limits[car_length_m] = find_limits(self.zones_for(car_length_m))
        return self._limits[car_length_m]

    def free_flow_time(self, cars: np.ndarray) -> np.ndarray:
        """Seconds that a lone car, flat out from rest, needs to get as far as each of these."""
        sample, share = np.divmod(cars["distance"] / SAMPLE_M, 1)
        route, sample = cars["route"], sample.astype(np.int64)
        before, after = self._free_flow_s[route, sample], self._free_flow_s[route, sample + 1]
        # From rest it is the square of the time that grows evenly with distance.
        return np.sqrt(before**2 + share * (after**2 - before**2))


def default_map(tick_s: float = TICK_S) -> RoadMap:
    return _four_way_map(tick_s)


@cache
def _four_way_map(tick_s: float) -> RoadMap:
    return RoadMap(four_way_junction(), tick_s)
