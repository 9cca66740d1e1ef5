"""Takes the measures of every car in a batch of worlds, into the cars' tallies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.records import widened
from opencda_marl.worlds.traffic.measures.conflicts import (
    CONFLICT_TTC_S,
    LONGEST_TTC_S,
    STEP_S,
    shared_time,
    time_to_touch,
)
from opencda_marl.worlds.traffic.measures.encroachment import (
    find_crossings,
    note_entries,
    note_presence,
)
from opencda_marl.worlds.traffic.measures.ride import measure_ride
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING
from opencda_marl.worlds.traffic.vehicles.queues import Queues

LONG_AGO = -1e9


class Measures:
    def __init__(self, road: RoadMap, used: np.ndarray, worlds: int, horizon_s: float) -> None:
        """A time to collision beyond `horizon_s` counts as infinite."""
        self.ttc = np.zeros((worlds, 0))  # each car's least, at the latest `take`
        crossings = find_crossings(road, used)
        self._tables = (
            *road.routes,
            road.zones.start,
            road.zones.stop,
            *crossings,
            road.tick_s,
            min(horizon_s, LONGEST_TTC_S),
        )
        self._cleared = np.full((worlds, len(crossings.passages)), LONG_AGO, np.float32)

    def reset(self) -> None:
        self._cleared[:] = LONG_AGO

    def begin_episode(self, world: int) -> None:
        self._cleared[world] = LONG_AGO

    def state_dict(self) -> dict[str, Any]:
        return {"cleared": self._cleared.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._cleared[:] = state["cleared"]

    def take(
        self,
        fleet: np.ndarray,
        tallies: np.ndarray,
        clocks: np.ndarray,
        queues: Queues,
        before: tuple[np.ndarray, np.ndarray],
    ) -> None:
        """`before` is the `on_road` and `counts` of the queues as they were at the last call."""
        now = queues.on_road, queues.counts
        self.ttc = widened(self.ttc, fleet.shape[1])
        _measure_worlds(
            fleet, tallies, self.ttc, self._cleared, clocks, *now, *before, *self._tables
        )


@kernel(parallel=True, error_model="numpy")
def _measure_worlds(
    fleet: np.ndarray,
    tallies: np.ndarray,
    ttc: np.ndarray,
    cleared: np.ndarray,
    clocks: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    earlier_slots: np.ndarray,
    earlier_counts: np.ndarray,
    table: np.ndarray,
    points: np.ndarray,
    zone_start: np.ndarray,
    zone_stop: np.ndarray,
    passages: np.ndarray,
    starts: np.ndarray,
    tick_s: float,
    horizon_s: float,
) -> None:
    for world in prange(len(fleet)):
        cars, own, tick = fleet[world], tallies[world], clocks[world]
        on_road, left_at = slots[world, : counts[world]], cleared[world]
        for slot in on_road:
            note_presence(cars[slot], own[slot], tick, passages, starts, left_at)
        for slot in on_road:
            car, tally = cars[slot], own[slot]
            note_entries(car, tally, tick, passages, starts, left_at, tick_s)
            measure_ride(car, tally, tick, tick_s)
            if car.distance < table[car.route].junction_start:
                tally.approach_tick = tick
        _note_least_ttc(cars, on_road, ttc[world], table, points, zone_start, zone_stop, horizon_s)
        for slot in on_road:
            own[slot].conflict |= ttc[world, slot] < CONFLICT_TTC_S + STEP_S / 2
        for slot in earlier_slots[world, : earlier_counts[world]]:
            if cars[slot].status != DRIVING:
                measure_ride(cars[slot], own[slot], cars[slot].end_tick, tick_s)
                ttc[world, slot] = np.inf


@inlined
def _note_least_ttc(
    cars: np.ndarray,
    on_road: np.ndarray,
    least: np.ndarray,
    table: np.ndarray,
    points: np.ndarray,
    zone_start: np.ndarray,
    zone_stop: np.ndarray,
    horizon_s: float,
) -> None:
    for position, slot in enumerate(on_road):
        least[slot] = np.inf
        for earlier in range(position):
            other = on_road[earlier]
            from_s, to_s = shared_time(cars[slot], cars[other], zone_start, zone_stop, horizon_s)
            if from_s <= to_s:
                to_s = min(to_s, max(least[slot], least[other]))
                ttc = time_to_touch(cars[slot], cars[other], from_s, to_s, table, points)
                least[slot], least[other] = min(least[slot], ttc), min(least[other], ttc)
