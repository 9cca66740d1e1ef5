"""The all-way stop baseline: every car stops at the line, and goes in the order of stopping."""

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.drivers.stop_lines import StopLineDriver

STOPPED_MPS, AT_LINE_M = 0.5, 1.5
UNDER_WAY_M = 1.0  # past its line, from where the car model keeps others out of a car's way


class AllWayStop(StopLineDriver):
    def must_wait(self, cars: np.ndarray, worlds: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """A car's `turn_tick` is 1 + the tick at which it stopped, and 0 until then."""
        room = self.to_line(cars)
        stops = (cars["turn_tick"] == 0) & (cars["speed"] < STOPPED_MPS) & (room < AT_LINE_M)
        tickets = np.where(stops, 1 + self.world.clocks[worlds], cars["turn_tick"])
        self.world.fleet["turn_tick"][worlds, slots] = tickets
        queueing = np.flatnonzero((tickets > 0) & (room > -UNDER_WAY_M))
        waits = tickets == 0
        routes = cars["route"][queueing]
        waits[queueing] = _behind_another(worlds[queueing], routes, tickets[queueing], self.crosses)
        return waits


@kernel
def _behind_another(
    worlds: np.ndarray, routes: np.ndarray, tickets: np.ndarray, crosses: np.ndarray
) -> np.ndarray:
    waits = np.zeros(len(worlds), np.bool_)
    for row in range(len(worlds)):
        for other in range(row - 1, -1, -1):
            if worlds[other] != worlds[row]:
                break
            if crosses[routes[row], routes[other]]:
                waits[row if tickets[other] <= tickets[row] else other] = True
    return waits
