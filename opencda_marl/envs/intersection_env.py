"""The intersection as a PettingZoo parallel environment: a thin view of the batched world."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from opencda_marl.contracts.formats import grouped
from opencda_marl.contracts.observation.observer import Scaler
from opencda_marl.contracts.observation.sourced import SourcedRow
from opencda_marl.contracts.world import Episode, summarise
from opencda_marl.envs.intersection_setup import Setup
from opencda_marl.worlds.traffic.constants import IDS_PER_EPISODE
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.road_state import road_state
from opencda_marl.worlds.traffic.viewer import SECOND_LIFE_ID
from opencda_marl.worlds.traffic.world import IntersectionWorld

_BUILT_ANEW = "_world", "_view", "_setup"


class IntersectionEnv(ParallelEnv):
    """Actions are target speeds in km/h. `settings` are the keys of a config's `env` section.

    The agents are the automated cars. Time in which none is on the road is skipped, so `agents` is
    empty only when the episode is over.
    """

    metadata = {"name": "intersection_v1", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(
        self,
        features: Sequence[str] | None = None,
        max_neighbours: int = 5,
        *,
        context_features: Sequence[str] | None = None,
        links: bool = False,
        render_mode: None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            raise ValueError(
                f"render_mode must be None, and `watch` makes replays; got {render_mode!r}"
            )
        self._arguments = {"features": features, "max_neighbours": max_neighbours, **settings}
        self._arguments |= {"context_features": context_features, "links": links}
        self._setup = Setup(
            "IntersectionEnv",
            settings | {"num_worlds": 1},
            features,
            context_features,
            max_neighbours,
            links,
        )
        self._world = IntersectionWorld(config := self._setup.config)
        # With explicit `features`, observations are plain arrays that no policy measures again.
        self._adapts_to_policy = features is None and not links
        self._scale_state = Scaler(FEATURES["road_state"].columns)
        lives = (0, SECOND_LIFE_ID) if config.hazards.any else (0,)
        self.possible_agents = [
            _name(first + slot) for first in lives for slot in range(self._most_cars())
        ]
        self.agents: list[str] = []
        self.metrics: dict[str, Any] = {}  # of the episode, once it is over
        # Shared by all cars, so that seeding a space also covers those that have yet to appear.
        self.observation_spaces = dict.fromkeys(self.possible_agents, self._setup.observation_space)
        self.action_spaces = dict.fromkeys(self.possible_agents, self._setup.speed_space)
        self.state_space = spaces.Box(-1, 1, (self._scale_state.width,))
        self._data: dict[str, dict[str, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy builds a simulator of its own, and carries on from this one's state."""
        world = self._world.state_dict() if hasattr(self, "_view") else None
        kept = {name: value for name, value in vars(self).items() if name not in _BUILT_ANEW}
        return {
            "arguments": self._arguments,
            "world": world,
            "kept": kept,
            "seeds": self._setup.seeds,
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        IntersectionEnv.__init__(self, **state["arguments"])
        self.__dict__.update(state["kept"])
        self._setup.seeds = state["seeds"]
        if state["world"] is not None:
            self._view = self._world.load_state_dict(state["world"])
            if self.agents and not self._world.resumes_exactly:
                self._skip_to_next_agents(self._view)

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, dict]]:
        """`options={"test_episode": N}` plays that test episode. `seed` is then the test's."""
        self.metrics = {}
        self._skip_to_next_agents(self._setup.reset(self._world, seed, options))
        return self._observations(self._view, self._data), _infos(self._data)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise RuntimeError("there are no agents; call reset() to begin an episode")
        if wrong := sorted(map(str, actions.keys() ^ set(self.agents))):
            raise ValueError(f"give one action for each live agent; missing or unknown: {wrong}")
        acted = self.agents
        step = self._world.step(
            self._world.spec.action.public_to_world([actions[a] for a in acted])
        )
        assert isinstance(step.final_view, TrafficView)
        data = self._setup.describe(step.final_view, _name)
        observations = self._observations(step.final_view, data)
        self._skip_to_next_agents(step.view, step.episodes)
        if step.episodes:
            self._data |= {a: data[a] for a, cut in zip(acted, step.truncated, strict=True) if cut}
        rewards, terminated, truncated = (
            dict.fromkeys(self.agents, newcomers) | dict(zip(acted, values.tolist(), strict=True))
            for values, newcomers in (
                (step.reward, 0.0),
                (step.terminated, False),
                (step.truncated, False),
            )
        )
        observations |= self._observations(self._view, self._data)
        infos, names = _infos(data | self._data), self._world.spec.reward_terms
        for agent, terms in zip(acted, np.asarray(step.terms).tolist(), strict=True):
            infos[agent]["terms"] = dict(zip(names, terms, strict=True))
        return observations, rewards, terminated, truncated, infos

    def close(self) -> None:
        self._world.close()

    def vehicle_data(self) -> dict[str, dict[str, Any]]:
        """The cars on the road, as `MARLManager` takes them."""
        return dict(self._data)

    def state(self) -> np.ndarray:
        return self._scale_state(road_state(self._world.scene)[0].reshape(-1))

    def _skip_to_next_agents(self, view: Any, episodes: Sequence[Episode] = ()) -> None:
        while not len(view.agent_ids) and not episodes:
            step = self._world.step(np.zeros((0, 1)))
            view, episodes = step.view, step.episodes
        if episodes:
            self.metrics = grouped(summarise(self._world.spec, episodes))
        self._view, self._data = view, self._setup.describe(view, _name)
        self.agents = list(self._data)

    def _observations(self, view: TrafficView, data: Mapping[str, Any]) -> dict[str, np.ndarray]:
        rows = dict(
            zip(map(_name, view.agent_ids), self._setup.observer.observe(view), strict=True)
        )
        if not self._adapts_to_policy:
            return rows
        inputs = self._setup.observer.inputs
        return {agent: SourcedRow.of(row, inputs, data, agent) for agent, row in rows.items()}

    def _most_cars(self) -> int:
        """Ten standard deviations above the mean demand."""
        if self._world.demand.recorded is not None:
            return len(self._world.demand.recorded.cars)
        mean = self._world.demand.mean_cars
        return math.ceil(mean + 10 * math.sqrt(mean)) + 10


def _name(agent_id: int) -> str:
    return f"car_{agent_id % IDS_PER_EPISODE}"


def _infos(data: Mapping[str, Any]) -> dict[str, dict]:
    return {agent: {"vehicle_data": record} for agent, record in data.items()}
