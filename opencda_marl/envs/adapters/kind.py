"""The answers of a Gymnasium or PettingZoo environment, or of a user's bare `World`."""

from collections.abc import Hashable, Mapping
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from opencda_marl.contracts.kind import Purpose, WorldKind
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import World
from opencda_marl.envs.adapters.config import ExternalConfig, SuppliedConfig
from opencda_marl.envs.adapters.guard import opening

if TYPE_CHECKING:
    from opencda_marl.envs.adapters.encoding import Encoding


class External(WorldKind):
    env: ExternalConfig

    Config = ExternalConfig

    def build(self, purpose: Purpose) -> World:
        from opencda_marl.envs.adapters.loading import open_world

        return open_world(self.env)

    @cached_property
    def spec(self) -> WorldSpec:
        return self._description[0]

    def is_record(self, seen: Mapping[Any, Any]) -> bool:
        return self._description[1] is None and super().is_record(seen)

    def from_env(self, agent: Hashable, observation: Any) -> Any:
        if (encoding := self._description[1]) is not None:
            observation = encoding.row(agent, observation)
        return super().from_env(agent, observation)

    def to_env(self, actions: np.ndarray) -> list[Any]:
        from opencda_marl.envs.adapters.spaces import as_actions

        if (encoding := self._description[1]) is None:
            return super().to_env(actions)
        return as_actions(encoding.action_space, actions)

    @cached_property
    def _description(self) -> tuple[WorldSpec, "Encoding | None"]:
        from opencda_marl.envs.adapters.encoding import Encoding
        from opencda_marl.envs.adapters.env_spaces import Spaces
        from opencda_marl.envs.adapters.external_world import ExternalWorld

        if isinstance(self.env, SuppliedConfig) and self.env.spaces:
            with opening(self.env.name):
                encoding = Encoding(Spaces.from_json(self.env.spaces), self.env.name)
            return encoding.spec, encoding
        one = External(self.env.model_copy(update={"num_worlds": 1}))
        with closing(one.build(Purpose())) as world:
            inner = world.unwrapped
            return world.spec, inner.encoding if isinstance(inner, ExternalWorld) else None
