"""The drivers that fit every world: random actions, and a user's own rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opencda_marl.contracts.observation.isolation import groups_of
from opencda_marl.contracts.spec import ActionKind, ActionSpec, WorldSpec
from opencda_marl.contracts.teams import ByTeam, team_specs
from opencda_marl.contracts.world import View
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.support.plugins import describe_failure, load_plugin, short_name
from opencda_marl.support.seeding import Stream, generator

_Act = Callable[[View], Any]


@dataclass(frozen=True)
class RandomActions:
    action: ActionSpec
    rng: np.random.Generator
    mask_feature: str | None = None

    def act(self, view: View) -> np.ndarray:
        allowed = view.feature(self.mask_feature) > 0 if self.mask_feature else None
        return self.action.to_world(self.action.sample(len(view.agent_ids), self.rng, allowed))


def random_policy(spec: WorldSpec, seed: int) -> ByTeam:
    """Random actions from each team's own action space, among those that a mask allows."""
    rng = generator(seed, Stream.EXPLORATION)
    teams = team_specs(spec).items()
    return ByTeam(spec, {t: RandomActions(own.action, rng, own.mask_feature) for t, own in teams})


class UsersDriver:
    """A function from a view to actions, or a class with `act`, named as `file.py:name`.

    Each group of agents gets its own instance of a class, so no knowledge leaks between groups.
    An instance whose group has gone is used again, since making one may be slow.
    """

    def __init__(self, name: str, action: ActionSpec) -> None:
        self._name, self._action = f"the driver {short_name(name)}", action
        self._found = load_plugin(name)
        self._busy: dict[int, _Act] = {}  # by the key of its group
        self._spare = [self._make()]

    def act(self, view: View) -> np.ndarray:
        action, rows = self._action, len(view.agent_ids)
        if not rows:
            return np.zeros((0, action.size))
        groups = groups_of(view)
        gone = self._busy.keys() - groups.keys.tolist()
        self._spare += map(self._busy.pop, sorted(gone))
        actions = groups.gather(self._act_in_group)
        if np.isnan(actions).any():
            raise InputError(f"{self._name} gave NaN")
        if action.kind is ActionKind.CONTINUOUS:
            return actions.clip(action.low, action.high)
        return self._call(lambda: action.checked(actions, rows))

    def _make(self) -> _Act:
        made = self._call(self._found) if isinstance(self._found, type) else self._found
        if not callable(act := getattr(made, "act", made)):
            raise ConfigError(f"{self._name} is neither a function nor a class with `act`")
        return act

    def _act_in_group(self, key: int, view: View) -> np.ndarray:
        if key not in self._busy:
            self._busy[key] = self._spare.pop() if self._spare else self._make()
        actions = self._call(lambda: np.array(self._busy[key](view), dtype=np.float64))
        shape = len(view.agent_ids), self._action.size
        if actions.shape == shape[:1] and self._action.size == 1:
            actions = actions[:, None]
        if actions.shape != shape:
            raise InputError(f"{self._name} gave shape {actions.shape}, not {shape}")
        return actions

    def _call(self, code: Callable[[], Any]) -> Any:
        try:
            return code()
        except Exception as error:
            raise InputError(f"{self._name} failed: {describe_failure(error)}") from error
