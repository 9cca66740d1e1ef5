"""From the fleet's records to what the automated cars see."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opencda_marl.worlds.traffic.constants import IDS_PER_EPISODE
from opencda_marl.worlds.traffic.hazards import OVER, Hazards
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.observation.v2x.radio import Radio
from opencda_marl.worlds.traffic.people.population import Population
from opencda_marl.worlds.traffic.reward.weights import Weights
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.active import ActiveCars

SECOND_LIFE_ID = IDS_PER_EPISODE // 2  # added to the id of a car that is an agent again


class Views(NamedTuple):
    """Two views of the automated cars that have just acted or are on the road."""

    true: TrafficView
    heard: TrafficView  # the same view, where messages are perfect


@dataclass(frozen=True)
class Viewer:
    road: RoadMap
    weights: Weights
    hazards: Hazards | None
    population: Population | None
    radio: Radio | None

    def look(
        self, fleet: np.ndarray, active: ActiveCars, episodes: np.ndarray, clocks: np.ndarray
    ) -> Views:
        """`episodes` and `clocks` are each world's."""
        worlds, slots = active.worlds, active.slots
        cars = fleet.take(worlds * fleet.shape[1] + slots)
        ids = (episodes * IDS_PER_EPISODE).take(worlds) + slots
        time_on_road = (clocks.take(worlds) - cars["start_tick"]) * self.road.tick_s
        rows = np.arange(len(cars))
        if self.hazards:
            ids += SECOND_LIFE_ID * (self.hazards.stages((worlds, slots)) == OVER)
        if self.population:
            self.population.hide_routes(cars)
            rows = np.flatnonzero(cars["person"] == 0)
            ids = ids[rows]
        scene = Scene(self.road, cars, active.world_starts, time_on_road)
        scene.weights = self.weights.fixed | self.weights.drawn(worlds, slots)
        true = TrafficView(scene, rows, ids)
        if self.radio is None:
            return Views(true, true)
        heard, listeners = self.radio.heard(scene, slots, clocks)
        return Views(true, TrafficView(heard, listeners[rows], ids))
