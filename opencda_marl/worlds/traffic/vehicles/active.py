"""Finds the cars that a step must report: those on the road and those that have just acted."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, QUEUED
from opencda_marl.worlds.traffic.vehicles.queues import NOBODY, Queues


class ActiveCars(NamedTuple):
    """The cars that have just acted or are on the road, in the fleet's order."""

    worlds: np.ndarray
    slots: np.ndarray
    acted: np.ndarray
    driving: np.ndarray
    world_starts: np.ndarray  # world w has the rows from `world_starts[w]` to `world_starts[w + 1]`
    busy: np.ndarray  # for each world, whether a car is on the road or waiting for it


@kernel
def find_active_cars(
    fleet: np.ndarray, queues: Queues, acted_worlds: np.ndarray, acted_slots: np.ndarray
) -> ActiveCars:
    """Merge the cars that acted with those on the road. Both lists must be sorted."""
    most = len(acted_slots) + queues.counts.sum()
    worlds, slots = np.empty(most, np.int64), np.empty(most, np.int64)
    acted, driving = np.empty(most, np.bool_), np.empty(most, np.bool_)
    starts, busy = np.zeros(len(fleet) + 1, np.int64), np.zeros(len(fleet), np.bool_)
    row, seen, none = 0, 0, fleet.shape[1]
    for world in range(len(fleet)):
        listed = 0
        for lane in range(queues.heads.shape[1]):
            busy[world] |= queues.heads[world, lane] != NOBODY
        while True:
            is_here = seen < len(acted_slots) and acted_worlds[seen] == world
            actor = acted_slots[seen] if is_here else none
            other = queues.on_road[world, listed] if listed < queues.counts[world] else none
            slot = min(actor, other)
            if slot == none:
                break
            seen += slot == actor
            listed += slot == other
            drives = fleet[world, slot].status == DRIVING
            if drives or slot == actor:
                worlds[row], slots[row] = world, slot
                acted[row], driving[row] = slot == actor, drives
                busy[world] |= drives
                row += 1
        starts[world + 1] = row
    return ActiveCars(worlds[:row], slots[:row], acted[:row], driving[:row], starts, busy)


@kernel
def first_open_slots(fleet: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """In each world, the slot before which all trips have ended. The search starts at `earlier`."""
    slots = earlier.copy()
    for world, cars in enumerate(fleet):
        while slots[world] < len(cars) and cars[slots[world]].status not in (QUEUED, DRIVING):
            slots[world] += 1
    return slots
