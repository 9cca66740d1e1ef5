"""A PettingZoo environment's observations and state as rows of one width."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import Column, Feature, WorldSpec
from opencda_marl.envs.adapters import spaces
from opencda_marl.envs.adapters.env_spaces import Spaces
from opencda_marl.errors import RunError

OBSERVATION, STATE = "observation", "state"


class Encoding:
    """Where agents' observation spaces differ, each fills a block of its own and sets a flag.

    An agent's state is the environment's own. If it has none, or one that only joins the agents'
    observations, it is the other agents' observations: unlike a fixed order, that means the same
    to every agent of a shared critic. Where they are too many, or not known in advance, it is the
    mean of the live agents' observations.
    """

    def __init__(self, env: Any, name: str) -> None:
        """`env` is a PettingZoo parallel environment, or its `Spaces`."""
        self._name = name
        found = env if isinstance(env, Spaces) else Spaces.of(env, name)
        self.action_space, self._state_space = found.action, found.state
        self._spaces, self._block_of = found.observations, dict(found.agents)
        blocks = [spaces.columns_of(space, name) for space in self._spaces]
        self._starts = np.cumsum([0, *map(len, blocks)]).tolist()
        flags = [Column("", 0, 1)] * len(blocks) if len(blocks) > 1 else []
        columns = (*(column for block in blocks for column in block), *flags)
        self._width = len(columns)
        seated = found.agents if found.joinable(name) else ()
        self._seats = {agent: seat for seat, agent in enumerate(seated)}
        features = {OBSERVATION: Feature("What the environment shows the agent", columns)}
        alone = found.all_agents_known and len(found.agents) == 1
        if not alone or self._state_space is not None:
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
        try:
            return self.row(agent, observation)
        except ValueError as error:
            raise RunError(f"{self._name} gave {error}") from error

    def row(self, agent: Hashable, observation: Any) -> np.ndarray:
        if len(self._spaces) > 1 and agent not in self._block_of:
            known = ", ".join(map(str, self._block_of))
            raise ValueError(f"agents see different things here; give a dict by agent, of {known}")
        block = self._block_of.get(agent, 0)
        start, stop = self._starts[block : block + 2]
        values = spaces.flatten(self._spaces[block], observation)
        if len(values) != stop - start:
            raise ValueError(
                f"an observation of {len(values)} numbers, but its space has {stop - start}"
            )
        row = np.zeros(self._width)
        row[start:stop] = values
        if len(self._spaces) > 1:
            row[self._starts[-1] + block] = 1
        return row

    def states(self, env: Any, rows: Mapping[Hashable, np.ndarray]) -> dict[Hashable, np.ndarray]:
        """For each agent of which there is an observation row; empty if the spec has no state."""
        if self.spec.state_feature is None or not rows:
            return {}
        if self._state_space is not None:
            return dict.fromkeys(rows, spaces.flatten(self._state_space, env.state()))
        if not self._seats:
            mean: np.ndarray = np.mean(list(rows.values()), axis=0)
            return dict.fromkeys(rows, mean)
        seated = np.zeros((len(self._seats), self._width))
        seated[[self._seats[agent] for agent in rows]] = list(rows.values())
        return {agent: np.delete(seated, self._seats[agent], axis=0).ravel() for agent in rows}

    def _state_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        if self._state_space is not None:
            return tuple(spaces.columns_of(self._state_space, f"the state of {self._name}"))
        if self._seats:
            return columns * (len(self._seats) - 1)
        return tuple(Column("", column.low, column.high) for column in columns)
