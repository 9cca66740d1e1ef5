"""The tracks of an episode's vehicles. x points east and y north, as on a map."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from opencda_marl.contracts.world import Step
from opencda_marl.worlds.records import get, put
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS

POSE = np.dtype(
    [
        *((name, "i4") for name in ("vehicle", "tick", "x_dm", "y_dm")),
        *((name, "i2") for name in ("degrees", "kmh")),
        ("lost_s", "f4"),  # since it entered
    ]
)
VEHICLE = np.dtype(
    [
        *((name, "f8") for name in ("length", "width")),
        ("entry", "c16"),  # where it entered, or was waiting to, as x + iy
        ("wait_s", "f8"),  # before it entered
        ("delay_s", "f8"),  # as the test reports it; 0 if the test leaves it out
        ("crash_tick", "i8"),  # 0 if it did not crash
        ("crash", "c16"),
    ]
)
# The seconds between two poses, for up to so many vehicles. They bound the size of a replay.
INTERVALS_S = {1_000: 0.25, 2_500: 0.5}
VEHICLES_FOR_A_SECOND = 15_000


@dataclass(frozen=True, eq=False)
class Tracks:
    """A vehicle that stands has no new poses. It moves off one `interval` before its next pose."""

    poses: np.ndarray  # POSE, by vehicle and then by tick
    vehicles: np.ndarray  # VEHICLE
    names: list[str]
    interval: int  # in ticks
    district: int = 0  # of generated streets

    @cached_property
    def places(self) -> np.ndarray:
        """Of the poses, in metres."""
        return (self.poses["x_dm"] + 1j * self.poses["y_dm"]) / 10

    @cached_property
    def is_last(self) -> np.ndarray:
        """Whether each pose ends its vehicle's track."""
        return np.diff(self.poses["vehicle"], append=-1) != 0


class TrackedWorld(Protocol):
    first_episode: int

    def keep_tracks(self, episodes: range) -> None: ...

    def step(self, actions: np.ndarray) -> Step: ...


def interval_for(vehicles: int, step_ticks: int, tick_s: float) -> int:
    """The ticks between two poses, which are a whole number of the simulator's steps."""
    fitting = (seconds for most, seconds in INTERVALS_S.items() if vehicles <= most)
    seconds = next(fitting, math.ceil(vehicles / VEHICLES_FOR_A_SECOND))
    return step_ticks * max(round(seconds / tick_s / step_ticks), 1)


class Tracker:
    """Collects the poses of one episode."""

    def __init__(self, interval: int) -> None:
        self.interval = interval
        self._kept = list[np.ndarray]()
        self._latest = np.zeros(0, POSE)  # by vehicle; its tick is 0 until it is seen

    def note(
        self,
        tick: int | np.ndarray,
        vehicles: np.ndarray,
        places: np.ndarray,
        headings: np.ndarray,
        speeds: np.ndarray,
        lost_s: np.ndarray,
    ) -> None:
        """`vehicles` are numbers from 0, `places` are x + iy, and `tick` is above 0."""
        if (count := vehicles.max(initial=-1) + 1) > len(self._latest):
            self._latest = np.append(self._latest, np.zeros(count, POSE))
        before, now = get(self._latest, vehicles), np.empty(len(vehicles), POSE)
        now["vehicle"], now["tick"] = vehicles, tick
        now["x_dm"], now["y_dm"] = np.rint(10 * places.real), np.rint(10 * places.imag)
        now["degrees"], now["kmh"] = np.rint(np.degrees(headings)), np.rint(speeds * KMH_PER_MPS)
        now["lost_s"] = np.maximum(lost_s, before["lost_s"])
        changed = before["tick"] == 0
        for name in ("x_dm", "y_dm", "kmh"):
            changed |= now[name] != before[name]
        self._kept.append(get(now, changed))
        put(self._latest, vehicles, now)

    def tracks(self, vehicles: np.ndarray, names: list[str], district: int = 0) -> Tracks:
        """Each track ends with the vehicle's latest pose, even if it stood there."""
        poses = np.concatenate([*self._kept, self._latest[self._latest["tick"] > 0]])
        keys = poses["vehicle"].astype(np.int64) << 32 | poses["tick"]
        _, order = np.unique(keys, return_index=True)
        return Tracks(get(poses, order), vehicles, names, self.interval, district)
