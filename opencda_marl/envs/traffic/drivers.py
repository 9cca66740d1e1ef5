"""Rule-based drivers."""

from collections.abc import Callable

import numpy as np

from opencda_marl.core.world import Policy, View
from opencda_marl.envs.traffic.constants import KMH_PER_MPS


class Vanilla:
    """Cruises, and brakes only for the car ahead in its lane. Cross traffic is ignored."""

    CRUISE_MPS = 45 / KMH_PER_MPS
    STANDSTILL_GAP_M = 2.0
    HEADWAY_S = 1.5

    def act(self, view: View) -> np.ndarray:
        room = view.feature("dist_to_front_vehicle") - self.STANDSTILL_GAP_M
        return np.clip(room / self.HEADWAY_S, 0, self.CRUISE_MPS)


DRIVERS: dict[str, Callable[[], Policy]] = {"vanilla": Vanilla}
