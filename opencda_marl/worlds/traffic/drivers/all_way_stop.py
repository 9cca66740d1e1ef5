"""The all-way stop baseline: every car stops at the line, and goes in the order of stopping."""

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.drivers.controlled import ControlledJunction, fit_to_fleet
from opencda_marl.worlds.traffic.drivers.stop_lines import StopLineDriver

STOPPED_MPS, AT_LINE_M = 0.5, 1.5
UNDER_WAY_M = 1.0  # once a car is this far past its line, the shield keeps others out of its way


class AllWayStop(StopLineDriver):
    def __init__(self, world: ControlledJunction) -> None:
        super().__init__(world)
        # By slot: 1 + the tick at which a car stopped at its line, and 0 until then.
        self._tickets = np.zeros((world.num_worlds, 0), np.int64)

    def must_wait(self, cars: np.ndarray, worlds: np.ndarray, slots: np.ndarray) -> np.ndarray:
        self._tickets = fit_to_fleet(self._tickets, self.world)
        room, tickets = self.to_line(cars), self._tickets[worlds, slots]
        stops = (tickets == 0) & (cars["speed"] < STOPPED_MPS) & (room < AT_LINE_M)
        tickets = np.where(stops, 1 + self.world.clocks[worlds], tickets)
        self._tickets[worlds, slots] = tickets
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
