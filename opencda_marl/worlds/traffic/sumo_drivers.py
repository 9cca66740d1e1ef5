"""The driver `sumo`: a scenario as it stands, with SUMO's own drivers, signals and priorities."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opencda_marl.contracts.world import Episode, Step, View, World
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.sumo_scenario import OTHER_USERS, scenario_of
from opencda_marl.worlds.traffic.measures.gridlock import INSIDE_S
from opencda_marl.worlds.traffic.measures.tracks.of_sumo import SumoTracks
from opencda_marl.worlds.traffic.measures.trips import outcome_names
from opencda_marl.worlds.traffic.road.sumo.session import Session
from opencda_marl.worlds.traffic.simulators.sumo.trip_info import (
    TripInfo,
    read_trip_info,
    trip_info_options,
)
from opencda_marl.worlds.traffic.spec import intersection_spec


class _Nobody:
    agent_ids = np.zeros(0, np.int64)

    def feature(self, name: str) -> np.ndarray:
        return np.zeros((0, 1))

    def context(self, names: Any, limit: int) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((0, limit, len(names))), self.agent_ids


class SumoDriversWorld(World):
    """It has no agents, and reports only what SUMO does. As for a policy, the roads then empty."""

    num_worlds = 1

    def __init__(self, config: IntersectionConfig) -> None:
        self.config, self.spec = config, intersection_spec(config)
        self._scenario, self._session = scenario_of(config), Session()
        self._scenario.name_uncounted_users(config.ignore)
        drain_s = config.drain_steps * config.tick_s + self._scenario.emptying_s
        self._horizon_s = self._scenario.end_s + drain_s
        self._tracked = range(0)

    def keep_tracks(self, episodes: range) -> None:
        """Give these episodes their `tracks`."""
        self._tracked = episodes

    def reset(self, seed: int) -> View:
        self._episode = self.first_episode
        self._session.stop()
        return _Nobody()

    def step(self, actions: np.ndarray) -> Step:
        """Play a whole episode."""
        session, nothing = self._session, np.zeros(0)
        with session.turn() as sumo:
            outputs = trip_info_options(session.folder / "trips.xml")
            session.start(self._scenario.options | outputs)
            is_tracked = self._episode in self._tracked
            tracks = SumoTracks(sumo, self._scenario, self.config.tick_s) if is_tracked else None
            crashed, others = self._play(sumo, tracks)
            waits = map(sumo.vehicle.getWaitingTime, sumo.vehicle.getIDList())
            gridlocked, end_s = max(waits, default=0) >= INSIDE_S, sumo.simulation.getTime()
        session.stop()
        trips = read_trip_info(session.folder / "trips.xml", end_s)
        due_by_s = self._scenario.end_s
        trips = {n: t for n, t in trips.items() if n not in others and t.demand_s < due_by_s}
        episode = self._episode_of(trips, crashed, gridlocked, end_s)
        episode = replace(episode, tracks=tracks and tracks.close(trips))
        self._episode += 1
        return Step(nothing, nothing > 0, nothing > 0, nothing, _Nobody(), _Nobody(), [episode])

    def state_dict(self) -> dict[str, Any]:
        return {"episode": self._episode}

    def load_state_dict(self, state: Mapping[str, Any]) -> View:
        self._episode = state["episode"]
        return _Nobody()

    def close(self) -> None:
        self._session.close()

    def _play(self, sumo: Any, tracks: SumoTracks | None) -> tuple[set[str], set[str]]:
        """Returns the vehicles that collided, and those that are not road vehicles."""
        simulation, ignored, crashed, others = sumo.simulation, self.config.ignore, set(), set()
        while (now := simulation.getTime()) < self._horizon_s and simulation.getMinExpectedNumber():
            sumo.simulationStep()
            if tracks:
                tracks.note()
            for each in simulation.getCollisions():
                crashed |= {each.collider, each.victim}
            for name in simulation.getDepartedPersonIDList() if "pedestrian" in ignored else ():
                sumo.person.remove(name)
            for name in simulation.getDepartedIDList():
                if other := OTHER_USERS.get(sumo.vehicle.getVehicleClass(name)):
                    others.add(name)
                is_late = now - sumo.vehicle.getDepartDelay(name) >= self._scenario.end_s
                if is_late or other in ignored:
                    sumo.vehicle.remove(name)
        if tracks:
            tracks.note_waiting()
        return crashed, others

    def _episode_of(
        self, trips: Mapping[str, TripInfo], collided: set[str], gridlocked: bool, end_s: float
    ) -> Episode:
        begin_s = self._scenario.begin_s
        arrived, demand_s, trip_s, delay_s = np.array(list(trips.values())).T
        crashed = np.array([name in collided for name in trips])
        arrived = (arrived > 0) & ~crashed
        totals = {
            "agents": len(trips),
            "arrived": int(arrived.sum()),
            "crashed": int(crashed.sum()),
            "uncrashed": int((~crashed).sum()),
            "unfinished": int((~arrived & ~crashed).sum()),
            "delay_s": float(delay_s[~crashed].sum()),
            "gridlocked": int(gridlocked),
            "ticks": round((end_s - begin_s) / self.config.tick_s),
            "agent_ticks": 0,
            "serving_h": (self._scenario.end_s - begin_s) / 3600,
        }
        rows = {
            "agent": np.array(list(trips)),
            "outcome": outcome_names(arrived, crashed),
            "demand_s": demand_s - begin_s,
            "trip_s": trip_s,
            "delay_s": np.where(crashed, np.nan, delay_s),
        }
        return Episode(self._episode, totals, self.config.scenario, rows)
