"""An actuated signal, whose phases hold only approaches that do not cross."""

import numpy as np

from opencda_marl.envs.traffic.drivers.controlled import ControlledJunction
from opencda_marl.envs.traffic.drivers.stop_lines import StopLineDriver
from opencda_marl.envs.traffic.vehicles.motion import stopping_distance

# The usual least times of a real signal. The other two were tuned for delay at 300 vph.
MIN_GREEN_S, CHANGE_S = 5.0, 4.0  # a change is 3 s of amber and 1 s of all red
MAX_GREEN_S, GAP_S = 25.0, 3.0
QUEUE_MPS = 6.0  # the speed by which a standing car's time to the line is judged
OVERRUN_M = 0.5


class TrafficLight(StopLineDriver):
    """A green ends once nobody is about to use it, and passes to the next phase with a car."""

    def __init__(self, world: ControlledJunction) -> None:
        super().__init__(world)
        members = self.approach[:, None] == np.arange(self.approaches)
        clash = members.T @ self.crosses @ members
        self.phases = _phases(
            clash | clash.T,
            world.road.routes.table["turn"],
            members & self.crosses.any(axis=0)[:, None],
        )
        self._contested = clash.any(axis=0)
        self._phase = np.zeros(world.num_worlds, np.int64)
        self._previous = np.zeros(world.num_worlds, np.int64)
        self._green_from_s = np.zeros(world.num_worlds)

    def green(self) -> np.ndarray:
        """[worlds, approaches]. One that is in both phases stays green through a change."""
        changing = self.world.clocks * self.world.config.tick_s < self._green_from_s
        return self.phases[self._phase] & (self.phases[self._previous] | ~changing[:, None])

    def must_wait(self, cars: np.ndarray, worlds: np.ndarray, slots: np.ndarray) -> np.ndarray:
        room, approach = self.to_line(cars), self.approach[cars["route"]]
        coming = (room > -OVERRUN_M) & self._contested[approach]
        soon = coming & (room < GAP_S * np.maximum(cars["speed"], QUEUE_MPS))
        called, in_use = np.zeros((2, self.world.num_worlds, self.approaches), bool)
        called[worlds[coming], approach[coming]] = in_use[worlds[soon], approach[soon]] = True
        self._actuate(called, in_use)
        can_stop = stopping_distance(cars["speed"]) < room + OVERRUN_M
        return can_stop & ~self.green()[worlds, approach]

    def _actuate(self, called: np.ndarray, in_use: np.ndarray) -> None:
        now, new = self.world.clocks * self.world.config.tick_s, self.world.clocks == 0
        self._phase[new] = self._previous[new] = self._green_from_s[new] = 0
        green, age = self.phases[self._phase], now - self._green_from_s
        in_turn = (self._phase[:, None] + np.arange(1, len(self.phases) + 1)) % len(self.phases)
        wanted = np.take_along_axis((called & ~green) @ self.phases.T, in_turn, axis=1)
        done = (age >= MAX_GREEN_S) | ((age >= MIN_GREEN_S) & ~(in_use & green).any(axis=1))
        change = np.flatnonzero(done & wanted.any(axis=1))
        self._previous[change] = self._phase[change]
        self._phase[change] = in_turn[change, wanted[change].argmax(axis=1)]
        self._green_from_s[change] = now[change] + CHANGE_S


def _phases(clash: np.ndarray, turn_of_route: np.ndarray, members: np.ndarray) -> np.ndarray:
    """[phases, approaches]. Each is filled greedily, unserved approaches with a like turn first."""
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
