"""The answers of a Gymnasium or PettingZoo environment, or of a user's bare `World`."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from opencda_marl.contracts.kind import Purpose, Requirement, WorldKind
from opencda_marl.contracts.spec import ACTION_MASK, WorldSpec
from opencda_marl.contracts.world import World
from opencda_marl.errors import InputError
from opencda_marl.worlds.external.config import (
    OBSERVATION,
    POLICY_KEYS,
    ExternalConfig,
)
from opencda_marl.worlds.external.guard import opening

if TYPE_CHECKING:
    from opencda_marl.worlds.external.encoding import Encoding


class External(WorldKind):
    env: ExternalConfig

    Config = ExternalConfig
    policy_keys = inherited_keys = POLICY_KEYS
    shaping_keys = ("clip_observations", "processes")
    incidental_keys = ("processes",)

    def build(self, purpose: Purpose) -> World:
        from opencda_marl.worlds.external.loading import open_world

        return open_world(self.env)

    @cached_property
    def spec(self) -> WorldSpec:
        return self._description[0]

    def requirement_of(self, trained_env: Mapping[str, Any]) -> Requirement | None:
        now, then = self.env.model_dump(mode="json"), trained_env
        changed = (key for key in POLICY_KEYS if now[key] != then.get(key, now[key]))
        return next((Requirement(key, then[key], "the trained policy") for key in changed), None)

    @property
    def most_worlds(self) -> int:
        as_in_training = self.has_one_copy or self.needs_every_core
        return self.env.num_worlds if as_in_training else super().most_worlds

    @property
    def has_one_copy(self) -> bool:
        return self.env.num_worlds == 1 and self._encoding is not None

    @property
    def needs_every_core(self) -> bool:
        from opencda_marl.worlds.external.loading import uses_processes

        return uses_processes(self.env)

    def team_of(self, agent: Hashable) -> str:
        if self._encoding is None:
            return super().team_of(agent)
        if agent is None:
            raise ValueError("each team has its own policy here; give a dict by agent")
        return self._encoding.teams.names[self._encoding.teams.place_of(agent)]

    def is_record(self, seen: Mapping[Any, Any]) -> bool:
        if self._encoding is None:
            return super().is_record(seen)
        members = [
            set(space) for space in self._encoding.found.observations if isinstance(space, Mapping)
        ]
        return not self._encoding.found.agents.keys() & seen.keys() and any(
            keys & seen.keys() for keys in members
        )

    def by_agent(self, observation: Any) -> Mapping[Hashable, Any] | None:
        if (
            self._encoding is None
            or not self._encoding.found.tuples
            or isinstance(observation, Mapping)
        ):
            return super().by_agent(observation)
        if len(observation) != len(agents := self._encoding.found.agents):
            raise InputError(f"give an observation for each of the {len(agents)} agents")
        return dict(zip(agents, observation, strict=True))

    def joined(self, actions: dict[Hashable, Any]) -> Any:
        found = self._encoding and self._encoding.found
        whole = found and found.tuples and actions.keys() == found.agents.keys()
        return tuple(actions[agent] for agent in found.agents) if found and whole else actions

    def from_env(self, agent: Hashable, observation: Any) -> Any:
        if (encoding := self._encoding) is None:
            return super().from_env(agent, observation)
        record = {OBSERVATION: encoding.row(agent, observation)}
        return self._with_mask(self._of_team(record, agent), agent, observation)

    def with_info(self, seen: Any, agent: Hashable, infos: Any) -> Any:
        if self._encoding is None:
            return seen
        return self._with_mask(seen, agent, self._info_of(agent, infos))

    def permitted(
        self, actions: dict[Hashable, Any], observations: Mapping[Hashable, Any], infos: Any
    ) -> dict[Hashable, Any]:
        from opencda_marl.worlds.external.spaces import mask_in

        if (encoding := self._encoding) is None:
            return actions
        masks = {a: mask_in(observations[a], self._info_of(a, infos)) for a in actions}
        try:
            return {a: encoding.permitted(a, action, masks[a]) for a, action in actions.items()}
        except ValueError as error:
            raise InputError(f"cannot act on this observation: {error}") from error

    def _info_of(self, agent: Hashable, infos: Any) -> Any:
        from opencda_marl.worlds.external.wrappers.tuple_agents import infos_by_agent

        assert self._encoding is not None
        if infos and self._encoding.found.tuples:
            infos = infos_by_agent(infos, list(map(str, self._encoding.found.agents)))
        return infos.get(agent) if infos else None

    def to_env(self, actions: np.ndarray) -> list[Any]:
        from opencda_marl.worlds.external.spaces import as_actions

        if self._encoding is None:
            return super().to_env(actions)
        return as_actions(self._encoding.action_space, actions)

    def team_to_env(self, team: str, actions: np.ndarray) -> list[Any]:
        from opencda_marl.worlds.external.spaces import as_actions

        if self._encoding is None:
            return super().team_to_env(team, actions)
        teams = self._encoding.teams
        return as_actions(teams.action_spaces[teams.names.index(team)], actions)

    def _with_mask(self, record: dict[str, Any], agent: Hashable, holder: Any) -> dict[str, Any]:
        from opencda_marl.worlds.external.spaces import mask_in

        assert self._encoding is not None
        if ACTION_MASK not in self.spec.features or (mask := mask_in(holder, None)) is None:
            return record
        return record | self._of_team({ACTION_MASK: self._encoding.mask(agent, mask)}, agent)

    def _of_team(self, record: dict[str, Any], agent: Hashable) -> dict[str, Any]:
        columns = self.spec.teams[self.team_of(agent)].columns if self.spec.teams else {}
        return {name: row[columns.get(name, slice(None))] for name, row in record.items()}

    @property
    def _encoding(self) -> "Encoding | None":
        """None for a bare `World`."""
        return self._description[1]

    @cached_property
    def _description(self) -> tuple[WorldSpec, "Encoding | None"]:
        from opencda_marl.worlds.external.encoding import Encoding
        from opencda_marl.worlds.external.loading import inspect

        env = self.env
        with opening(env.name):
            found = inspect(env)
            if isinstance(found, WorldSpec):
                return found, None
            encoding = Encoding(found, env)
        return encoding.spec, encoding
