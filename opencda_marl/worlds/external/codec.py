"""Lets a trained policy act on what a Gymnasium or PettingZoo environment itself gives."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.codec import Codec
from opencda_marl.contracts.spec import ACTION_MASK
from opencda_marl.errors import InputError
from opencda_marl.worlds.external.config import OBSERVATION, ExternalConfig
from opencda_marl.worlds.external.encoding import Encoding
from opencda_marl.worlds.external.env_spaces import Spaces
from opencda_marl.worlds.external.spaces import as_actions, mask_in
from opencda_marl.worlds.external.wrappers.tuple_agents import infos_by_agent


class EnvCodec(Codec):
    def __init__(self, env: ExternalConfig, spaces: Spaces) -> None:
        self._spaces, self._encoding = spaces, Encoding(spaces, env)
        super().__init__(env, self._encoding.spec)

    def by_agent(self, observation: Any) -> Mapping[Hashable, Any] | None:
        agents = self._spaces.agents
        if isinstance(observation, Mapping):
            dicts = (space for space in self._spaces.observations if isinstance(space, Mapping))
            fits_a_space = any(space.keys() & observation.keys() for space in dicts)
            return None if fits_a_space and not agents.keys() & observation.keys() else observation
        if not self._spaces.tuples:
            return None
        if len(observation) != len(agents):
            raise InputError(f"give an observation for each of the {len(agents)} agents")
        return dict(zip(agents, observation, strict=True))

    def team_of(self, agent: Hashable) -> str:
        if agent is None:
            raise ValueError("each team has its own policy here; give a dict by agent")
        return self._encoding.teams.names[self._encoding.teams.place_of(agent)]

    def from_env(self, agent: Hashable, observation: Any, infos: Any) -> Any:
        record = {OBSERVATION: self._encoding.row(agent, observation)}
        for holder in (observation, self._info_of(agent, infos)):
            if ACTION_MASK in self.spec.features and (mask := mask_in(holder, None)) is not None:
                record[ACTION_MASK] = self._encoding.mask(agent, mask)
        columns = self.spec.teams[self.team_of(agent)].columns if self.spec.teams else {}
        return {name: row[columns.get(name, slice(None))] for name, row in record.items()}

    def to_env(self, actions: np.ndarray, team: str | None = None) -> list[Any]:
        teams = self._encoding.teams
        space = (
            teams.action_spaces[teams.names.index(team)] if team else self._encoding.action_space
        )
        return as_actions(space, actions)

    def joined(
        self, actions: dict[Hashable, Any], observations: Mapping[Hashable, Any], infos: Any
    ) -> Any:
        """A policy that does not read masks may choose a forbidden action, which is replaced."""
        masks = {a: mask_in(observations[a], self._info_of(a, infos)) for a in actions}
        try:
            actions = {a: self._encoding.permitted(a, actions[a], masks[a]) for a in actions}
        except ValueError as error:
            raise InputError(f"cannot act on this observation: {error}") from error
        if self._spaces.tuples and actions.keys() == self._spaces.agents.keys():
            return tuple(actions[agent] for agent in self._spaces.agents)
        return actions

    def _info_of(self, agent: Hashable, infos: Any) -> Any:
        if infos and self._spaces.tuples:
            infos = infos_by_agent(infos, list(map(str, self._spaces.agents)))
        return infos.get(agent) if infos else None
