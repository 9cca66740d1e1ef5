"""An index of the cars that matter now, so that a step's cost does not grow with the episode."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, QUEUED

NOBODY = -1


class Queues(NamedTuple):
    """Which slots are queued and which are on the road. It is rebuilt, and never saved."""

    heads: np.ndarray  # [worlds, entry lanes]: the next car to start in each lane
    behind: np.ndarray  # [worlds, slots]: the car after each in its lane
    on_road: np.ndarray  # [worlds, slots]: sorted; it may still list cars that have left
    counts: np.ndarray  # [worlds]: how many of those there are


def queues_of(fleet: np.ndarray, route_table: np.ndarray) -> Queues:
    heads = np.empty((len(fleet), route_table["entry"].max() + 1), np.int64)
    behind, on_road = np.empty((2, *fleet.shape), np.int64)
    queues = Queues(heads, behind, on_road, np.empty(len(fleet), np.int64))
    index_worlds(queues, fleet, route_table, 0, len(fleet))
    return queues


@kernel
def index_worlds(
    queues: Queues, fleet: np.ndarray, route_table: np.ndarray, start: int, stop: int
) -> None:
    heads, behind, on_road, counts = queues
    for world in range(start, stop):
        cars, heads[world], counts[world] = fleet[world], NOBODY, 0
        for slot in range(len(cars) - 1, -1, -1):
            if cars[slot].status == QUEUED:
                lane = route_table[cars[slot].route].entry
                behind[world, slot], heads[world, lane] = heads[world, lane], slot
        for slot in range(len(cars)):
            if cars[slot].status == DRIVING:
                on_road[world, counts[world]] = slot
                counts[world] += 1


@kernel
def still_driving(cars: np.ndarray, slots: np.ndarray) -> list[int]:
    return [slot for slot in slots if cars[slot].status == DRIVING]


@kernel
def store_in_order(slots: list[int], into: np.ndarray) -> int:
    """Sort slots into an array, and count them. Insertion is fast, as few are out of order."""
    for count, slot in enumerate(slots):
        place = count
        while place and into[place - 1] > slot:
            into[place] = into[place - 1]
            place -= 1
        into[place] = slot
    return len(slots)
