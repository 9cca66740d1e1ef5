"""Rule-based baseline drivers that use only each car's own observation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from opencda_marl.contracts.world import View
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS, SPEED_LAG_S, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.vehicles.limits import USUAL_VEHICLE, Vehicle
from opencda_marl.worlds.traffic.vehicles.stopping import approach_speed, braking_distance

STANDSTILL_GAP_M = 2.0


def cruising_speed(kmh: float | None, haste: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """Each car's cruising speed in m/s. It is based on `kmh`, or else on the top speed."""
    own = (kmh / KMH_PER_MPS if kmh else TOP_SPEED_MPS) * (1 + haste)
    return np.minimum(own, np.where(recorded > 0, recorded, np.inf)).clip(max=TOP_SPEED_MPS)


def room_behind_leader(view: View, braking: float) -> np.ndarray:
    """The road in which a car must stop, if the car ahead brakes that hard."""
    stopping_m = braking_distance(view.feature("leader_speed"), braking, SPEED_LAG_S)
    return view.feature("leader_gap") - STANDSTILL_GAP_M + stopping_m


@dataclass(frozen=True)
class _Cruising:
    CRUISE_MPS: ClassVar[float]

    cruise_kmh: float | None = None
    vehicle: Vehicle = USUAL_VEHICLE

    def _cruise(self, view: View) -> np.ndarray:
        kmh = self.cruise_kmh or self.CRUISE_MPS * KMH_PER_MPS
        return cruising_speed(kmh, view.feature("haste"), view.feature("recorded_speed"))

    def _stopping_within(self, room: np.ndarray, view: View) -> np.ndarray:
        motion = view.feature("speed"), view.feature("acceleration")
        return np.minimum(approach_speed(room, *motion, self.vehicle), self._cruise(view))


class Vanilla(_Cruising):
    """Cruises, and brakes only for the car ahead in its lane. Cross traffic is ignored."""

    CRUISE_MPS = 45 / KMH_PER_MPS
    HEADWAY_S = 1.5

    def act(self, view: View) -> np.ndarray:
        room = view.feature("dist_to_front_vehicle") - STANDSTILL_GAP_M
        return np.clip(room / self.HEADWAY_S, 0, self._cruise(view))


class Behavior(_Cruising):
    """Keeps able to stop behind the car ahead, however hard that brakes. Ignores cross traffic."""

    CRUISE_MPS = 40 / KMH_PER_MPS

    def act(self, view: View) -> np.ndarray:
        return self._stopping_within(self._room(view), view)

    def _room(self, view: View) -> np.ndarray:
        return room_behind_leader(view, max(self.vehicle.braking, USUAL_VEHICLE.braking))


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
