"""A filter on target speeds that rules out collisions and gridlock.

`invariant` holds its rule. People do not keep that, so `turns` takes over in their episodes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.worlds.records import widened
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.drivers.safety.invariant import Rules, filter_worlds
from opencda_marl.worlds.traffic.drivers.safety.precedence import most_ticks
from opencda_marl.worlds.traffic.drivers.safety.turns import ESCORT_MPS, PATIENCE_S, in_turn
from opencda_marl.worlds.traffic.hazards import Hazards
from opencda_marl.worlds.traffic.people.population import Population
from opencda_marl.worlds.traffic.road.road_map import RoadMap

NETWORK_PATIENCE_S = 5.0  # there, even a car that waits for a gap holds up cars from other entries


class Shield:
    def __init__(self, road: RoadMap, config: IntersectionConfig, *, escort: bool = True) -> None:
        """With `escort`, a car that stands in others' way for no reason is driven on."""
        self._config, self._escort = config, escort
        self._road = road.routes, road.contacts_for(config.longest_car_m), road.vehicle
        self._rules = Rules(
            most_ticks(road, config.control_ticks),
            escort * min(ESCORT_MPS, config.max_speed_mps),
            NETWORK_PATIENCE_S if road.is_network else PATIENCE_S,
        )
        self.reset()

    def reset(self) -> None:
        # By slot: whether the shield has changed a car's target since the world last cleared
        # this array, and the number of checks for which the car has been stalled.
        self.overridden = np.zeros((self._config.worlds, 0), bool)
        self._stalled = np.zeros((self._config.worlds, 0), np.int64)

    def begin_episode(self, world: int) -> None:
        self._stalled[world] = 0

    def state_dict(self) -> dict[str, Any]:
        return {"stalled": self._stalled.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._stalled = state["stalled"].copy()
        self.overridden = np.zeros(self._stalled.shape, bool)

    def filter(
        self,
        fleet: np.ndarray,
        driving: tuple[np.ndarray, np.ndarray],
        wishes: np.ndarray,
        population: Population | None = None,
        hazards: Hazards | None = None,
    ) -> np.ndarray:
        """Safe targets to hold for `control_ticks`, for the cars at those worlds and slots."""
        self._stalled = widened(self._stalled, fleet.shape[1])
        self.overridden = widened(self.overridden, fleet.shape[1])
        if hazards:
            return self._among(hazards.uncontrolled(fleet), fleet, driving, wishes, population)
        worlds, slots = driving
        if population is None:
            targets = self._keep_invariant(fleet, worlds, slots, wishes)
        else:
            targets = in_turn(wishes, fleet, driving, population, self._config, escort=self._escort)
            alone = np.count_nonzero(fleet["person"], axis=1)[worlds] == 0
            targets[alone] = self._keep_invariant(fleet, worlds[alone], slots[alone], wishes[alone])
        self.overridden[driving] |= targets != wishes
        return targets

    def _among(
        self,
        uncontrolled: tuple[np.ndarray, np.ndarray],
        fleet: np.ndarray,
        driving: tuple[np.ndarray, np.ndarray],
        wishes: np.ndarray,
        population: Population | None,
    ) -> np.ndarray:
        """Filter as if the cars that obey nobody had wished for the targets that they have."""
        self._stalled[uncontrolled] = 0  # they cannot be driven on
        worlds, slots = np.concatenate([driving, uncontrolled], axis=1)
        everyones = np.concatenate([wishes, fleet["target_speed"][uncontrolled]])
        order = np.lexsort((slots, worlds))
        places = worlds[order], slots[order]
        everyones[order] = self.filter(fleet, places, everyones[order], population)
        return everyones[: len(wishes)]

    def _keep_invariant(
        self, fleet: np.ndarray, worlds: np.ndarray, slots: np.ndarray, wishes: np.ndarray
    ) -> np.ndarray:
        starts, targets = np.searchsorted(worlds, np.arange(len(fleet) + 1)), wishes.astype(float)
        timing = self._config.tick_s, self._config.control_ticks, self._config.overrun
        constants = *self._road, *timing, self._rules
        filter_worlds(fleet, self._stalled, starts, slots.copy(), targets, *constants)
        return targets
