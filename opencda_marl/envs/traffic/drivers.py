"""Rule-based drivers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opencda_marl.core.world import Policy, View
from opencda_marl.envs.traffic.constants import KMH_PER_MPS, TOP_SPEED_MPS


@dataclass(frozen=True)
class Vanilla:
    """Cruises, and brakes only for the car ahead in its lane. Cross traffic is ignored."""

    CRUISE_MPS = 45 / KMH_PER_MPS
    STANDSTILL_GAP_M = 2.0
    HEADWAY_S = 1.5

    cruise_kmh: float | None = None

    def act(self, view: View) -> np.ndarray:
        cruise = self.cruise_kmh / KMH_PER_MPS if self.cruise_kmh else self.CRUISE_MPS
        cruise = np.minimum(cruise * (1 + view.feature("haste")), TOP_SPEED_MPS)
        room = view.feature("dist_to_front_vehicle") - self.STANDSTILL_GAP_M
        return np.clip(room / self.HEADWAY_S, 0, cruise)


DRIVERS: dict[str, Callable[..., Policy]] = {"vanilla": Vanilla}
