"""An actuated signal, whose phases hold only approaches that do not cross."""

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.drivers.controlled import ControlledJunction
from opencda_marl.worlds.traffic.drivers.stop_lines import StopLineDriver
from opencda_marl.worlds.traffic.road.signal import OVERRUN_M, SIGNAL, Timing, actuate
from opencda_marl.worlds.traffic.vehicles.stopping import stopping_distances

# The usual least times of a real signal. A change is 3 s of yellow and 1 s of all red.
MIN_GREEN_S, CHANGE_S = 5.0, 4.0
MAX_GREEN_S, GAP_S = 25.0, 3.0  # tuned for the least delay at 300 vph


class TrafficLight(StopLineDriver):
    """A green ends once nobody is about to use it, and passes to the next phase with a car."""

    def __init__(self, world: ControlledJunction) -> None:
        super().__init__(world)
        members = self.approach[:, None] == np.arange(self.approaches)
        clash = members.T @ self.crosses @ members
        self.phases = _phases(
            clash | clash.T,
            world.road.routes.table["turn"],
            members & np.any(self.crosses, axis=0, keepdims=True).T,
        )
        self._contested = clash.any(axis=0)
        self._signals = np.zeros(world.num_worlds, SIGNAL)

    def green(self) -> np.ndarray:
        """[worlds, approaches]. One that is in both phases stays green through a change."""
        signals = self._signals
        changing = self.world.clocks * self.world.config.tick_s < signals["green_from_s"]
        return self.phases[signals["phase"]] & (
            self.phases[signals["previous"]] | ~changing[:, None]
        )

    def must_wait(self, cars: np.ndarray, worlds: np.ndarray, slots: np.ndarray) -> np.ndarray:
        room, approach = self.to_line(cars), self.approach[cars["route"]]
        self._signals[self.world.clocks == 0] = 0
        seen = self._contested[approach]
        starts = np.searchsorted(worlds[seen], np.arange(self.world.num_worlds + 1))
        now_s = self.world.clocks * self.world.config.tick_s
        detected = approach[seen], room[seen], cars["speed"][seen]
        _actuate_all(self._signals, self.phases, now_s, starts, *detected)
        can_stop = stopping_distances(cars, self.world.road.vehicle) < room + OVERRUN_M
        return can_stop & ~self.green()[worlds, approach]


@kernel
def _actuate_all(
    signals: np.ndarray,
    phases: np.ndarray,
    now_s: np.ndarray,
    starts: np.ndarray,
    approaches: np.ndarray,
    to_line: np.ndarray,
    speeds: np.ndarray,
) -> None:
    timing = Timing(MIN_GREEN_S, MAX_GREEN_S, GAP_S, CHANGE_S)
    for world, signal in enumerate(signals):
        rows = slice(starts[world], starts[world + 1])
        actuate(signal, phases, timing, now_s[world], approaches[rows], to_line[rows], speeds[rows])


def _phases(clash: np.ndarray, turn_of_route: np.ndarray, members: np.ndarray) -> np.ndarray:
    """[phases, approaches]. Each phase is filled greedily, preferring unserved, similar turns."""
    turns = turn_of_route @ members / members.sum(axis=0).clip(min=1)
    phases: list[np.ndarray] = []
    served = np.zeros(len(clash), bool)
    while not served.all():
        first, phase = served.argmin(), np.zeros(len(clash), bool)
        for approach in (first, *np.lexsort((np.abs(turns - turns[first]), served))):
            phase[approach] |= not (clash[approach] & phase).any()
        phases.append(phase)
        served |= phase
    return np.array(phases)
