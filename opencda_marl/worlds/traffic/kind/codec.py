"""The intersection's observations and actions, as `IntersectionEnv` gives and takes them."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from opencda_marl.contracts.codec import Codec, ModelInput, Record
from opencda_marl.contracts.views import RecordsView
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES_OF_VEHICLE_DATA


class TrafficCodec(Codec):
    """A car's record is its `vehicle_data` dict, and its action is a target speed in km/h."""

    def by_agent(self, observation: Any) -> Mapping[Hashable, Any] | None:
        if not isinstance(observation, Mapping):
            return None
        return observation if FEATURES_OF_VEHICLE_DATA.keys().isdisjoint(observation) else None

    def from_env(self, agent: Hashable, observation: Any, infos: Any) -> Any:
        return observation

    def view_of(self, records: Sequence[Record]) -> RecordsView:
        from opencda_marl.worlds.traffic.observation.dicts.vehicle_data import VehicleDataView

        return VehicleDataView(records, self._road)

    @cached_property
    def _road(self) -> Any:
        from opencda_marl.worlds.traffic.maps import road_of

        return road_of(self.env)

    def to_env(self, actions: np.ndarray, team: str | None = None) -> list[Any]:
        return list((actions * KMH_PER_MPS).astype(np.float32))

    def model_input(
        self, features: Sequence[str], context_features: Sequence[str], max_neighbours: int
    ) -> ModelInput:
        arguments = {
            "features": list(features),
            "context_features": list(context_features),
            "max_neighbours": max_neighbours,
            "cues": self.env.cues,
            "decision_ticks": self.env.decision_ticks,
            "vehicle": self.env.vehicle.model_dump(),
        }
        environment = {"class": "opencda_marl.envs.IntersectionEnv", "arguments": arguments}
        return ModelInput(scaled=True, environment=environment)
