"""Who crashed into whom, when and where."""

from typing import Any

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.boxes import gap_between
from opencda_marl.worlds.traffic.vehicles.cars import CRASHED
from opencda_marl.worlds.traffic.vehicles.motion import body

# SUMO and CARLA find a crash by outlines of their own, which may be this far from ours.
WIDEST_GAP_M = 5.0


@kernel
def partners_of(cars: np.ndarray, routes: Routes) -> np.ndarray:
    """For each car, the nearest one that crashed in the same tick; -1 if there is none."""
    partners, crashed = np.full(len(cars), -1), [0][:0]
    for slot, car in enumerate(cars):
        if car.status == CRASHED:
            crashed.append(slot)
    for slot in crashed:
        least = WIDEST_GAP_M
        for other in crashed:
            if other != slot and cars[other].end_tick == cars[slot].end_tick:
                gap = gap_between(body(cars[slot], routes), body(cars[other], routes), least)
                if gap < least:
                    partners[slot], least = other, gap
    return partners


def list_crashes(cars: np.ndarray, road: RoadMap, first: int, warm_up: int) -> list[dict[str, Any]]:
    """A row for each pair of cars, in order of time, and for a car that crashed alone.

    Cars are numbered from the slot `first`, before which are those of the `warm_up` ticks.
    """
    if not len(crashed := first + np.flatnonzero(cars["status"][first:] == CRASHED)):
        return []
    partners, rows = partners_of(cars, road.routes), []
    for slot in crashed[np.argsort(cars["end_tick"][crashed], kind="stable")].tolist():
        other = int(partners[slot])
        if first <= other < slot and partners[other] == slot:
            continue
        both = [cars[slot], *[cars[other]] * (other >= 0)]
        place = road.site.centre + sum(complex(car["x"], car["y"]) for car in both) / len(both)
        movements = [str(road.movements[car["route"]]) for car in both]
        tick = int(cars["end_tick"][slot])
        rows.append(
            {
                "time_s": round((tick - warm_up) * road.tick_s, 6),
                "x": round(place.real, 2),
                "y": round(place.imag, 2),
                "vehicle": slot - first,
                "movement": movements[0],
                "crashed_with": other - first if other >= 0 else None,
                "other_movement": movements[1] if other >= 0 else None,
                "tick": tick,
            }
        )
    return rows
