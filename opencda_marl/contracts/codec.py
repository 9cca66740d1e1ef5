"""Translating between a world's batched arrays and what its environment gives and takes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.teams import team_by_name
from opencda_marl.contracts.views import RecordsView

Record = Mapping[str, Any]  # one agent, as a dict that a caller passes


@dataclass(frozen=True)
class ModelInput:
    """What an exported policy takes. By default, that is its features in their own units."""

    scaled: bool = False  # the world's environment gives them already scaled
    environment: Mapping[str, Any] = field(default_factory=dict)  # how to build that environment
    # If all features can be computed from one that the environment gives, these are its name and
    # a function `derive(torch, rows)` that returns the others by name.
    feature: str | None = None
    derive: Callable[[Any, Any], Mapping[str, Any]] | None = None


class Codec:
    """For `predict`, for a user's own training loop and for export. Training does not use it.

    By default an observation is a dict by feature, or the bare values of the only feature.
    """

    def __init__(self, env: Any, spec: WorldSpec) -> None:
        self.env, self.spec = env, spec

    def by_agent(self, observation: Any) -> Mapping[Hashable, Any] | None:
        """The observation of each agent, or None if this is the observation of a single one."""
        if isinstance(observation, Mapping) and self.spec.features.keys().isdisjoint(observation):
            return observation
        return None

    def team_of(self, agent: Hashable) -> str:
        """The name of an agent's team. It is called only in a world with teams."""
        return team_by_name(agent)

    def from_env(self, agent: Hashable, observation: Any, infos: Any) -> Any:
        """One agent's observation as a record, or as a row that is ready for the policy."""
        if isinstance(observation, Mapping):
            return observation
        first, *others = self.spec.default_features
        if others:
            raise ValueError(f"give an observation as a dict with {first}, {', '.join(others)}")
        return {first: observation}

    def as_record(self, observation: Any) -> Record | None:
        """None if the observation is a row that is ready for the policy."""
        return observation if isinstance(observation, Mapping) else None

    def view_of(self, records: Sequence[Record]) -> RecordsView:
        return RecordsView(records)

    def to_env(self, actions: np.ndarray, team: str | None = None) -> list[Any]:
        """Turns each row, which is in the world's units, into an action of the environment."""
        action = (self.spec.teams[team].spec if team else self.spec).action
        return [action.to_public(row) for row in action.to_learner(actions)]

    def joined(
        self, actions: dict[Hashable, Any], observations: Mapping[Hashable, Any], infos: Any
    ) -> Any:
        """The actions of all agents, as the environment's `step` takes them."""
        return actions

    def model_input(
        self, features: Sequence[str], context_features: Sequence[str], max_neighbours: int
    ) -> ModelInput:
        return ModelInput()
