"""Makes training meet its failures again, by replaying the arrivals that led to them.

A good policy crashes so seldom that random traffic has little left to teach it. Cars start from
rest and a trip is short, so a failure is decided by the few cars that arrived around the same time.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.worlds.traffic.vehicles.cars import CRASHED, QUEUED, STUCK

BEFORE_S, AFTER_S = 6.0, 4.0  # the arrivals that are kept, around the start of the failed trip
PAUSE_S = 3.0  # between one rehearsed group and the next
GROUPS, MOST_CARS = 512, 48

ARRIVAL = np.dtype([("route", "i4"), ("tick", "i4")])


class Rehearsal:
    def __init__(self, share: float, tick_s: float, districts: Sequence[int] = ()) -> None:
        """`districts` are the first routes of a mix's junctions. An episode stays at one."""
        self._share, self._districts = share, np.array(districts)
        self._before, self._after, self._pause = (
            round(s / tick_s) for s in (BEFORE_S, AFTER_S, PAUSE_S)
        )
        self.reset()

    def reset(self) -> None:
        self._groups, self._sizes = np.zeros((GROUPS, MOST_CARS), ARRIVAL), np.zeros(GROUPS, int)
        self._kept = 0  # the newest group overwrites the oldest

    def watch(self, *decision: np.ndarray) -> None:
        """The arrivals tell all that it needs."""

    def end_episode(self, world: int, cars: np.ndarray) -> None:
        """Keep the arrivals around each failure of a finished episode."""
        cars = cars[cars["status"] != QUEUED]
        cars, covered = cars[np.argsort(cars["start_tick"], kind="stable")], -1
        for start in cars["start_tick"][np.isin(cars["status"], (CRASHED, STUCK))].tolist():
            if start > covered:
                first, covered = start - self._before, start + self._after
                near = cars[(cars["start_tick"] >= first) & (cars["start_tick"] <= covered)]
                near, place = near[:MOST_CARS], self._kept % GROUPS
                group = self._groups[place, : len(near)]
                group["route"], group["tick"] = near["route"], near["start_tick"] - first
                self._sizes[place], self._kept = len(near), self._kept + 1

    def perhaps_instead(
        self, world: int, cars: np.ndarray, ticks: int, rng: np.random.Generator
    ) -> np.ndarray:
        """An episode's cars or, in a share of episodes, kept groups in their place."""
        if rng.random() >= self._share or not (self._kept and len(cars)):
            return cars
        routes = np.r_[cars["route"][0], self._groups["route"][: self._kept, 0]]
        districts = np.digitize(routes, self._districts)
        if not len(here := np.flatnonzero(districts[1:] == districts[0])):
            return cars
        period = self._before + self._after + self._pause
        chosen = here[rng.integers(len(here), size=-(-ticks // period))]
        groups = self._groups[chosen]
        groups["tick"] += period * np.arange(len(chosen), dtype=np.int32)[:, None]
        arrivals = groups[
            (np.arange(MOST_CARS) < self._sizes[chosen, None]) & (groups["tick"] < ticks)
        ]
        cars = np.resize(cars, len(arrivals))  # for whatever else has been drawn for each car
        cars["route"], cars["demand_tick"] = arrivals["route"], arrivals["tick"]
        return cars

    def state_dict(self) -> dict[str, Any]:
        return {"groups": self._groups.copy(), "sizes": self._sizes.copy(), "kept": self._kept}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._groups, self._sizes = state["groups"].copy(), state["sizes"].copy()
        self._kept = state["kept"]
