"""What the configured algorithm sees, of a batched view or of one agent's dict."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from opencda_marl.config import ConfigSource, resolve
from opencda_marl.contracts.observation.sourced import must_measure_again
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import View
from opencda_marl.worlds import world_spec

REMEMBERED_SCENES = 4
_NEEDS_SCENE = (
    "cars that talk need their `vehicle_data` dicts, or observations that come straight from "
    "IntersectionEnv(); a plain array does not say who hears whom"
)


class ObservationExtractor:
    """Picks the configured features by name and maps each one's declared range to [-1, 1]."""

    def __init__(self, config: ConfigSource, spec: WorldSpec | None = None) -> None:
        config = resolve(config)
        spec = spec or world_spec(config.env)
        self.config = config.with_default_features(spec)
        self._observer = self.config.MARL.settings.observer(spec)
        self.layout = self._observer.layout
        self._codec = self.config.kind.codec
        self._recent: dict[Hashable, np.ndarray] = {}

    @property
    def state_dim(self) -> int:
        return self.layout.ego_size

    def observe(self, view: View) -> np.ndarray:
        """[N, layout.size]: a row for each agent of a view."""
        return self._observer.observe(view)

    def skip_critic_state(self) -> None:
        """Stop measuring the critic's state. A user's algorithm keeps it, as it may act on it."""
        if self.config.MARL.section != "custom":
            self._observer.skip_critic_state()

    def extract(self, vehicle_data: Mapping[str, Any]) -> np.ndarray:
        """[state_dim]: the ego features of one agent, taken by itself."""
        record = self._codec.as_record(vehicle_data) or vehicle_data
        return self._observer.ego(self._codec.view_of([record]))[0]

    def observe_agent(self, multi_agent_obs: Mapping[Any, Any], agent_id: Any) -> np.ndarray:
        """[layout.size]: one agent's observation, from `vehicle_data` dicts or a ready vector."""
        if agent_id not in multi_agent_obs:
            raise KeyError(f"agent {agent_id!r} is not among {list(multi_agent_obs)}")
        return self.observe_agents(multi_agent_obs, [agent_id])[0]

    def observe_agents(
        self, multi_agent_obs: Mapping[Any, Any], agents: Iterable[Any]
    ) -> np.ndarray:
        """[agents, layout.size]. Each scene is measured once for all of them."""
        rows, places = self.observe_with_others(multi_agent_obs, agents)
        return self.layout.take(rows, places)

    def observe_with_others(
        self, multi_agent_obs: Mapping[Any, Any], agents: Iterable[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these agents' whole scenes, which talking needs, and each agent's place."""
        given = {key: self._codec.as_record(seen) for key, seen in multi_agent_obs.items()}
        described = {key: record for key, record in given.items() if record is not None}
        scenes: dict[int, dict[Any, int]] = {}
        rows, places = list[np.ndarray](), []
        for agent in agents:
            records: Mapping[Any, Any] = described
            if agent not in described:
                seen = multi_agent_obs[agent]
                if not must_measure_again(seen, self._observer.inputs):
                    if self.layout.has_links:
                        raise ValueError(_NEEDS_SCENE)
                    places.append(len(rows))
                    rows.append(self.layout.row(seen)[0])
                    continue
                records, agent = seen.records, seen.agent
            if id(records) not in scenes:
                scenes[id(records)] = {key: row for row, key in enumerate(records, len(rows))}
                rows.extend(self._measure(records))
            places.append(scenes[id(records)][agent])
        return np.array(rows, np.float32).reshape(-1, self.layout.size), np.array(places, np.int64)

    def _measure(self, records: Mapping[Any, Mapping[str, Any]]) -> np.ndarray:
        view = self._codec.view_of(list(records.values()))
        # A caller's own loop passes the same scene once for each agent.
        if view.fingerprint not in self._recent:
            if len(self._recent) == REMEMBERED_SCENES:
                del self._recent[next(iter(self._recent))]
            self._recent[view.fingerprint] = self.observe(view)
        return self._recent[view.fingerprint]
