"""What an episode, or a batch of ended trips, is reported as."""

from dataclasses import dataclass

import numpy as np

from opencda_marl.contracts.spec import WEIGHT_SUFFIX
from opencda_marl.contracts.world import Episode
from opencda_marl.support.ranges import joined_ranges
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.episodes import TrafficDemand
from opencda_marl.worlds.traffic.measures.crashes import list_crashes
from opencda_marl.worlds.traffic.measures.gridlock import ends_in_gridlock
from opencda_marl.worlds.traffic.measures.measuring import Measures
from opencda_marl.worlds.traffic.measures.tracks.of_fleet import FleetTracks
from opencda_marl.worlds.traffic.measures.trajectories import Trajectories
from opencda_marl.worlds.traffic.measures.trips import by_policy, close_trips, trip_totals
from opencda_marl.worlds.traffic.reward.payment import Reward
from opencda_marl.worlds.traffic.reward.weights import Weights
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import UNUSED


@dataclass
class Results:
    config: IntersectionConfig
    road: RoadMap
    demand: TrafficDemand
    measures: Measures
    reward: Reward
    weights: Weights
    lists_crashes: bool
    tracks: FleetTracks | None = None
    trajectories: Trajectories | None = None

    def of_trips(
        self, fleet: np.ndarray, clocks: np.ndarray, starts: np.ndarray, stops: np.ndarray
    ) -> dict[str, float]:
        """The totals of each world's slots from `starts` up to `stops`; empty if no car has one."""
        worlds, slots = joined_ranges(starts, stops - starts)
        if not (used := fleet["status"][worlds, slots] != UNUSED).any():
            return {}
        worlds, slots = worlds[used], slots[used]
        rows = worlds * fleet.shape[1] + slots
        totals = trip_totals(
            fleet.take(rows), self.measures.tallies.take(rows), clocks[worlds], self.road
        )
        return totals | self.reward.totals(worlds, slots)

    def of_episode(
        self,
        index: int,
        world: int,
        cars: np.ndarray,
        ticks: tuple[int, int],
        delays_s: np.ndarray | None,
    ) -> Episode:
        """`ticks` are those at which its arrivals ended and at which it did."""
        (arrival_ticks, clock), road, warm_up = ticks, self.road, self.demand.warm_up_ticks
        tally = self.measures.tallies[world, : len(cars)]
        totals, agents = close_trips(cars, tally, clock, road, (warm_up, arrival_ticks), delays_s)
        totals["gridlocked"] = ends_in_gridlock(cars, tally, clock, road, self.config)
        counted = slice(first := len(cars) - len(agents["agent"]), len(cars))  # after the warm-up
        totals |= self.reward.totals(world, counted)
        for term, weights in self.weights.drawn(world, counted).items():
            agents[term + WEIGHT_SUFFIX] = weights.copy()
        if self.demand.flow_names:
            agents["flow"] = np.array(self.demand.flow_names, object)[cars["flow"]]
        if self.config.second_policy:
            own, agents["policy"] = by_policy(cars[counted], tally[counted], agents["delay_s"])
            totals |= own
        lost_s = np.pad(agents["delay_s"], (first, 0))
        tracks = self.tracks and self.tracks.close(index, cars, clock, lost_s)
        if self.trajectories:
            self.trajectories.close(cars, first, warm_up)
            self.trajectories = None
        crashes = list_crashes(cars, road, first, warm_up) if self.lists_crashes else None
        return Episode(index, totals, {}, agents, tracks, crashes=crashes)
