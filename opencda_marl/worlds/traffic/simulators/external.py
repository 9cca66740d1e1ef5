"""What SUMO and CARLA share: they hold cars of their own, which are kept in step with `fleet`.

`fleet` has the last word. A car that is driving there and missing from the simulator is put where
`fleet` has it. That starts cars, resumes a run, and lets a run's training and validation worlds
take turns on the one simulation that a process or a server has.
"""

from abc import abstractmethod

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.records import get, put
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.simulators.base import Simulator
from opencda_marl.worlds.traffic.simulators.starts import start_in_all_worlds
from opencda_marl.worlds.traffic.vehicles.active import find_active_cars
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, DRIVING, QUEUED
from opencda_marl.worlds.traffic.vehicles.motion import note_standing
from opencda_marl.worlds.traffic.vehicles.queues import Queues

Key = tuple[int, int]  # a car's world and slot


class ExternalSimulator(Simulator):
    def __init__(self, road: RoadMap, first_target: float) -> None:
        self.road, self._first_target = road, first_target

    @abstractmethod
    def _tick(self, cars: np.ndarray, keys: list[Key]) -> None:
        """Hold exactly these cars, move them one tick, and note their motion and crashes.

        A car that cannot be placed yet is marked QUEUED.
        """

    def advance(
        self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray, queues: Queues
    ) -> None:
        table = self.road.routes.table
        nobody = np.zeros(0, np.int64)
        for tick in range(int(ticks.max())):
            running, now = tick < ticks, clocks + tick
            heads = queues.heads.copy()
            start_in_all_worlds(
                fleet, queues, np.where(running, now, -1), self.road.routes, self._first_target
            )
            worlds, slots, *_ = find_active_cars(fleet, queues, nobody, nobody)
            worlds, slots = worlds[running[worlds]], slots[running[worlds]]
            cars = get(fleet, (worlds, slots))
            self._tick(cars, list(zip(worlds.tolist(), slots.tolist(), strict=True)))
            _note_standing(cars, self.road.tick_s)
            lanes, blocked = table["entry"][cars["route"]], cars["status"] == QUEUED
            new = heads[worlds, lanes] == slots
            queues.heads[worlds[blocked & new], lanes[blocked & new]] = slots[blocked & new]
            # A car that was already driving stays so, and is placed again at the next tick.
            cars["status"][blocked & ~new] = DRIVING
            there = cars["distance"] >= table["length"][cars["route"]]
            cars["status"][there & (cars["status"] == DRIVING)] = ARRIVED
            cars["end_tick"] = np.where(cars["status"] > DRIVING, now[worlds] + 1, 0)
            put(fleet, (worlds, slots), cars)


@kernel
def _note_standing(cars: np.ndarray, tick_s: float) -> None:
    for car in cars:
        note_standing(car, tick_s)
