"""A PettingZoo environment's observations and state as rows of one width."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from opencda_marl.core.spec import Column, Feature, WorldSpec
from opencda_marl.envs.adapters import spaces
from opencda_marl.errors import ConfigError, RunError

OBSERVATION, STATE = "observation", "state"
MAX_JOINED_STATE_SIZE = 1000


class Encoding:
    """Where agents' observation spaces differ, each fills a block of its own and sets a flag.

    The state is the environment's own. Failing that it is all agents' observations side by side or,
    where they are too many or not known in advance, the mean of the live agents' observations.
    """

    def __init__(self, env: Any, name: str) -> None:
        self._name = name
        known = list(getattr(env, "possible_agents", ()))
        if not known:
            env.reset(seed=0)
        if not (agents := known or list(env.agents)):
            raise ConfigError(f"{name} has no agents")
        self.action_space = spaces.shared_action_space([env.action_space(a) for a in agents], name)
        self._spaces: list[Any] = []
        for agent in agents:
            if env.observation_space(agent) not in self._spaces:
                self._spaces.append(env.observation_space(agent))
        blocks = [spaces.columns_of(space, name) for space in self._spaces]
        self._starts = np.cumsum([0, *map(len, blocks)]).tolist()
        flags = [Column("", 0, 1)] * len(blocks) if len(blocks) > 1 else []
        columns = (*(column for block in blocks for column in block), *flags)
        self._width = len(columns)
        self._block_of: dict[Hashable, int] = {}

        self._state_space = getattr(env, "state_space", None)
        joinable = 0 < len(known) * self._width <= MAX_JOINED_STATE_SIZE
        self._seats = {agent: seat for seat, agent in enumerate(known)} if joinable else {}
        features = {OBSERVATION: Feature("What the environment shows the agent", columns)}
        if len(known) != 1:
            features[STATE] = Feature("The whole environment", self._state_columns(columns))
        self.spec = WorldSpec(
            features=features,
            default_features=(OBSERVATION,),
            action=spaces.action_spec(self.action_space, name),
            state_feature=STATE if STATE in features else None,
        )

    def observation(self, env: Any, agent: Hashable, observation: Any) -> np.ndarray:
        if agent not in self._block_of:
            if env.observation_space(agent) not in self._spaces:
                raise RunError(
                    f"{self._name}: agent {agent} has an observation space of a new kind"
                )
            self._block_of[agent] = self._spaces.index(env.observation_space(agent))
        block = self._block_of[agent]
        start, stop = self._starts[block : block + 2]
        values = spaces.flatten(self._spaces[block], observation)
        if len(values) != stop - start:
            raise RunError(
                f"{self._name} gave an observation of {len(values)} numbers, "
                f"but its space has {stop - start}"
            )
        row = np.zeros(self._width)
        row[start:stop] = values
        if len(self._spaces) > 1:
            row[self._starts[-1] + block] = 1
        return row

    def state(self, env: Any, rows: Mapping[Hashable, np.ndarray]) -> np.ndarray | None:
        if self.spec.state_feature is None:
            return None
        if self._state_space is not None:
            return spaces.flatten(self._state_space, env.state())
        if not self._seats:
            return np.mean(list(rows.values()), axis=0) if rows else np.zeros(self._width)
        joined = np.zeros((len(self._seats), self._width))
        for agent, row in rows.items():
            joined[self._seats[agent]] = row
        return joined.reshape(-1)

    def _state_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        if self._state_space is not None:
            return tuple(spaces.columns_of(self._state_space, f"the state of {self._name}"))
        return columns * len(self._seats) or tuple(Column("", c.low, c.high) for c in columns)
