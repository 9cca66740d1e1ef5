"""`Scene`: a snapshot of the cars of all worlds, from which observations are computed."""

from functools import cached_property

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from opencda_marl.envs.traffic.constants import SAMPLE_M
from opencda_marl.envs.traffic.observation.conflicts import find_conflicts
from opencda_marl.envs.traffic.observation.encounters import YIELD_GAP_S
from opencda_marl.envs.traffic.observation.gaps import find_gaps
from opencda_marl.envs.traffic.observation.neighbours import (
    front_vehicles,
    leaders,
    least_ttc,
    nearest_cars,
)
from opencda_marl.envs.traffic.road.road_map import RoadMap


class Scene:
    """Each measurement is made when first asked for, so a run pays only for what it uses.

    A car that has just left the road may have a row: it sees the others, and they do not see it.
    """

    def __init__(self, road: RoadMap, cars: np.ndarray, world_starts: np.ndarray) -> None:
        """World w has the rows from `world_starts[w]` up to `world_starts[w + 1]`."""
        self.road = road
        self.cars = cars
        self._world_starts = world_starts
        self.num_worlds = len(world_starts) - 1
        self.measured: dict[str, np.ndarray] = {}  # features, by name

    @cached_property
    def worlds(self) -> np.ndarray:
        return np.arange(self.num_worlds).repeat(np.diff(self._world_starts))

    @cached_property
    def route(self) -> np.ndarray:
        return self.road.routes.table.take(self.cars["route"])

    @cached_property
    def point(self) -> np.ndarray:
        sample = (self.cars["distance"] / SAMPLE_M).astype(np.int64)
        points = self.road.routes.points
        return points.take(self.cars["route"] * points.shape[1] + sample)

    @cached_property
    def velocity(self) -> tuple[np.ndarray, np.ndarray]:
        speed, heading = self.cars["speed"], self.cars["heading"]
        return speed * np.cos(heading), speed * np.sin(heading)

    @cached_property
    def front(self) -> np.ndarray:
        road = self.road
        return front_vehicles(self.cars, self._world_starts, road.routes.points, road.zones)

    @cached_property
    def leader(self) -> np.ndarray:
        return leaders(self.cars, self._world_starts, self.front)

    @cached_property
    def ttc(self) -> np.ndarray:
        return least_ttc(self.cars, self._world_starts, *self.velocity)

    def nearby(self, vehicles: int, radius_m: float) -> np.ndarray:
        """[cars, vehicles, 7]."""
        found = nearest_cars(self.cars, self._world_starts, *self.velocity, vehicles, radius_m)
        return structured_to_unstructured(found)

    @cached_property
    def conflicts(self) -> tuple[np.ndarray, np.ndarray]:
        """Each car's conflicts, the most urgent first, and their number."""
        return find_conflicts(self.cars, self._world_starts, self.road.routes, self.road.zones)

    @cached_property
    def gaps(self) -> np.ndarray:
        return find_gaps(self.cars, self._world_starts, self.road.routes, self.road.zones)

    @cached_property
    def leading(self) -> np.ndarray:
        """Which conflicts each car passes first in. An unused place has `goes_first` 0."""
        return self.conflicts[0]["goes_first"] > 0

    @cached_property
    def following(self) -> np.ndarray:
        return self.conflicts[0]["goes_first"] < 0

    @cached_property
    def yielding(self) -> np.ndarray:
        return self.following & (self.conflicts[0]["follow_margin"] < YIELD_GAP_S)

    def least(self, field: str, among: np.ndarray) -> np.ndarray:
        """The least value of a field over some of each car's conflicts; inf where it has none."""
        conflicts, _ = self.conflicts
        return np.where(among, conflicts[field], np.inf).min(axis=1)
