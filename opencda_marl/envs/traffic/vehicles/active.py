"""Finds the cars that a step must report: those on the road and those that have just acted."""

from typing import NamedTuple

import numpy as np
from numba import njit

from opencda_marl.envs.traffic.vehicles.cars import DRIVING, QUEUED


class ActiveCars(NamedTuple):
    """The cars that have just acted or are on the road, in the fleet's order."""

    worlds: np.ndarray
    slots: np.ndarray
    acted: np.ndarray
    driving: np.ndarray
    world_starts: np.ndarray  # world w has the rows from `world_starts[w]` to `world_starts[w + 1]`
    busy: np.ndarray  # for each world, whether a car is on the road or waiting for it


@njit(cache=True)
def find_active_cars(
    fleet: np.ndarray,
    clocks: np.ndarray,
    acted_worlds: np.ndarray,
    acted_slots: np.ndarray,
    first_open: np.ndarray,
) -> ActiveCars:
    """Each world's cars before its `first_open` slot are done with. This moves that slot on."""
    worlds, slots = np.empty(fleet.size, np.int64), np.empty(fleet.size, np.int64)
    acted, driving = np.empty(fleet.size, np.bool_), np.empty(fleet.size, np.bool_)
    starts, busy = np.zeros(len(fleet) + 1, np.int64), np.zeros(len(fleet), np.bool_)
    row = seen = 0
    for world in range(len(fleet)):
        for slot in range(first_open[world], fleet.shape[1]):
            status = fleet[world, slot].status
            busy[world] |= (status == DRIVING) | (status == QUEUED)
            first_open[world] += not busy[world]
            if status == QUEUED and fleet[world, slot].demand_tick > clocks[world]:
                break  # and so are all after it
            acts = seen < len(acted_slots) and (acted_worlds[seen], acted_slots[seen]) == (
                world,
                slot,
            )
            if acts or status == DRIVING:
                worlds[row], slots[row], acted[row], driving[row] = (
                    world,
                    slot,
                    acts,
                    status == DRIVING,
                )
                row, seen = row + 1, seen + acts
        starts[world + 1] = row
    return ActiveCars(worlds[:row], slots[:row], acted[:row], driving[:row], starts, busy)
