"""`Scene`: a snapshot of the cars of all worlds, from which observations are computed."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from opencda_marl.worlds.traffic.config.cues import (
    GAPS,
    MAP,
    NEAREST,
    RAW,
    RIGHT_OF_WAY,
    SHARING_ROAD,
)
from opencda_marl.worlds.traffic.observation.geometry import RANGE_M, RECEPTION, poses_of
from opencda_marl.worlds.traffic.observation.nearby import (
    cars_ahead,
    least_ttc,
    nearest_cars,
)
from opencda_marl.worlds.traffic.observation.neighbours import (
    NEIGHBOUR,
    Neighbours,
    nearest,
    note_first_encounters,
    sharing_road,
)
from opencda_marl.worlds.traffic.observation.planner.conflicts import find_conflicts
from opencda_marl.worlds.traffic.observation.planner.encounters import YIELD_GAP_S
from opencda_marl.worlds.traffic.observation.planner.gaps import find_gaps
from opencda_marl.worlds.traffic.road.contacts import Contacts
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes, places_of


class Scene:
    """Each measurement is made when first asked for, so a run pays only for what it uses.

    Some rows see the others but are not seen themselves: a car that has just left the road, and
    a listener among the messages that it has heard. Only rows whose status is DRIVING are seen.
    """

    def __init__(
        self,
        road: RoadMap,
        cars: np.ndarray,
        world_starts: np.ndarray,
        time_on_road: np.ndarray | None = None,
        reception: np.ndarray | None = None,
    ) -> None:
        """World w has the rows from `world_starts[w]` up to `world_starts[w + 1]`."""
        self.road = road
        self.cars = cars
        self.reception = np.zeros(len(cars), RECEPTION) if reception is None else reception
        self.world_starts = world_starts
        self.num_worlds = len(world_starts) - 1
        self.measured: dict[str, np.ndarray] = {}  # features, by name
        # By reward term, its weight: one for all, or one for each of the `true_rows`.
        self.weights: Mapping[str, float | np.ndarray] = {}
        self.levels_used = {RAW}  # the cues that its measurements have needed
        self._time_on_road = time_on_road
        self._neighbours: dict[str, Neighbours] = {}

    @cached_property
    def time_on_road(self) -> np.ndarray:
        """If it was not given, each car is assumed to have come this far without delay."""
        known = self._time_on_road
        return self.road.free_flow_time(self.cars) if known is None else known

    @cached_property
    def true_rows(self) -> np.ndarray:
        """The car that each row is about, as a row of the true scene."""
        return np.arange(len(self.cars))

    @cached_property
    def worlds(self) -> np.ndarray:
        return np.arange(self.num_worlds).repeat(np.diff(self.world_starts))

    @cached_property
    def route(self) -> np.ndarray:
        return self.road.routes.table.take(self.cars["route"])

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        return places_of(self.cars, self.road.routes)

    @property
    def point(self) -> np.ndarray:
        return self._places[0]

    @property
    def leg(self) -> np.ndarray:
        return self._places[1]

    @cached_property
    def poses(self) -> np.ndarray:
        routes, vehicle = self.road.routes, self.road.vehicle
        return poses_of(self.cars, self.reception, self.time_on_road, routes, vehicle)

    @property
    def _on_road(self) -> tuple[np.ndarray, np.ndarray, Routes, Contacts]:
        return self.poses, self.world_starts, self.road.routes, self.road.contacts

    @property
    def _range_m(self) -> float:
        return RANGE_M if self.road.is_network else np.inf

    @cached_property
    def _ahead(self) -> np.ndarray:
        return cars_ahead(*self._on_road)

    @property
    def front(self) -> np.ndarray:
        return self._ahead[:, 0]

    @property
    def leader(self) -> np.ndarray:
        return self._ahead[:, 1]

    @cached_property
    def ttc(self) -> np.ndarray:
        """The `min_ttc` feature. Metrics and rewards use the more exact one of `measures`."""
        return least_ttc(self.poses, self.world_starts, self._range_m)

    def nearby(self, vehicles: int, radius_m: float) -> np.ndarray:
        """[cars, vehicles, 7]."""
        found = nearest_cars(self.poses, self.world_starts, vehicles, radius_m)
        return structured_to_unstructured(found)

    def neighbours(self, choice: str) -> Neighbours:
        if choice not in self._neighbours:
            self._neighbours[choice] = self._choose_neighbours(choice)
        return self._neighbours[choice]

    def _choose_neighbours(self, choice: str) -> Neighbours:
        if choice == NEAREST:
            return nearest(self.poses, self.world_starts, self._range_m)
        if choice == SHARING_ROAD:
            self.levels_used.add(MAP)
            return sharing_road(*self._on_road)
        conflicts, counts = self.conflicts
        ranked = np.zeros(conflicts.shape, NEIGHBOUR)
        ranked["row"] = np.arange(len(counts))[:, None] + conflicts["other"]
        chosen = Neighbours(ranked, counts, self.neighbours(SHARING_ROAD).open_road)
        note_first_encounters(chosen, *self._on_road)
        return chosen

    @cached_property
    def conflicts(self) -> tuple[np.ndarray, np.ndarray]:
        """Each car's conflicts, the most urgent first, and their number."""
        self.levels_used.add(RIGHT_OF_WAY)
        road = self.road
        return find_conflicts(
            self.poses, self.world_starts, road.routes.points, road.zones, road.vehicle
        )

    @cached_property
    def gaps(self) -> np.ndarray:
        self.levels_used.add(GAPS)
        road = self.road
        return find_gaps(self.poses, self.world_starts, road.routes, road.zones, road.vehicle)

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
