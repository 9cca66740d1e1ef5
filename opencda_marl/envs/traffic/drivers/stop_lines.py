"""What a signal and an all-way stop share: approaches, their stop lines, and driving up to them."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse.csgraph import connected_components

from opencda_marl.contracts.world import View
from opencda_marl.envs.traffic.constants import SAMPLE_M
from opencda_marl.envs.traffic.drivers.controlled import ControlledJunction
from opencda_marl.envs.traffic.drivers.following import cruising_speed
from opencda_marl.envs.traffic.safety.shield import Shield
from opencda_marl.envs.traffic.vehicles.motion import stopping_speed

APPROACH_ENDS_M = 8.0  # before the junction; routes that touch earlier share an approach
LINE_GAP_M = 1.0
REACTION_S = 0.6


class StopLineDriver(ABC):
    """A subclass says who must wait at the line.

    Following, merging and clearing the junction are left to the shield's rule, as their car model.
    An approach is a set of routes that mingle before the junction: one lane, or with lane changes
    a whole arm.
    """

    def __init__(self, world: ControlledJunction) -> None:
        self.world, self._car_model = world, Shield(world.road, world.config)
        table, length = world.road.routes.table, world.config.longest_car_m
        used = world.usable_routes
        world.road.require_free_starts(length, used, "a driver that stops at a line")
        # [i, j]: where route j first touches route i, in metres.
        contact = np.where(
            used[:, None] & used, world.road.limits(length)[..., 0] * SAMPLE_M, np.inf
        )
        early = contact < table["junction_start"] - APPROACH_ENDS_M
        labels = connected_components(early & early.T, directed=False)[1]
        known = np.unique(labels[used])
        self.approach = np.searchsorted(known, labels).clip(max=len(known) - 1)
        self.approaches = len(known)
        self.crosses = (contact < table["length"]) & (labels[:, None] != labels)
        first_crossing = np.where(self.crosses, contact, np.inf).min(axis=0)
        self.line = np.minimum(table["junction_start"] - length / 2, first_crossing - LINE_GAP_M)

    @abstractmethod
    def must_wait(self, cars: np.ndarray, worlds: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """For each driving car."""

    def act(self, view: View) -> np.ndarray:
        fleet, config = self.world.fleet, self.world.config
        worlds, slots = self.world.driving
        self.world.consult(self)
        cars = fleet[worlds, slots]
        cruise = cruising_speed(config.cruise_speed_kmh, cars["haste"], cars["recorded_speed"])
        room = self.to_line(cars) / (1 + config.overrun)
        to_the_line = stopping_speed(room - REACTION_S * cars["speed"])
        wishes = np.where(
            self.must_wait(cars, worlds, slots), np.minimum(to_the_line, cruise), cruise
        )
        capped = wishes.clip(max=config.max_speed_mps)
        return self._car_model.filter(fleet, capped, escort=False, driving=(worlds, slots))[:, None]

    def to_line(self, cars: np.ndarray) -> np.ndarray:
        return self.line[cars["route"]] - cars["distance"]
