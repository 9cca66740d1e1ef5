"""Every car's state at every tick of one episode."""

from typing import Any

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.measures.crashes import partners_of
from opencda_marl.worlds.traffic.measures.trips import OUTCOMES, outcome_names
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import wrap_angle
from opencda_marl.worlds.traffic.simulators.base import Simulator
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, CRASHED, DRIVING
from opencda_marl.worlds.traffic.vehicles.queues import Queues

MOST_ROWS = 25_000_000
_STATE = ("x", "y", "heading", "speed", "acceleration")


class Trajectories:
    """It follows the first episode of a world that has one copy."""

    def __init__(self, road: RoadMap) -> None:
        self._road, self._rows = road, 0
        self._kept = [np.zeros((2 + len(_STATE), 0))]
        self.table: Any = None  # a DataFrame, once the episode is over

    def advance(
        self,
        simulator: Simulator,
        fleet: np.ndarray,
        clocks: np.ndarray,
        ticks: np.ndarray,
        queues: Queues,
    ) -> None:
        """What the simulator's own `advance` does, in its shortest steps."""
        cars, stride = fleet[0], simulator.least_ticks
        for done in range(0, ticks[0], stride):
            start = clocks + done
            simulator.advance(fleet, start, step := np.minimum(ticks - done, stride), queues)
            slots = np.flatnonzero((cars["status"] == DRIVING) | (cars["end_tick"] > start))
            now = cars.take(slots)
            at = np.where(now["status"] == DRIVING, start + step, now["end_tick"])
            self._kept.append(np.array([at, slots, *(now[name] for name in _STATE)]))
            self._rows += len(slots)
        if self._rows > MOST_ROWS:
            raise InputError(
                f"this episode has over {MOST_ROWS:,} rows; raise env.tick_s or shorten it"
            )

    def close(self, cars: np.ndarray, first: int, warm_up: int) -> None:
        """Cars are numbered from the slot `first`, and time from the end of the `warm_up` ticks."""
        import pandas as pd

        road, (ticks, slots, *state) = self._road, np.concatenate(self._kept, axis=1)
        slots, columns = slots.astype(np.int64), dict(zip(_STATE, state, strict=True))
        columns["x"] += road.site.centre.real
        columns["y"] += road.site.centre.imag
        columns["heading"] = wrap_angle(columns["heading"])
        outcomes = outcome_names(cars["status"] == ARRIVED, cars["status"] == CRASHED)
        partners = partners_of(cars, road.routes)[slots]
        self._kept.clear()
        self.table = pd.DataFrame(
            {
                "time_s": ((ticks - warm_up) * road.tick_s).round(6),
                "vehicle": slots - first,
                **columns,
                "outcome": pd.Categorical(outcomes, OUTCOMES).take(slots),
                "crashed_with": pd.arrays.IntegerArray(partners - first, partners < 0),
            },
            copy=False,
        )
