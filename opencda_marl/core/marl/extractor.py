"""What the configured algorithm sees, of a batched view or of one agent's dict."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from opencda_marl.config import ConfigSource, load_config
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.views import SourcedRow
from opencda_marl.contracts.world import View
from opencda_marl.envs import as_record, view_of_records, world_spec

REMEMBERED_SCENES = 4


class ObservationExtractor:
    """Picks the configured features by name and maps each one's declared range to [-1, 1]."""

    def __init__(self, config: ConfigSource, spec: WorldSpec | None = None) -> None:
        config = load_config(config)
        spec = spec or world_spec(config.env)
        self.config = config.with_default_features(spec)
        self._observer = self.config.MARL.settings.observer(spec)
        self.layout = self._observer.layout
        self._recent: dict[Hashable, np.ndarray] = {}

    @property
    def state_dim(self) -> int:
        return self.layout.ego_size

    def observe(self, view: View) -> np.ndarray:
        """[N, layout.size]: a row for each agent of a view."""
        return self._observer.observe(view)

    def skip_critic_state(self) -> None:
        self._observer.skip_critic_state()

    def extract(self, vehicle_data: Mapping[str, Any]) -> np.ndarray:
        """[state_dim]: the ego features of one agent, taken by itself."""
        record = as_record(self.config.env, vehicle_data) or vehicle_data
        return self._observer.ego(view_of_records(self.config.env, [record]))[0]

    def observe_agent(self, multi_agent_obs: Mapping[Any, Any], agent_id: Any) -> np.ndarray:
        """[layout.size]: one agent's observation, from `vehicle_data` dicts or a ready vector."""
        if agent_id not in multi_agent_obs:
            raise KeyError(f"agent {agent_id!r} is not among {list(multi_agent_obs)}")
        seen, cues = multi_agent_obs[agent_id], getattr(self.config.env, "cues", None)
        if isinstance(seen, SourcedRow) and seen.cues not in (None, cues):
            return self.observe_agent(seen.records, seen.agent)
        given = {key: as_record(self.config.env, seen) for key, seen in multi_agent_obs.items()}
        if given[agent_id] is None:
            return self.layout.row(multi_agent_obs[agent_id])[0]
        records = {key: record for key, record in given.items() if record is not None}
        view = view_of_records(self.config.env, list(records.values()))
        # A caller passes the same scene once for each agent, so it is measured only once.
        if view.fingerprint not in self._recent:
            if len(self._recent) == REMEMBERED_SCENES:
                del self._recent[next(iter(self._recent))]
            self._recent[view.fingerprint] = self.observe(view)
        return self._recent[view.fingerprint][list(records).index(agent_id)].copy()
