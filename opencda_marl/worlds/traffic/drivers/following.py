"""Rule-based baseline drivers that use only each car's own observation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from opencda_marl.contracts.world import View
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.vehicles.motion import stopping_distance, stopping_speed


def cruising_speed(kmh: float | None, haste: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """Each car's cruising speed in m/s. It is based on `kmh`, or else on the top speed."""
    own = (kmh / KMH_PER_MPS if kmh else TOP_SPEED_MPS) * (1 + haste)
    return np.minimum(own, np.where(recorded > 0, recorded, np.inf)).clip(max=TOP_SPEED_MPS)


@dataclass(frozen=True)
class _Cruising:
    CRUISE_MPS: ClassVar[float]
    STANDSTILL_GAP_M: ClassVar[float] = 2.0

    cruise_kmh: float | None = None

    def _cruise(self, view: View) -> np.ndarray:
        kmh = self.cruise_kmh or self.CRUISE_MPS * KMH_PER_MPS
        return cruising_speed(kmh, view.feature("haste"), view.feature("recorded_speed"))


class Vanilla(_Cruising):
    """Cruises, and brakes only for the car ahead in its lane. Cross traffic is ignored."""

    CRUISE_MPS = 45 / KMH_PER_MPS
    HEADWAY_S = 1.5

    def act(self, view: View) -> np.ndarray:
        room = view.feature("dist_to_front_vehicle") - self.STANDSTILL_GAP_M
        return np.clip(room / self.HEADWAY_S, 0, self._cruise(view))


class Behavior(_Cruising):
    """Keeps able to stop behind the car ahead, however hard that brakes. Ignores cross traffic."""

    CRUISE_MPS = 40 / KMH_PER_MPS
    REACTION_S = 0.6  # a decision and the controller's lag

    def act(self, view: View) -> np.ndarray:
        room = self._room(view) - self.REACTION_S * view.feature("speed")
        return np.minimum(stopping_speed(room), self._cruise(view))

    def _room(self, view: View) -> np.ndarray:
        gap = view.feature("leader_gap") - self.STANDSTILL_GAP_M
        return gap + stopping_distance(view.feature("leader_speed"))


class RuleBased(Behavior):
    """Also keeps able to stop short of any zone that another car reaches first."""

    CRUISE_MPS = TOP_SPEED_MPS
    ZONE_GAP_M = 0.5

    def _room(self, view: View) -> np.ndarray:
        return np.minimum(super()._room(view), view.feature("yield_distance") - self.ZONE_GAP_M)


class GapRule(_Cruising):
    """Stops while it is early for its gap, and otherwise drives flat out."""

    CRUISE_MPS = TOP_SPEED_MPS
    EARLY_S = 0.03

    def act(self, view: View) -> np.ndarray:
        return np.where(view.feature("gap_wait") > self.EARLY_S, 0.0, self._cruise(view))
