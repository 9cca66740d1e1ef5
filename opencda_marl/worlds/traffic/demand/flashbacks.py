"""Rehearsal on a network: training restarts the cars around a failure, a few seconds before it.

A trip is long there, so the same arrivals would seldom lead to the same meeting again. A failure
in a rehearsal is not kept, or the scenes that no policy can survive would crowd out all others.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import CAR, CRASHED, DRIVING, QUEUED, STUCK

SNAPSHOT_S, SNAPSHOTS = 3.0, 3  # a scene begins at any of them but the latest
NEAR_CRASH = 0.6  # the `closeness` that counts as a failure, for a car that is moving
MOVING_MPS = 1.0
SCENES, MOST_CARS = 2048, 20
AROUND_M, AROUND_S = 30.0, 6.0  # a car is kept if it is within that, plus that time at its speed
PAUSE_S, CLEARING_S = 1.5, 15.0  # between two scenes; more, after the last trip in one district
JITTER_S = 0.1  # each car starts up to this much further on or back

_STATE = ("route", "distance", "speed", "acceleration", "standing_s", "extra_length")
# Its ticks count from the scene's start.
_KEPT = np.dtype([(name, CAR[name]) for name in (*_STATE, "demand_tick", "start_tick")])
_SEEN = np.dtype([*_KEPT.descr, ("x", "f8"), ("y", "f8"), ("world", "i8"), ("slot", "i8")])


class Flashbacks:
    def __init__(self, share: float, road: RoadMap, decision_ticks: int) -> None:
        self._share, self._road, self._decision_ticks = share, road, decision_ticks
        self._interval = max(round(SNAPSHOT_S / road.tick_s / decision_ticks), 1)
        self.reset()

    def reset(self) -> None:
        self._scenes, self._sizes = np.zeros((SCENES, MOST_CARS), _KEPT), np.zeros(SCENES, int)
        self._kept = self._steps = 0  # the newest scene overwrites the oldest
        self._snapshots: list[np.ndarray] = []  # the newest first, each in order of world
        self._rehearsing = set[int]()  # worlds

    def watch(
        self, fleet: np.ndarray, rows: np.ndarray, closeness: np.ndarray, clocks: np.ndarray
    ) -> None:
        """Call after each decision. `rows` are the places of the cars that acted."""
        flat, self._steps = fleet.reshape(-1), self._steps + 1
        close = rows[closeness > NEAR_CRASH]
        close = close[flat["speed"][close] > MOVING_MPS]
        status = flat["status"][rows]
        locked = (status == STUCK) & (flat["standing_s"][rows] < SNAPSHOT_S)
        failed = np.r_[rows[(status == CRASHED) | locked], close]
        worlds, first = np.unique(failed // fleet.shape[1], return_index=True)
        for world, row in zip(worlds.tolist(), failed[first].tolist(), strict=True):
            if world not in self._rehearsing:
                self._keep(fleet[world], world, row % fleet.shape[1])
        if self._steps % self._interval == 0:
            rows = rows[flat["status"][rows] == DRIVING]
            seen = _seen(flat.take(rows))
            seen["world"], seen["slot"] = np.divmod(rows, fleet.shape[1])
            seen["demand_tick"] = clocks[seen["world"]]
            self._snapshots = [seen, *self._snapshots[: SNAPSHOTS - 1]]

    def end_episode(self, world: int, cars: np.ndarray) -> None:
        self._forget(world)
        self._rehearsing.discard(world)

    def _forget(self, world: int) -> None:
        self._snapshots = [seen[seen["world"] != world] for seen in self._snapshots]

    def _keep(self, cars: np.ndarray, world: int, slot: int) -> None:
        if len(self._snapshots) < SNAPSHOTS:
            return
        seen, failed = self._snapshots[1 + self._kept % (SNAPSHOTS - 1)], cars[slot]
        seen = seen[seen["world"] == world]
        if slot not in seen["slot"]:
            return
        begin = seen["demand_tick"][0]
        later = _seen(cars[(cars["start_tick"] >= begin) & (cars["distance"] > 0)])
        for name in ("distance", "speed", "acceleration", "standing_s"):
            later[name] = 0
        later["demand_tick"] = later["start_tick"]
        scene = np.concatenate([seen, later])
        remoteness = np.hypot(scene["x"] - failed["x"], scene["y"] - failed["y"])
        remoteness -= AROUND_S * scene["speed"]
        nearest = remoteness.argsort(kind="stable")[:MOST_CARS]
        scene, place = scene[np.sort(nearest[remoteness[nearest] < AROUND_M])], self._kept % SCENES
        scene["demand_tick"] -= begin
        scene["start_tick"] -= begin
        self._scenes[place, : len(scene)] = scene[list(_KEPT.names or ())]
        self._sizes[place], self._kept = len(scene), self._kept + 1
        self._forget(world)  # so that one close pass is kept once

    def perhaps_instead(
        self, world: int, cars: np.ndarray, ticks: int, rng: np.random.Generator
    ) -> np.ndarray:
        """An episode's cars or, in a share of episodes, kept scenes in their place."""
        if rng.random() >= self._share or not self._kept:
            return cars
        road, scenes, busy_until = self._road, [], dict[int, float]()
        # A scene starts on the tick before a decision, so that its cars are steered at once.
        period = self._decision_ticks * max(round(PAUSE_S / road.tick_s / self._decision_ticks), 1)
        for begin in range(self._decision_ticks - 1, ticks, period):
            place = rng.integers(min(self._kept, SCENES))
            scene = self._scenes[place, : self._sizes[place]].copy()
            district = int(road.districts.searchsorted(scene["route"].max(initial=0), "right"))
            if len(scene) and busy_until.get(district, 0) <= begin:
                scene["demand_tick"] += begin
                scene["start_tick"] += begin
                end = (scene["start_tick"] + road.free_flow_ticks[scene["route"]]).max()
                busy_until[district] = max(end, begin) + CLEARING_S / road.tick_s
                scenes.append(scene)
        if not scenes:
            return cars
        self._rehearsing.add(world)
        kept = np.concatenate(scenes)
        kept = kept[kept["demand_tick"].argsort(kind="stable")]
        cars = np.zeros(len(kept), CAR)
        cars[list(_KEPT.names or ())], cars["status"] = kept, QUEUED
        shift = cars["speed"] * rng.uniform(-JITTER_S, JITTER_S, len(cars))
        lengths = road.routes.table["length"][cars["route"]]
        cars["distance"] = np.clip(cars["distance"] + shift, cars["distance"] / 2, lengths)
        return cars

    def state_dict(self) -> dict[str, Any]:
        counts = {"kept": self._kept, "steps": self._steps, "snapshots": list(self._snapshots)}
        scenes = {"scenes": self._scenes.copy(), "sizes": self._sizes.copy()}
        return {"rehearsing": sorted(self._rehearsing), **scenes, **counts}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._scenes, self._sizes = state["scenes"].copy(), state["sizes"].copy()
        self._kept, self._steps = state["kept"], state["steps"]
        self._snapshots, self._rehearsing = list(state["snapshots"]), set(state["rehearsing"])


def _seen(cars: np.ndarray) -> np.ndarray:
    seen, names = np.zeros(len(cars), _SEEN), [*(_KEPT.names or ()), "x", "y"]
    seen[names] = cars[names]
    return seen
