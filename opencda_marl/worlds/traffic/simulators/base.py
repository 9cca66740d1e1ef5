"""The interface that the embedded, SUMO and CARLA simulators implement."""

from typing import Protocol

import numpy as np

from opencda_marl.worlds.traffic.vehicles.queues import Queues


class Simulator(Protocol):
    def advance(
        self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray, queues: Queues | None = None
    ) -> None:
        """Run each world for its `ticks`, starting at its clock.

        `fleet` is [worlds, slots] of `cars.CAR`, in order of demand. The simulator starts queued
        cars when they are due and have room, moves them towards their target speeds, and marks
        those that arrive or crash. It knows nothing of features, rewards or metrics. If it is
        given the fleet's `queues`, it keeps them up to date.
        """

    def forget(self) -> None:
        """The next `fleet` is another than the last."""

    def close(self) -> None:
        """Release whatever it holds."""
