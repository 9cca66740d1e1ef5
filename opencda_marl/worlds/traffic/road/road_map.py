"""A map: a lane graph, and the tables derived from it."""

import re
from collections.abc import Hashable, Sequence
from copy import copy
from functools import cached_property, lru_cache

import numpy as np

from opencda_marl.errors import ConfigError, InputError
from opencda_marl.worlds.traffic.config.layout import USUAL_LAYOUT, Layout
from opencda_marl.worlds.traffic.config.quantities import ARM_NAMES, GEOGRAPHIC_ARM_NAMES
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, SAMPLE_M, TICK_S, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.road.centre_line import CentreLine, Site, sample_routes
from opencda_marl.worlds.traffic.road.contacts import Contacts, find_contacts
from opencda_marl.worlds.traffic.road.free_flow import FreeFlow, free_flow, free_flow_seconds
from opencda_marl.worlds.traffic.road.junction import four_way_junction
from opencda_marl.worlds.traffic.road.routes import Routes, with_speed_limits
from opencda_marl.worlds.traffic.road.zones import Zones, zones_of
from opencda_marl.worlds.traffic.vehicles.limits import USUAL_VEHICLE, Vehicle

FREE_START_M = 0.7  # the road that any car has to itself as it leaves its queue


class RoadMap:
    """Only a single junction has arms, movements and zones."""

    is_network = True
    # A generated or mixed map has districts, each with the routes from one of these to the next.
    districts = np.zeros(0, np.int64)
    geographic, arm_names = True, GEOGRAPHIC_ARM_NAMES
    lines: Sequence[CentreLine] = ()
    sides: Sequence[tuple[Hashable, Hashable] | None] = ()

    def __init__(
        self,
        routes: Routes,
        pieces: np.ndarray,
        names: Sequence[str],
        tick_s: float,
        site: Site,
        vehicle: Vehicle = USUAL_VEHICLE,
        top_speed_mps: float = TOP_SPEED_MPS,
    ) -> None:
        self.routes, self.pieces = with_speed_limits(routes, vehicle, top_speed_mps), pieces
        self.tick_s, self.site = tick_s, site
        self.vehicle, self.top_speed_mps = vehicle, top_speed_mps
        self.route_names = self.movements = np.array(names)
        self._contacts: dict[float, Contacts] = {}
        self._zones: dict[float, Zones] = {}

    @classmethod
    def of_junction(
        cls, lines: Sequence[CentreLine], tick_s: float, site: Site, geographic: bool
    ) -> "RoadMap":
        """`lines` name the arms by CARLA's compass. With `geographic`, they are renamed."""
        arm_names = GEOGRAPHIC_ARM_NAMES if geographic else ARM_NAMES
        names = dict(zip(ARM_NAMES, arm_names, strict=True))

        def renamed(name: str) -> str:
            return re.sub("|".join(names), lambda arm: names[arm[0]], name)

        road = cls(*sample_routes(lines), [renamed(line.name) for line in lines], tick_s, site)
        road.is_network, road.geographic, road.arm_names = False, geographic, arm_names
        road.movements = np.array([renamed(line.movement) for line in lines])
        road.lines, road.sides = lines, [line.sides for line in lines]
        return road

    @classmethod
    def of_several(cls, junctions: Sequence["RoadMap"]) -> "RoadMap":
        """Single junctions as the districts of one map. They lie on each other and never meet."""
        lines, sizes = (
            [line for j in junctions for line in j.lines],
            [len(j.lines) for j in junctions],
        )
        road = cls.of_junction(lines, junctions[0].tick_s, Site(), junctions[0].geographic)
        road.districts, points = np.cumsum([0, *sizes]), road.routes.points
        points["behind"] = points["ahead"] = np.arange(len(sizes)).repeat(sizes)[:, None]
        return road

    def driven_by(self, vehicle: Vehicle, top_speed_mps: float = TOP_SPEED_MPS) -> "RoadMap":
        """This map for a vehicle and a speed limit, which also apply to delays and predictions."""
        if (vehicle, top_speed_mps) == (self.vehicle, self.top_speed_mps):
            return self
        road = copy(self)
        road.vehicle, road.top_speed_mps = vehicle, top_speed_mps
        road.routes = with_speed_limits(self.routes, vehicle, top_speed_mps)
        vars(road).pop("_lone_car", None)
        return road

    @cached_property
    def _lone_car(self) -> FreeFlow:
        return free_flow(self.routes, self.tick_s, self.vehicle, self.top_speed_mps)

    @property
    def free_flow_ticks(self) -> np.ndarray:
        return self._lone_car.ticks

    def free_flow_time(self, cars: np.ndarray) -> np.ndarray:
        """Seconds that a lone car, flat out, needs to get as far as each of these."""
        return free_flow_seconds(cars, self._lone_car)

    @property
    def contacts(self) -> Contacts:
        return self.contacts_for(CAR_LENGTH_M)

    def contacts_for(self, car_length_m: float) -> Contacts:
        if car_length_m not in self._contacts:
            extra_m = car_length_m - CAR_LENGTH_M
            self._contacts[car_length_m] = find_contacts(self.routes.points, self.pieces, extra_m)
        return self._contacts[car_length_m]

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
        if self.is_network:
            longest = f"the longest of {table['length'].max():,.0f} m"
            return f"the network has {len(table):,} routes, {longest}; {len(self.pieces):,} pieces"
        arms = ", ".join(dict.fromkeys(movement.split()[0] for movement in self.movements))
        return (
            f"the junction has the arms {arms}; {len(set(table['entry']))} entry lanes; "
            f"{table['dedicated'].sum()} routes, or {len(table)} with lane changes; approaches of "
            f"{table['junction_start'].min():.0f} to {table['junction_start'].max():.0f} m"
            + "; traffic keeps left"
            * self.site.keeps_left
        )

    @property
    def zones(self) -> Zones:
        return self.zones_for(CAR_LENGTH_M)

    def zones_for(self, car_length_m: float) -> Zones:
        if self.is_network:
            raise InputError("a planner needs a single junction, and this map is a whole network")
        if car_length_m not in self._zones:
            samples = self.routes.points.shape[1]
            self._zones[car_length_m] = zones_of(self.contacts_for(car_length_m), samples)
        return self._zones[car_length_m]

    def limits(self, car_length_m: float) -> np.ndarray:
        return self.zones_for(car_length_m).limits

    def require_free_starts(self, car_length_m: float, used: np.ndarray, wanted_by: str) -> None:
        """Refuse a map where a new car can appear in another's way, since no rule prevents that."""
        entry = self.routes.table["entry"]
        near = self.limits(car_length_m)[..., 0] * SAMPLE_M <= FREE_START_M
        for over, start in np.argwhere(near & (entry[:, None] != entry) & used[:, None] & used):
            raise ConfigError(
                f"{wanted_by} cannot work on this map: the route {self.route_names[over]} passes "
                f"over the start of {self.route_names[start]}"
            )


def default_map(
    tick_s: float = TICK_S, layout: Layout = USUAL_LAYOUT, geographic: bool = False
) -> RoadMap:
    return _four_way_map(tick_s, layout, geographic)


@lru_cache(maxsize=8)
def _four_way_map(tick_s: float, layout: Layout, geographic: bool) -> RoadMap:
    return RoadMap.of_junction(four_way_junction(layout), tick_s, Site(layout=layout), geographic)
