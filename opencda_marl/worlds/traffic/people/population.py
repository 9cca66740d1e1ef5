"""The people of a batch of worlds, and the signals that they obey."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.worlds.records import clear, put, widened
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.people.driving import drive_people, lone_trip_ticks
from opencda_marl.worlds.traffic.people.rules import Junction, junction_for
from opencda_marl.worlds.traffic.people.traits import PERSON, draw_people
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.signal import SIGNAL
from opencda_marl.worlds.traffic.vehicles.queues import Queues

VISIBLY_APART_M = 0.5


class Population:
    """`people` has a record for each slot of the fleet, whoever drives that car."""

    def __init__(self, road: RoadMap, config: IntersectionConfig, used: np.ndarray) -> None:
        self.junction, self._worlds = junction_for(road, config, used), config.worlds
        self._lengths = road.routes.table["length"].copy()
        self._apparent = _apparent_routes(road, used)
        self._take_turns = False
        self.reset()

    def reset(self) -> None:
        self.people = np.zeros((self._worlds, 0), PERSON)
        self.signals = np.zeros(self._worlds, SIGNAL)

    def begin_episode(
        self,
        world: int,
        fleet: np.ndarray,
        count: int,
        scenario: IntersectionConfig,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Choose the drivers of a world's first `count` cars. Returns their `lone_trip_ticks`."""
        cars = fleet[world, :count]
        drawn = draw_people(cars, scenario, rng)
        self.people = widened(self.people, fleet.shape[1])
        clear(self.people, world)
        put(self.people[world], slice(count), drawn)
        self.signals[world] = 0
        return lone_trip_ticks(cars, drawn, self._lengths, self.junction)

    def drive(
        self, fleet: np.ndarray, clocks: np.ndarray, paused: np.ndarray, queues: Queues
    ) -> None:
        """Start those who are due, and set everyone's target speed for the next `control_ticks`."""
        junction, self._take_turns = self.junction._replace(turns=self._take_turns), False
        drive_people(fleet, self.people, self.signals, clocks, paused, *queues, junction)

    def share_turns(self) -> Junction:
        """For the next `drive` only, people can count on the automated cars to take turns."""
        self._take_turns = True
        return self.junction._replace(turns=True)

    def collect_costs(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The seconds of delay and of hard braking that cars have caused since the last call."""
        accounts = self.people.reshape(-1)
        costs = accounts["delay_caused_s"][rows], accounts["braking_caused_s"][rows]
        accounts["delay_caused_s"][rows] = accounts["braking_caused_s"][rows] = 0
        return costs

    def hide_routes(self, cars: np.ndarray) -> None:
        """Give the people among some cars the routes that another driver would guess."""
        if self._apparent is not None:
            rows = np.flatnonzero(cars["person"])
            samples = (cars["distance"][rows] / SAMPLE_M).astype(np.int64)
            cars["route"][rows] = self._apparent[cars["route"][rows], samples]

    def state_dict(self) -> dict[str, Any]:
        return {"people": self.people.copy(), "signals": self.signals.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.people, self.signals = state["people"].copy(), state["signals"].copy()


def _apparent_routes(road: RoadMap, used: np.ndarray) -> np.ndarray | None:
    """[routes, samples]: the likeliest route with the same turn signal and the same path so far.

    None if the lane and the turn signal always give the route away.
    """
    table, points, _ = road.routes
    places = points["x"] + 1j * points["y"]
    apparent = np.arange(len(table))[:, None].repeat(points.shape[1], axis=1)
    signals = np.where(used, 3 * table["entry"] + table["turn"] + 1, -1)
    if len(np.unique(signals[used])) == used.sum():
        return None
    lanes = points["lane"][np.arange(len(table)), table["samples"] - 1]
    before = points["lane"][
        np.arange(len(table)), (table["junction_start"] / SAMPLE_M).astype(int) - 1
    ]
    unlikeliness = ~table["dedicated"] + np.abs(before + lanes)  # lanes that leave are negative
    for route in np.flatnonzero(used):
        alike = np.flatnonzero(signals == signals[route])
        alike = alike[np.argsort(unlikeliness[alike], kind="stable")]
        same = np.logical_and.accumulate(np.abs(places[alike] - places[route]) < VISIBLY_APART_M, 1)
        apparent[route] = alike[same.argmax(axis=0)]
    return apparent
