"""Release 0.2's ways to find and start cars, which scan the fleet and need no `Queues`."""

import numpy as np

from opencda_marl.envs.traffic.simulators.starts import start_if_room
from opencda_marl.envs.traffic.vehicles.active import ActiveCars
from opencda_marl.envs.traffic.vehicles.cars import DRIVING, QUEUED
from opencda_marl.support.kernels import kernel


@kernel
def roll_call(cars: np.ndarray, until: int) -> tuple[list[int], list[int]]:
    """The slots of the cars that are due before a tick, and of those on the road."""
    due = [n for n, car in enumerate(cars) if car.status == QUEUED and car.demand_tick < until]
    return due, [n for n, car in enumerate(cars) if car.status == DRIVING]


@kernel
def start_due_cars(
    cars: np.ndarray,
    queued: list[int],
    on_road: list[int],
    tick: int,
    points: np.ndarray,
    first_target: float,
) -> None:
    for slot in queued:
        if cars[slot].status == QUEUED and cars[slot].demand_tick <= tick:
            start_if_room(cars, slot, on_road, tick, points, first_target)


@kernel
def start_in_each_world(
    fleet: np.ndarray, ticks: np.ndarray, points: np.ndarray, first_target: float
) -> None:
    for world in range(len(fleet)):
        queued, on_road = roll_call(fleet[world], ticks[world] + 1)
        start_due_cars(fleet[world], queued, on_road, ticks[world], points, first_target)


def take_roster(
    fleet: np.ndarray,
    clocks: np.ndarray,
    acted_worlds: np.ndarray,
    acted_slots: np.ndarray,
    first_open: np.ndarray,
) -> ActiveCars:
    acted, driving = np.zeros(fleet.shape, bool), fleet["status"] == DRIVING
    acted[acted_worlds, acted_slots] = True
    is_open = driving | (fleet["status"] == QUEUED)
    first_open[:] = (is_open.cumsum(axis=1) == 0).sum(axis=1)
    worlds, slots = rows = np.nonzero(acted | driving)
    starts = np.searchsorted(worlds, np.arange(len(clocks) + 1))
    return ActiveCars(worlds, slots, acted[rows], driving[rows], starts, is_open.any(axis=1))
