"""A map: routes, and the tables derived from them."""

import re
from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache

import numpy as np

from opencda_marl.errors import ConfigError
from opencda_marl.worlds.traffic.config.layout import USUAL_LAYOUT, Layout
from opencda_marl.worlds.traffic.config.quantities import ARM_NAMES, GEOGRAPHIC_ARM_NAMES
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, SAMPLE_M, TICK_S, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.road.free_flow import free_flow, free_flow_seconds
from opencda_marl.worlds.traffic.road.junction import four_way_junction
from opencda_marl.worlds.traffic.road.routes import (
    CentreLine,
    Site,
    sample_routes,
    with_speed_limits,
)
from opencda_marl.worlds.traffic.road.zones import Zones, find_limits, find_stretches, find_zones
from opencda_marl.worlds.traffic.vehicles.limits import USUAL_VEHICLE, Vehicle

FREE_START_M = 0.7  # the road that any car has to itself as it leaves its queue


class RoadMap:
    def __init__(
        self, lines: Sequence[CentreLine], tick_s: float, site: Site, geographic: bool
    ) -> None:
        """`lines` name the arms by CARLA's compass. With `geographic`, they are renamed."""
        self.arm_names = GEOGRAPHIC_ARM_NAMES if geographic else ARM_NAMES
        self.geographic, self.sides = geographic, [line.sides for line in lines]
        self.tick_s, self.site, self.top_speed_mps = tick_s, site, TOP_SPEED_MPS
        self.vehicle = USUAL_VEHICLE
        self.route_names = np.array([self._renamed(line.name) for line in lines])
        self.routes = sample_routes(lines)
        self.movements = np.array([self._renamed(line.movement) for line in lines])
        self._zones: dict[float, Zones] = {}
        self._limits: dict[float, np.ndarray] = {}
        self.zones = self.zones_for(CAR_LENGTH_M)
        self.free_flow_ticks, self._free_flow_s = self._free_flow()

    def _renamed(self, name: str) -> str:
        names = dict(zip(ARM_NAMES, self.arm_names, strict=True))
        return re.sub("|".join(names), lambda arm: names[arm[0]], name)

    def driven_by(self, vehicle: Vehicle, top_speed_mps: float = TOP_SPEED_MPS) -> "RoadMap":
        """This map for a vehicle and a speed limit, which also apply to delays and predictions."""
        if (vehicle, top_speed_mps) == (self.vehicle, self.top_speed_mps):
            return self
        road, points = copy(self), with_speed_limits(self.routes.points, vehicle, top_speed_mps)
        road.vehicle, road.top_speed_mps = vehicle, top_speed_mps
        road.routes = self.routes._replace(points=points)
        road.free_flow_ticks, road._free_flow_s = road._free_flow()
        return road

    def _free_flow(self) -> tuple[np.ndarray, np.ndarray]:
        return free_flow(self.routes, self.tick_s, self.vehicle, self.top_speed_mps)

    @property
    def kerb(self) -> int:
        """The `turn` that crosses no oncoming traffic: 1 is right, and -1 is left."""
        return -1 if self.site.keeps_left else 1

    def movements_of(self, used: np.ndarray) -> tuple[str, ...]:
        """The movements of some routes.

        Where traffic keeps left their order is mirrored, so that a seed draws the mirrored cars.
        """
        routes = np.flatnonzero(used)
        if self.site.keeps_left:
            table = self.routes.table[routes]
            routes = routes[np.lexsort((-routes, table["entry"], -table["arm"] % 4))]
        return tuple(dict.fromkeys(self.movements[routes].tolist()))

    @property
    def description(self) -> str:
        table = self.routes.table
        arms = ", ".join(dict.fromkeys(movement.split()[0] for movement in self.movements))
        return (
            f"the junction has the arms {arms}; {len(set(table['entry']))} entry lanes; "
            f"{table['dedicated'].sum()} routes, or {len(table)} with lane changes; approaches of "
            f"{table['junction_start'].min():.0f} to {table['junction_start'].max():.0f} m"
            + "; traffic keeps left"
            * self.site.keeps_left
        )

    def zones_for(self, car_length_m: float) -> Zones:
        if car_length_m not in self._zones:
            self._zones[car_length_m] = find_zones(self.routes, car_length_m)
        return self._zones[car_length_m]

    def limits(self, car_length_m: float) -> np.ndarray:
        if car_length_m not in self._limits:
            self._limits[car_length_m] = find_limits(self.zones_for(car_length_m))
        return self._limits[car_length_m]

    @cached_property
    def stretches(self) -> np.ndarray:
        return find_stretches(self.zones)

    def require_free_starts(self, car_length_m: float, used: np.ndarray, wanted_by: str) -> None:
        """Refuse a map where a new car can appear in another's way, since no rule prevents that."""
        entry = self.routes.table["entry"]
        near = self.limits(car_length_m)[..., 0] * SAMPLE_M <= FREE_START_M
        for over, start in np.argwhere(near & (entry[:, None] != entry) & used[:, None] & used):
            raise ConfigError(
                f"{wanted_by} cannot work on this map: the route {self.route_names[over]} passes "
                f"over the start of {self.route_names[start]}"
            )

    def free_flow_time(self, cars: np.ndarray) -> np.ndarray:
        """Seconds that a lone car, flat out from rest, needs to get as far as each of these."""
        return free_flow_seconds(cars, self._free_flow_s)


def default_map(
    tick_s: float = TICK_S, layout: Layout = USUAL_LAYOUT, geographic: bool = False
) -> RoadMap:
    return _four_way_map(tick_s, layout, geographic)


@lru_cache(maxsize=8)
def _four_way_map(tick_s: float, layout: Layout, geographic: bool) -> RoadMap:
    return RoadMap(four_way_junction(layout), tick_s, Site(layout=layout), geographic)
