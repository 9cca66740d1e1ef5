"""From a world's named features to the scaled rows that learners see."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.config import ConfigSource, load_config
from opencda_marl.core.spec import Feature, WorldSpec
from opencda_marl.core.transitions import ObservationLayout
from opencda_marl.core.world import View
from opencda_marl.envs import view_of_records, world_spec


class ObservationExtractor:
    """Picks the configured features by name and maps each one's declared range to [-1, 1]."""

    def __init__(self, config: ConfigSource, spec: WorldSpec | None = None) -> None:
        config = load_config(config)
        spec = spec or world_spec(config.env)
        self.config = config.with_default_features(spec)
        settings = self.config.MARL.settings
        self.features = settings.features or ()
        self.context_features = settings.context_features or ()
        self._scale_ego = _Scaler([spec.features[name] for name in self.features])
        self._scale_context = _Scaler([spec.context_features[n] for n in self.context_features])
        max_neighbours = settings.max_neighbours if self.context_features else 0
        self.layout = ObservationLayout(
            self._scale_ego.width, max_neighbours, self._scale_context.width
        )

    @property
    def state_dim(self) -> int:
        return self.layout.ego_size

    def observe(self, view: View) -> np.ndarray:
        """[N, layout.size]: ego features and context for every row of a view."""
        ego = self._ego(view)
        if not self.layout.max_neighbours:
            return self.layout.join(ego, np.zeros((len(ego), 0)), np.zeros(len(ego)))
        neighbours, counts = view.context(self.context_features, self.layout.max_neighbours)
        real = np.arange(self.layout.max_neighbours) < counts[:, None]
        return self.layout.join(ego, self._scale_context(neighbours) * real[..., None], counts)

    def extract(self, vehicle_data: Mapping[str, Any]) -> np.ndarray:
        """[state_dim]: the ego features of one agent, taken by itself."""
        return self._ego(view_of_records(self.config.env, [vehicle_data]))[0]

    def observe_agent(self, multi_agent_obs: Mapping[Any, Any], agent_id: Any) -> np.ndarray:
        """[layout.size]: one agent's observation, from `vehicle_data` dicts or a ready vector."""
        if agent_id not in multi_agent_obs:
            raise KeyError(f"agent {agent_id!r} is not among {list(multi_agent_obs)}")
        own = multi_agent_obs[agent_id]
        if not isinstance(own, Mapping):
            return self.layout.row(own)[0]
        records = {key: data for key, data in multi_agent_obs.items() if isinstance(data, Mapping)}
        view = view_of_records(self.config.env, list(records.values()))
        return self.observe(view)[list(records).index(agent_id)]

    def _ego(self, view: View) -> np.ndarray:
        return self._scale_ego(np.hstack([view.feature(name) for name in self.features]))


class _Scaler:
    def __init__(self, features: Sequence[Feature]) -> None:
        columns = [column for feature in features for column in feature.columns]
        self.width = len(columns)
        self._middle = np.array([(column.high + column.low) / 2 for column in columns])
        self._half_range = np.array([(column.high - column.low) / 2 for column in columns])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - self._middle) / self._half_range, -1, 1).astype(np.float32)
