"""Keeps the tracks of some episodes of a world that steps a fleet of automated cars."""

import numpy as np

from opencda_marl.worlds.records import get
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M
from opencda_marl.worlds.traffic.measures.tracks.tracker import (
    VEHICLE,
    Tracker,
    Tracks,
    interval_for,
)
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import places_of
from opencda_marl.worlds.traffic.vehicles.cars import CRASHED, DRIVING, QUEUED
from opencda_marl.worlds.traffic.vehicles.queues import Queues


class FleetTracks:
    def __init__(self, road: RoadMap, config: IntersectionConfig, wanted: range) -> None:
        self._road, self._config, self._wanted = road, config, wanted
        self._open: dict[int, _Followed] = {}  # by episode

    def note(
        self, episodes: np.ndarray, fleet: np.ndarray, clocks: np.ndarray, queues: Queues
    ) -> None:
        """Call after each of the simulator's steps. `episodes` are those that the worlds play."""
        is_wanted = (self._wanted.start <= episodes) & (episodes < self._wanted.stop)
        for world in is_wanted.nonzero()[0]:
            episode = int(episodes[world])
            if episode not in self._open:
                self._open[episode] = _Followed(self._road, self._config, fleet[world])
            followed, clock = self._open[episode], int(clocks[world])
            if clock % followed.tracker.interval == 0:
                slots = queues.on_road[world, : queues.counts[world]]
                followed.note(fleet[world], slots[fleet["status"][world, slots] == DRIVING], clock)

    def close(
        self, episode: int, cars: np.ndarray, clock: int, delays_s: np.ndarray
    ) -> Tracks | None:
        """The tracks of an episode that has ended, if they were wanted."""
        if (followed := self._open.pop(episode, None)) is None:
            return None
        road, started = self._road, cars["status"] != QUEUED
        slots = np.flatnonzero(started)
        followed.note(
            cars, slots, np.where(cars["status"] == DRIVING, clock, cars["end_tick"])[slots]
        )
        routes, points, legs = road.routes
        own, vehicles = routes[cars["route"]], np.zeros(len(cars), VEHICLE)
        vehicles["length"], vehicles["width"] = (
            CAR_LENGTH_M + cars["extra_length"],
            own["body_width"],
        )
        vehicles["entry"] = _on_map(points[legs["piece"][own["first_leg"]], 0])
        entered = np.where(started, cars["start_tick"], clock)
        vehicles["wait_s"] = (entered - cars["demand_tick"]).clip(min=0) * road.tick_s
        vehicles["delay_s"] = np.nan_to_num(delays_s)
        vehicles["crash_tick"] = cars["end_tick"] * (cars["status"] == CRASHED)
        vehicles["crash"] = _on_map(cars)
        district = episode % max(len(road.districts) - 1, 1)  # a test takes them in turn
        return followed.tracker.tracks(vehicles, list(map(str, range(len(cars)))), district)


class _Followed:
    """One episode. Its cars lose time as the simulator that reports their delay counts it."""

    def __init__(self, road: RoadMap, config: IntersectionConfig, cars: np.ndarray) -> None:
        count = int(np.count_nonzero(cars["status"]))
        self.tracker = Tracker(interval_for(count, config.control_ticks, config.tick_s))
        self._road, self._against_limits = road, config.simulator == "sumo"
        self._driven_m, self._needed_s = np.zeros((2, count))

    def note(self, fleet: np.ndarray, slots: np.ndarray, tick: int | np.ndarray) -> None:
        cars, road = get(fleet, slots), self._road
        if self._against_limits:
            limits = places_of(cars, road.routes)[0]["lane_speed"].clip(max=road.top_speed_mps)
            self._needed_s[slots] += (cars["distance"] - self._driven_m[slots]) / limits
            self._driven_m[slots], needed_s = cars["distance"], self._needed_s[slots]
        else:
            needed_s = road.free_flow_time(cars)
        lost_s = (tick - cars["start_tick"]) * road.tick_s - needed_s
        self.tracker.note(tick, slots, _on_map(cars), -cars["heading"], cars["speed"], lost_s)


def _on_map(records: np.ndarray) -> np.ndarray:
    """The engine's y points south, as CARLA's does."""
    return records["x"] - 1j * records["y"]
