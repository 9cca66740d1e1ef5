"""Demand that is known by movement and by time, and the cars of an episode that plays it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import CAR, QUEUED

MOST_CARS = 50_000
BALANCING_ROUNDS = 200

# Cars of one movement that arrive at random times within an interval.
BATCH = np.dtype(
    [
        ("from_s", "f8"),
        ("length_s", "f8"),
        ("movement", "i8"),
        ("cars", "f8"),
    ]
)


@dataclass(frozen=True, eq=False)
class Schedule:
    batches: np.ndarray
    movements: tuple[str, ...]  # a batch's `movement` is an index into these
    length_s: float
    start_s: float  # the time of day at which it begins
    description: str
    site: str = ""

    @property
    def volumes(self) -> np.ndarray:
        """The cars of each movement."""
        return np.bincount(self.batches["movement"], self.batches["cars"], len(self.movements))

    def require_sensible(self, path: Path) -> None:
        if not 0 < (cars := self.volumes.sum()) <= MOST_CARS:
            raise InputError(
                f"{path}: {self.description} A study needs from 1 to {MOST_CARS:,}, not {cars:,.0f}"
            )


def route_shares(schedule: Schedule, road: RoadMap, usable: np.ndarray) -> np.ndarray:
    """[movements, routes]. A movement spreads over its lanes so as to even out their loads."""
    entries, volumes = road.routes.table["entry"], schedule.volumes
    shares = (usable & (np.array(schedule.movements)[:, None] == road.movements)).astype(float)
    for _ in range(BALANCING_ROUNDS):
        shares /= shares.sum(axis=1, keepdims=True).clip(min=1e-300)
        shares /= 1 + np.bincount(entries, volumes @ shares)[entries]
    return shares / shares.sum(axis=1, keepdims=True).clip(min=1e-300)


def random_stretch(
    due: np.ndarray, whole: int, ticks: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cut `ticks` at random from the `whole`. Returns its cars in order, and their new ticks."""
    due = due - rng.integers(max(whole - ticks, 0) + 1)
    kept = np.flatnonzero((due >= 0) & (due < ticks))
    kept = kept[np.argsort(due[kept], kind="stable")]
    return kept, due[kept]


def draw_scheduled(
    schedule: Schedule, shares: np.ndarray, tick_s: float, ticks: int, rng: np.random.Generator
) -> np.ndarray:
    """A schedule's cars in order of arrival. If it outlasts `ticks`, a random stretch is used."""
    batches = schedule.batches
    rng.poisson(batches["cars"])  # unused, but a stored run's seed must give it the same arrivals
    each = batches.repeat(batches["cars"].astype(np.int64))
    due = ((each["from_s"] + each["length_s"] * rng.random(len(each))) / tick_s + 1e-6).astype(int)
    kept, due = random_stretch(due, round(schedule.length_s / tick_s), ticks, rng)
    cars = np.zeros(len(kept), CAR)
    cars["status"], cars["demand_tick"] = QUEUED, due
    reached = shares.cumsum(axis=1)[each["movement"][kept]]
    cars["route"] = (reached > rng.random((len(kept), 1)) * reached[:, -1:]).argmax(axis=1)
    return cars
