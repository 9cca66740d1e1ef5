"""Cars that break down or run the junction. While one does, it is no agent and obeys nobody."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.worlds.records import clear, widened
from opencda_marl.worlds.traffic.config.hazards import HazardsConfig
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING

BREAKDOWN_S = 10.0
FIRST_BREAKDOWN_M = 2.0
ROOM_TO_STOP_M = 35.0  # a breakdown begins early enough for the car to stop within its trip
RUN_UP_M = 15.0  # how far before the junction a runner stops heeding others
SLOWEST_RUN_MPS = 5.0  # a car that is standing there would otherwise stand for ever

NONE, BREAKDOWN, RUNNER = range(3)
AHEAD, UNDER_WAY, OVER = range(3)
HAZARD = np.dtype([("kind", "i4"), ("stage", "i4"), ("from_m", "f8")])

Places = tuple[np.ndarray, np.ndarray]  # worlds and slots


class Hazards:
    def __init__(self, road: RoadMap, worlds: int) -> None:
        self._table, self._top_mps, self._worlds = road.routes.table, road.top_speed_mps, worlds
        self.reset()

    def reset(self) -> None:
        self.of_cars = np.zeros((self._worlds, 0), HAZARD)  # by world and slot

    def begin_episode(
        self,
        world: int,
        fleet: np.ndarray,
        count: int,
        shares: HazardsConfig,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Choose among a world's first `count` cars. Returns whether each will be a hazard."""
        self.of_cars = widened(self.of_cars, fleet.shape[1])
        clear(self.of_cars, world)
        cars, own = fleet[world, :count], self.of_cars[world, :count]
        routes, (lot, place) = self._table[cars["route"]], rng.random((2, count))
        chosen = [lot < shares.breakdown_share, 1 - lot <= shares.runner_share]
        own["kind"] = np.select(chosen, [BREAKDOWN, RUNNER], NONE) * (cars["person"] == 0)
        span_m = (routes["length"] - ROOM_TO_STOP_M - FIRST_BREAKDOWN_M).clip(min=0)
        own["from_m"] = np.where(
            own["kind"] == RUNNER,
            routes["junction_start"] - RUN_UP_M,
            FIRST_BREAKDOWN_M + place * span_m,
        )
        return own["kind"] != NONE

    def update(self, fleet: np.ndarray, places: Places) -> None:
        """Begin and end the hazards of these cars, and set the target of each that begins."""
        chosen = self.of_cars["kind"][places] != NONE
        places = places[0][chosen], places[1][chosen]
        cars, own = fleet[places], self.of_cars[places]
        runs = own["kind"] == RUNNER
        across = cars["distance"] >= self._table["junction_end"][cars["route"]]
        ends = (own["stage"] == UNDER_WAY) & np.where(
            runs, across, cars["standing_s"] >= BREAKDOWN_S
        )
        begins = (own["stage"] == AHEAD) & (cars["distance"] >= own["from_m"])
        self.of_cars["stage"][places] += (begins | ends) & (cars["status"] == DRIVING)
        kept = np.maximum(cars["speed"], min(SLOWEST_RUN_MPS, self._top_mps))
        fleet["target_speed"][places] = np.where(begins, runs * kept, cars["target_speed"])

    def stages(self, places: Places) -> np.ndarray:
        return self.of_cars["stage"][places]

    def uncontrolled(self, fleet: np.ndarray) -> Places:
        """The cars on the road whose hazard is under way."""
        worlds, slots = np.nonzero(self.of_cars["stage"] == UNDER_WAY)
        on_road = fleet["status"][worlds, slots] == DRIVING
        return worlds[on_road], slots[on_road]

    def state_dict(self) -> dict[str, Any]:
        return {"of_cars": self.of_cars.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.of_cars = state["of_cars"].copy()
