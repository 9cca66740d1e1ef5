"""What a signal and an all-way stop share: approaches, their stop lines, and driving up to them."""

from abc import ABC, abstractmethod

import numpy as np

from opencda_marl.contracts.world import View
from opencda_marl.worlds.traffic.drivers.controlled import ControlledJunction
from opencda_marl.worlds.traffic.drivers.following import cruising_speed, room_behind_leader
from opencda_marl.worlds.traffic.drivers.safety.shield import Shield
from opencda_marl.worlds.traffic.road.approaches import find_approaches
from opencda_marl.worlds.traffic.vehicles.stopping import approach_speed

ROLL_PER_LAG_MPS = 2.5  # a smooth stop ends this much further on for each further second of lag


class StopLineDriver(ABC):
    """A subclass says who must wait at the line.

    A shield of the driver's own then keeps cars apart as they follow, merge and clear the junction.
    """

    def __init__(self, world: ControlledJunction) -> None:
        self.world, self._shield = world, Shield(world.road, world.config, escort=False)
        length, used = world.config.longest_car_m, world.demand.usable_routes
        world.road.require_free_starts(length, used, "a driver that stops at a line")
        found = find_approaches(world.road, length, used)
        self.approach, self.approaches, self.crosses, self.line = found

    @abstractmethod
    def must_wait(self, cars: np.ndarray, worlds: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Whether each automated car on the road must wait at its line."""

    def act(self, view: View) -> np.ndarray:
        fleet, config = self.world.fleet, self.world.config
        worlds, slots = self.world.driving
        self.world.consult(self)
        cars = fleet[worlds, slots]
        cruise = cruising_speed(config.cruise_speed_kmh, cars["haste"], cars["recorded_speed"])
        vehicle, waits = self.world.road.vehicle, self.must_wait(cars, worlds, slots)
        room = np.where(waits, self.to_line(cars) / (1 + config.overrun), np.inf)
        if vehicle.jerk:
            room -= ROLL_PER_LAG_MPS * cars["extra_lag"].clip(min=0)
            # The shield alone would brake late and hard.
            room = np.minimum(room, room_behind_leader(view, vehicle.planned_braking)[:, 0])
        stopping = approach_speed(room, cars["speed"], cars["acceleration"], vehicle)
        wishes = np.minimum(stopping, cruise).clip(max=config.max_speed_mps)
        others = self.world.population, self.world.hazards
        return self._shield.filter(fleet, (worlds, slots), wishes, *others)[:, None]

    def to_line(self, cars: np.ndarray) -> np.ndarray:
        return self.line[cars["route"]] - cars["distance"]
