"""The interface that the embedded, SUMO and CARLA simulators implement."""

from abc import ABC, abstractmethod

import numpy as np

from opencda_marl.worlds.traffic.vehicles.queues import Queues


class Simulator(ABC):
    in_lockstep = False  # whether all worlds must end their episodes together
    least_ticks = 1  # in one of its steps

    @abstractmethod
    def advance(
        self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray, queues: Queues
    ) -> None:
        """Run each world for its `ticks`, starting at its clock.

        `fleet` is [worlds, slots] of `cars.CAR`, in order of demand. The simulator starts queued
        cars when they are due and have room, moves them towards their target speeds, and marks
        those that arrive or crash. It keeps `queues` up to date, and knows nothing of features,
        rewards or metrics.
        """

    def delays_s(self, world: int) -> np.ndarray | None:
        """At the end of a world's episode: each car's delay, if the simulator reports it."""
        return None

    def forget(self) -> None:  # noqa: B027 (optional)
        """Drop the cars of the last `fleet`, because the next call brings a different one."""

    def close(self) -> None:  # noqa: B027 (optional)
        """Release whatever it holds."""
