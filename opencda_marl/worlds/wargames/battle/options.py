"""Options: orders that a battalion carries out over several ticks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from opencda_marl.contracts.world import View
from opencda_marl.worlds.wargames.battle.config import BattleConfig, CommanderConfig
from opencda_marl.worlds.wargames.battle.constants import OPTION_NAMES
from opencda_marl.worlds.wargames.battle.engine import records as r
from opencda_marl.worlds.wargames.battle.engine.behaviours import FIXED_ACTIONS
from opencda_marl.worlds.wargames.battle.engine.dispatcher import thresholds_past
from opencda_marl.worlds.wargames.battle.observation.derived import battalion_features
from opencda_marl.worlds.wargames.common.engine.geometry import turn_towards
from opencda_marl.worlds.wargames.common.engine.records import STEERED
from opencda_marl.worlds.wargames.common.spec import PRIMITIVE_ACTION


@dataclass(frozen=True)
class Option:
    """Each function takes a battalion's observation. `termination` also takes the ticks so far."""

    name: str
    initiation_set: Callable[[np.ndarray], bool]
    policy: Callable[[np.ndarray], Any]
    termination: Callable[[np.ndarray, int], bool]
    max_steps: int = 30

    def __post_init__(self) -> None:
        for part in ("initiation_set", "policy", "termination"):
            if not callable(getattr(self, part)):
                raise TypeError(f"the {part} of the option '{self.name}' is not a function")
        if not isinstance(self.max_steps, Integral) or self.max_steps < 1:
            raise ValueError(
                f"max_steps of the option '{self.name}' must be a whole number of at least 1; "
                f"got {self.max_steps!r}"
            )

    @property
    def acts_in_kernel(self) -> bool:
        return isinstance(self.policy, BuiltInPolicy)

    @property
    def ends_in_kernel(self) -> bool:
        return isinstance(self.termination, BuiltInTermination)

    @property
    def calls_python(self) -> bool:
        return not (self.initiation_set is anywhere and self.acts_in_kernel and self.ends_in_kernel)

    def checked_action(self, observation: np.ndarray) -> np.ndarray:
        action = self.policy(observation)
        try:
            return PRIMITIVE_ACTION.checked_one(action)
        except ValueError as error:
            raise ValueError(f"the option '{self.name}': {error}") from error


def anywhere(_observation: np.ndarray) -> bool:
    return True


@dataclass(frozen=True)
class BuiltInPolicy:
    """A built-in option's policy. An environment does not call it, but runs it in the kernel."""

    behaviour: int
    n_own: int

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """The action for one observation, or for each of a batch."""
        rows = np.atleast_2d(observations)
        actions = np.tile(np.array(FIXED_ACTIONS[self.behaviour], np.float32), (len(rows), 1))
        if self.behaviour == r.CONCENTRATE:
            enemy = battalion_features(np, rows, self.n_own)["nearest_enemy"].astype(np.float64)
            turns = np.vectorize(turn_towards, otypes=[float])(enemy[:, 1], enemy[:, 2])
            actions[:, 1] = np.where(enemy[:, 3] > 0, turns, 0)
        return actions.reshape(*np.shape(observations)[:-1], 3)


@dataclass(frozen=True)
class BuiltInTermination:
    """A built-in option's termination. The kernel ends the option when a threshold is crossed."""

    endings: int

    def __call__(self, observation: np.ndarray, _steps: int) -> bool:
        """One observation cannot show a crossing, so this says whether the unit is beyond one."""
        strength, morale = map(float, observation[4:6])
        return bool(thresholds_past(strength, morale) & self.endings)


def default_options(temporal_ratio: int = 30, n_own: int = 2) -> list[Option]:
    """The six options. `n_own` is the side's size, which tells enemies from allies."""
    endings = {r.ADVANCE: r.WEAK, r.CONCENTRATE: r.WEAK, r.WITHDRAW: r.RALLIED}
    caps = dict.fromkeys((r.FLANK_LEFT, r.FLANK_RIGHT), max(1, temporal_ratio // 2))
    return [
        Option(
            name,
            anywhere,
            BuiltInPolicy(behaviour, n_own),
            BuiltInTermination(r.SHAKEN | endings.get(behaviour, 0)),
            caps.get(behaviour, temporal_ratio),
        )
        for behaviour, name in enumerate(OPTION_NAMES)
    ]


@dataclass(frozen=True)
class ConstantOrder:
    """The baseline for Blue that gives one order throughout the battle."""

    env: BattleConfig
    order: int

    def act(self, view: View) -> np.ndarray:
        if isinstance(self.env, CommanderConfig):
            return np.full((len(view.agent_ids), self.env.formations), self.order)
        return BuiltInPolicy(self.order, self.env.sides[0])(view.feature("observation"))


class Playbook:
    """A list of options, as the tables that the kernel needs."""

    def __init__(self, options: Sequence[Any]) -> None:
        if not options or not all(isinstance(option, Option) for option in options):
            raise ValueError("options must be a list of at least one Option")
        self.options: list[Option] = list(options)
        behaviours = [o.policy.behaviour if o.acts_in_kernel else STEERED for o in options]
        endings = [o.termination.endings if o.ends_in_kernel else 0 for o in options]
        self._columns = {
            "behaviour": np.array(behaviours),
            "endings": np.array(endings),
            "ticks_left": np.array([option.max_steps for option in options]),
        }
        self.in_python = np.array([option.calls_python for option in options])

    def give(self, units: np.ndarray, choices: np.ndarray, worlds: Any = slice(None)) -> None:
        for name, column in self._columns.items():
            units[name][worlds] = column[choices]


@cache
def default_playbook(temporal_ratio: int) -> Playbook:
    return Playbook(default_options(temporal_ratio))
