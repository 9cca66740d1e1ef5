"""Delay, level of service and queues, for each movement, each arm and the whole junction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opencda_marl.contracts.world import Episode
from opencda_marl.worlds.traffic.config.quantities import ARM_NAMES, TURNS
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, START_GAP_M
from opencda_marl.worlds.traffic.reports.study.growth import queues_are_growing

# The delays at which the levels A to E end, in the Highway Capacity Manual.
LEVELS, WITH_SIGNAL_S, WITHOUT_SIGNAL_S = "ABCDEF", (10, 20, 35, 55, 80), (10, 15, 25, 35, 50)
QUEUED_CAR_M = CAR_LENGTH_M + START_GAP_M
ALL = "all"
_COLUMNS = ("movement", "entry_lane", "delay_s", "demand_s", "crossed_s")


@dataclass(frozen=True)
class Service:
    rows: dict[tuple[str, str], dict[str, Any]]  # by arm and turn, either of which may be ALL
    queues_m: dict[str, np.ndarray]  # by arm: the longest lane's mean queue in each second
    episodes: int
    signal: bool
    growing: bool  # whether the queues were still growing, so that no level is given

    @property
    def movements(self) -> dict[str, dict[str, Any]]:
        return {"_".join(key): row for key, row in self.rows.items() if ALL not in key}


def level_of_service(delay_s: float, signal: bool) -> str:
    return LEVELS[np.searchsorted(WITH_SIGNAL_S if signal else WITHOUT_SIGNAL_S, delay_s)]


def in_order(movement: str) -> tuple[int, str, int, str]:
    """A key that sorts the arms clockwise from the north, and the turns from the left."""
    arm, turn = movement.split()
    turns = [*TURNS, "back"]
    return (
        ARM_NAMES.index(arm.rstrip("0123456789")),
        arm,
        turns.index(turn.rstrip("0123456789")),
        turn,
    )


def service_of(episodes: Sequence[Episode], signal: bool, lights: bool = False) -> Service:
    """`signal` chooses the scale of the levels. `lights` says that `traffic_light` drives."""
    cars = {name: np.concatenate([each.agents[name] for each in episodes]) for name in _COLUMNS}
    queues = _queued_cars(cars, episodes)
    growing = queues_are_growing(queues, signal or lights)
    names, of_car = np.unique(cars["movement"], return_inverse=True)
    parts: dict[tuple[str, str], list[int]] = {}
    for number in sorted(range(len(names)), key=lambda number: in_order(names[number])):
        arm, turn = str(names[number]).split()
        parts[arm, turn] = [number]
        parts[arm, ALL] = [*parts.pop((arm, ALL), []), number]
    parts[ALL, ALL] = list(range(len(names)))
    rows, by_arm = {}, {}
    for key, numbers in parts.items():
        own = np.isin(of_car, numbers)
        lanes = queues[np.unique(cars["entry_lane"][own])]
        delays = cars["delay_s"][own & ~np.isnan(cars["delay_s"])]
        delay_s = float(delays.mean()) if len(delays) else None
        longest = max((np.percentile(lane, 95, method="inverted_cdf") for lane in lanes), default=0)
        rows[key] = {
            "vehicles": int(own.sum()),
            "mean_delay_s": delay_s,
            "los": None if delay_s is None or growing else level_of_service(delay_s, signal),
            "queue_95_m": round(QUEUED_CAR_M * int(longest), 1),
        }
        if key[0] != ALL == key[1]:
            by_arm[key[0]] = QUEUED_CAR_M * lanes.max(axis=0).mean(axis=0)
    return Service(rows, by_arm, len(episodes), signal, growing)


def _queued_cars(cars: dict[str, np.ndarray], episodes: Sequence[Episode]) -> np.ndarray:
    """[entry lanes, episodes, seconds in which cars arrive].

    A car is queued for as long as its delay, up to its entering the junction. That counts those
    beyond the map too, and makes the mean queue the flow times the delay, as the Manual has it.
    """
    seconds = int(np.ceil(max(each.totals["arrivals_s"] for each in episodes)))
    of_car = np.arange(len(episodes)).repeat([len(each.agents["movement"]) for each in episodes])
    joined = np.maximum(cars["crossed_s"] - np.nan_to_num(cars["delay_s"]), cars["demand_s"])
    changes = np.zeros(
        (cars["entry_lane"].max(initial=0) + 1, len(episodes), seconds + 1), np.int32
    )
    for moments, change in ((joined, 1), (np.maximum(cars["crossed_s"], joined), -1)):
        np.add.at(
            changes,
            (cars["entry_lane"], of_car, np.ceil(moments).clip(0, seconds).astype(int)),
            change,
        )
    return changes.cumsum(axis=2, dtype=np.int32)[..., :-1]
