"""Takes the measures of every car in a batch of worlds, into the cars' tallies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import prange

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.records import clear, put, widened
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import VIOLATION_TTC_S
from opencda_marl.worlds.traffic.measures.closeness import CLOSE_PASS_M, NEAR_M, least_gap
from opencda_marl.worlds.traffic.measures.conflicts import (
    CONFLICT_TTC_S,
    LONGEST_TTC_S,
    STEP_S,
    note_least_ttc,
)
from opencda_marl.worlds.traffic.measures.encroachment import (
    find_crossings,
    note_entries,
    note_presence,
)
from opencda_marl.worlds.traffic.measures.ride import measure_ride, note_entry_speed
from opencda_marl.worlds.traffic.measures.trips import TALLY, add_to_tallies
from opencda_marl.worlds.traffic.road.contacts import Contacts
from opencda_marl.worlds.traffic.road.grid import find_near, grid_of
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes, on_one_level
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING
from opencda_marl.worlds.traffic.vehicles.queues import Queues

LONG_AGO = -1e9

# What a car has been through since its latest decision, for the reward. `Move` ends in these.
RECENT = np.dtype(
    [
        ("hard_braking_s", "f4"),
        ("discomfort_s", "f4"),
        ("closeness", "f4"),  # from 0, if no car came within NEAR_M, to 1 at a touch
        ("fuel_ml", "f4"),
        ("first_hard_braking", "f4"),  # 1 if it has braked hard, and never had before
    ]
)


def _ttc_horizon_s(config: IntersectionConfig) -> float:
    """The longest time to collision that matters to a metric or a reward term."""
    limits = config.reward.thresholds
    return max(VIOLATION_TTC_S, config.near_miss_ttc_s, limits.safe_ttc_s, limits.yielding_ttc_s)


class Measures:
    def __init__(self, road: RoadMap, config: IntersectionConfig, used: np.ndarray) -> None:
        crossings = find_crossings(road, used)
        self._tables = (
            road.routes,
            road.contacts,
            *crossings,
            road.tick_s,
            min(_ttc_horizon_s(config), LONGEST_TTC_S),
        )
        self._near_miss_s = config.near_miss_ttc_s
        self._cleared = np.empty((config.worlds, len(crossings.passages)), np.float32)
        self.reset()

    def reset(self) -> None:
        self.tallies = np.zeros((len(self._cleared), 0), TALLY)  # by world and slot
        self.ttc = np.zeros(self.tallies.shape)  # each car's least, at the latest `update`
        self.recent = np.zeros(self.tallies.shape, RECENT)
        self._cleared[:] = LONG_AGO

    def begin_episode(self, world: int, slots: int, cars: np.ndarray) -> None:
        self.tallies = widened(self.tallies, slots)
        self.recent = widened(self.recent, slots)
        clear(self.tallies, world)
        self._cleared[world] = LONG_AGO
        for slot in np.flatnonzero(cars["distance"]).tolist():  # it will start in mid-trip
            car, tally = cars[slot], self.tallies[world, slot]
            tally["measured_tick"], tally["last_distance"] = car["demand_tick"], car["distance"]
            tally["last_speed"], tally["last_acceleration"] = car["speed"], car["acceleration"]

    def state_dict(self) -> dict[str, Any]:
        return {"tallies": self.tallies.copy(), "cleared": self._cleared.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.tallies, self._cleared[:] = state["tallies"].copy(), state["cleared"]
        self.ttc, self.recent = np.zeros(self.tallies.shape), np.zeros(self.tallies.shape, RECENT)

    def begin_decision(self, rows: np.ndarray) -> None:
        put(self.recent.reshape(-1), rows, np.zeros(1, RECENT))

    def update(
        self,
        fleet: np.ndarray,
        clocks: np.ndarray,
        queues: Queues,
        before: tuple[np.ndarray, np.ndarray],
    ) -> None:
        """Call after each simulator step. `before` is the queues' earlier `on_road`, `counts`."""
        now = queues.on_road, queues.counts
        self.ttc = widened(self.ttc, fleet.shape[1])
        written = self.tallies, self.recent, self.ttc, self._cleared
        _measure_worlds(fleet, *written, clocks, *now, *before, *self._tables)

    def add_decision(
        self, rows: np.ndarray, cars: np.ndarray, rewards: np.ndarray, overridden: np.ndarray
    ) -> None:
        """`rows` are the cars' places in the flattened fleet."""
        tallies, ttc = self.tallies.reshape(-1), self.ttc.take(rows)
        add_to_tallies(tallies, rows, cars, rewards, overridden, ttc, self._near_miss_s)


@kernel(parallel=True, error_model="numpy")
def _measure_worlds(
    fleet: np.ndarray,
    tallies: np.ndarray,
    recent: np.ndarray,
    ttc: np.ndarray,
    cleared: np.ndarray,
    clocks: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    earlier_slots: np.ndarray,
    earlier_counts: np.ndarray,
    routes: Routes,
    contacts: Contacts,
    passages: np.ndarray,
    starts: np.ndarray,
    tick_s: float,
    horizon_s: float,
) -> None:
    for world in prange(len(fleet)):
        cars, own, tick = fleet[world], tallies[world], clocks[world]
        on_road, left_at = slots[world, : counts[world]], cleared[world]
        for slot in on_road:
            if routes.table[cars[slot].route].start_speed:
                note_entry_speed(cars[slot], own[slot], tick, tick_s)
            note_presence(cars[slot], own[slot], tick, passages, starts, left_at)
        _note_closeness(cars, own, recent[world], on_road, tick, routes, tick_s)
        for slot in on_road:
            car, tally = cars[slot], own[slot]
            note_entries(car, tally, tick, passages, starts, left_at, tick_s)
            measure_ride(car, tally, recent[world, slot], tick, tick_s)
            if car.distance < routes.table[car.route].junction_start:
                tally.approach_tick = tick
        note_least_ttc(cars, on_road, ttc[world], routes, contacts, horizon_s)
        for slot in on_road:
            own[slot].conflict |= ttc[world, slot] < CONFLICT_TTC_S + STEP_S / 2
        for slot in earlier_slots[world, : earlier_counts[world]]:
            if cars[slot].status != DRIVING:
                measure_ride(
                    cars[slot], own[slot], recent[world, slot], cars[slot].end_tick, tick_s
                )
                ttc[world, slot] = np.inf


@kernel(error_model="numpy")
def _note_closeness(
    cars: np.ndarray,
    tallies: np.ndarray,
    recent: np.ndarray,
    on_road: np.ndarray,
    tick: int,
    routes: Routes,
    tick_s: float,
) -> None:
    slots, widest = list(on_road), 0.0
    for slot in slots:
        driven = cars[slot].distance - tallies[slot].last_distance
        widest = max(widest, routes.table[cars[slot].route].reach + driven)
    grid, near = grid_of(cars, slots), slots[:0]
    for slot in slots:
        car = cars[slot]
        find_near(grid, car.x, car.y, 2 * widest + NEAR_M, near)
        for other in near:
            if other >= slot:
                continue
            gap = least_gap(car, tallies[slot], cars[other], tallies[other], tick, routes, tick_s)
            if gap < NEAR_M and on_one_level(car, cars[other], routes):
                for each in (slot, other):
                    tallies[each].close_pass |= gap < CLOSE_PASS_M
                    recent[each].closeness = max(recent[each].closeness, 1 - gap / NEAR_M)
