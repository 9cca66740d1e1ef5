"""A PettingZoo environment's observations, state and masks as rows of one width."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import (
    ACTION_MASK,
    ActionKind,
    ActionSpec,
    Column,
    Feature,
    Team,
    WorldSpec,
)
from opencda_marl.contracts.teams import TEAM, return_of
from opencda_marl.contracts.world import MEAN_RETURN
from opencda_marl.errors import ConfigError, RunError
from opencda_marl.worlds.external import spaces
from opencda_marl.worlds.external.config import OBSERVATION, STATE, ExternalConfig
from opencda_marl.worlds.external.env_spaces import Spaces
from opencda_marl.worlds.external.teams import Teams
from opencda_marl.worlds.external.wrappers.conventions import UnreadableError


class NothingAllowedError(UnreadableError):
    """A mask forbids every action. That is harmless once the agent has finished."""


class Encoding:
    """If agents' observation spaces differ, each space gets its own columns and a one-hot flag.

    The critic's state is the environment's `state()`. If there is none, or if it only joins the
    agents' observations, each agent's state is the observations of the other agents. If there are
    too many agents, or they are not known in advance, it is the mean of the live ones'.
    """

    def __init__(self, found: Spaces, config: ExternalConfig) -> None:
        self.found, self._name = found, (name := config.name)
        self.teams = Teams(dict(zip(found.agents, found.actions, strict=True)), config)
        self.action_space, self._state_space = self.teams.action_spaces[0], found.state
        self._spaces, self._block_of = found.observations, dict(found.agents)
        self._clipped = config.clip_observations
        blocks = [self._columns(space, name) for space in self._spaces]
        self._starts = np.cumsum([0, *map(len, blocks)]).tolist()
        flags = [Column("", 0, 1)] * len(blocks) if len(blocks) > 1 else []
        columns = (*(column for block in blocks for column in block), *flags)
        self._width = len(columns)
        joined = found.agents if found.joinable(name) else ()
        self._place_in_state = {agent: place for place, agent in enumerate(joined)}
        features = {OBSERVATION: Feature("What the environment shows the agent", columns)}
        alone = found.all_agents_known and len(found.agents) == 1
        if not alone or self._state_space is not None:
            features[STATE] = Feature("The whole environment", self._state_columns(columns))
        masked = found.masked if config.action_masks is None else config.action_masks
        self._obeys_unread_masks = config.action_masks is None and not masked
        self._actions = [spaces.action_spec(space, name) for space in self.teams.action_spaces]
        own = [_spec(features, action, masked) for action in self._actions]
        self.spec = own[0] if len(own) == 1 else self._spec_of_teams(own)
        if found.tuples:  # papers on such environments report the sum of the agents' returns
            of_teams = [return_of(team, per="episodes") for team in self.spec.teams]
            self.spec = replace(
                self.spec, metrics=(replace(MEAN_RETURN, per="episodes"), *of_teams)
            )

    def _spec_of_teams(self, own: Sequence[WorldSpec]) -> WorldSpec:
        """The world's features are wide enough for every team, and each team keeps its part."""
        teams, features = {}, dict(own[0].features)
        for (team, agents), spec in zip(self.teams.members.items(), own, strict=True):
            blocks = sorted({self._block_of[agent] for agent in agents})
            kept = [at for block in blocks for at in range(*self._starts[block : block + 2])]
            kept += [self._starts[-1] + block for block in blocks if len(blocks) > 1]
            whole = features[OBSERVATION]
            seen = replace(whole, columns=tuple(whole.columns[at] for at in kept))
            columns = {OBSERVATION: kept}
            if spec.mask_feature:
                mask = spec.features[ACTION_MASK]
                columns[ACTION_MASK] = list(range(mask.width))
                features[ACTION_MASK] = max(
                    features.get(ACTION_MASK, mask), mask, key=lambda f: f.width
                )
            teams[team] = Team(
                replace(spec, features={**spec.features, OBSERVATION: seen}), columns
            )
        features[TEAM] = Feature(
            "The agent's team", (Column("", 0, len(own) - 1, categorical=True),)
        )
        return WorldSpec(
            features=features,
            default_features=(OBSERVATION,),
            action=_enclosing(self._actions),
            state_feature=own[0].state_feature,
            metrics=tuple(map(return_of, teams)),
            teams=teams,
        )

    def observation(self, env: Any, agent: Hashable, observation: Any) -> np.ndarray:
        if agent not in self._block_of:
            if (space := spaces.numeric(env.observation_space(agent))[0]) not in self._spaces:
                raise RunError(
                    f"{self._name}: agent {agent} has an observation space of a new kind"
                )
            self._block_of[agent] = self._spaces.index(space)
        try:
            return self.row(agent, observation)
        except ValueError as error:
            raise RunError(f"{self._name} gave {error}") from error

    def mask(self, agent: Hashable, given: Any) -> np.ndarray:
        """1 for each choice that the agent may take. Each entry may have its own mask."""
        allowed = np.ones(self.spec.features[ACTION_MASK].width)
        own = self.allowed(agent, given)
        if own is not None:
            allowed[: len(own)] = own
        return allowed

    def allowed(self, agent: Hashable, given: Any) -> np.ndarray | None:
        """A mask as the environment gave it, checked and flat. None if there is none to obey."""
        action = self._actions[self.teams.place_of(agent)]
        if given is None or action.kind is not ActionKind.DISCRETE:
            return None
        parts = given if isinstance(given, tuple | list) else [given]
        flat = np.concatenate([np.ravel(part) for part in parts])
        if len(flat) != sum(action.choices):
            raise UnreadableError(
                f"'{agent}' an action mask of {len(flat)} entries for {sum(action.choices)} choices"
            )
        if not all(part.any() for part in action.by_entry(flat)):
            raise NothingAllowedError(f"'{agent}' an action mask that allows nothing")
        return flat != 0

    def permitted(self, agent: Hashable, action: Any, given: Any) -> Any:
        """For a policy that was not shown the mask: a forbidden choice becomes the next allowed."""
        if not self._obeys_unread_masks or (allowed := self.allowed(agent, given)) is None:
            return action
        team = self.teams.place_of(agent)
        spec = self._actions[team]
        choices = (np.ravel(action) - spec.low).astype(int)
        for entry, own in enumerate(spec.by_entry(allowed)):
            choices[entry] = (choices[entry] + np.roll(own, -choices[entry]).argmax()) % len(own)
        return spaces.as_actions(self.teams.action_spaces[team], (choices + spec.low)[None])[0]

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
        """The state for each agent in `rows`. It is empty if the spec has no state."""
        if self.spec.state_feature is None or not rows:
            return {}
        if self._state_space is not None:
            return dict.fromkeys(rows, spaces.flatten(self._state_space, env.state()))
        if not self._place_in_state:
            mean: np.ndarray = np.mean(list(rows.values()), axis=0)
            return dict.fromkeys(rows, mean)
        everyone = np.zeros((len(self._place_in_state), self._width))
        everyone[[self._place_in_state[agent] for agent in rows]] = list(rows.values())
        return {
            agent: np.delete(everyone, self._place_in_state[agent], axis=0).ravel()
            for agent in rows
        }

    def _state_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        if self._state_space is not None:
            return tuple(self._columns(self._state_space, f"the state of {self._name}"))
        if self._place_in_state:
            return columns * (len(self._place_in_state) - 1)
        return tuple(replace(column, categorical=False) for column in columns)

    def _columns(self, space: Any, owner: str) -> list[Column]:
        if not (columns := spaces.columns_of(space, owner)):
            raise ConfigError(f"{owner} has observations that hold no numbers")
        return [replace(column, clipped=self._clipped) for column in columns]


def _spec(features: Mapping[str, Feature], action: ActionSpec, masked: bool) -> WorldSpec:
    if masked := masked and action.kind is ActionKind.DISCRETE:
        mask = Feature("The choices that are allowed", (Column("", 0, 1),) * sum(action.choices))
        features = {**features, ACTION_MASK: mask}
    return WorldSpec(
        features=features,
        default_features=(OBSERVATION,),
        action=action,
        state_feature=STATE if STATE in features else None,
        mask_feature=ACTION_MASK if masked else None,
    )


def _enclosing(actions: Sequence[ActionSpec]) -> ActionSpec:
    """An action spec that holds the action of any team, once that is padded with zeros."""
    if len(set(actions)) == 1:
        return actions[0]
    size = max(action.size for action in actions)
    low, high = min(0, *(min(a.low) for a in actions)), max(0, *(max(a.high) for a in actions))
    return ActionSpec(ActionKind.CONTINUOUS, (low,) * size, (high,) * size)
