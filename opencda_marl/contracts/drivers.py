"""The baseline that fits every world."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opencda_marl.contracts.seeding import Stream, generator
from opencda_marl.contracts.spec import ActionKind, ActionSpec, WorldSpec
from opencda_marl.contracts.teams import ByTeam
from opencda_marl.contracts.world import Policy, View
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.support.plugins import describe_failure, load_plugin, short_name


@dataclass(frozen=True)
class RandomActions:
    action: ActionSpec
    rng: np.random.Generator
    mask_feature: str | None = None

    @classmethod
    def seeded(cls, action: ActionSpec, seed: int) -> "RandomActions":
        return cls(action, generator(seed, Stream.EXPLORATION))

    def act(self, view: View) -> np.ndarray:
        allowed = view.feature(self.mask_feature) > 0 if self.mask_feature else None
        return self.action.to_world(self.action.sample(len(view.agent_ids), self.rng, allowed))


def random_policy(spec: WorldSpec, seed: int) -> Policy:
    """It keeps to each team's actions, and to the masks."""
    rng = generator(seed, Stream.EXPLORATION)
    policies = [RandomActions(own.action, rng, own.mask_feature) for own in spec.of_each_policy]
    return ByTeam(spec, dict(zip(spec.teams, policies, strict=True))) if spec.teams else policies[0]


class UsersDriver:
    """A function from a view to actions, or a class with `act`, named as `file.py:name`."""

    def __init__(self, name: str, action: ActionSpec) -> None:
        self._name, self._action = f"the driver {short_name(name)}", action
        found = load_plugin(name)
        made = self._call(found) if isinstance(found, type) else found
        self._act = getattr(made, "act", made)
        if not callable(self._act):
            raise ConfigError(f"{self._name} is neither a function nor a class with `act`")

    def act(self, view: View) -> np.ndarray:
        action, rows = self._action, len(view.agent_ids)
        if not rows:
            return np.zeros((0, action.size))
        actions = self._call(lambda: np.asarray(self._act(view), dtype=np.float64))
        if actions.shape == (rows,) and action.size == 1:
            actions = actions[:, None]
        if actions.shape != (rows, action.size):
            raise InputError(f"{self._name} gave shape {actions.shape}, not {(rows, action.size)}")
        if np.isnan(actions).any():
            raise InputError(f"{self._name} gave NaN")
        if action.kind is ActionKind.CONTINUOUS:
            return actions.clip(action.low, action.high)
        return self._call(lambda: action.checked(actions, rows))

    def _call(self, code: Callable[[], Any]) -> Any:
        try:
            return code()
        except Exception as error:
            raise InputError(f"{self._name} failed: {describe_failure(error)}") from error
