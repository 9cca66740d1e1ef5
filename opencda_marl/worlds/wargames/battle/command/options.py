"""Options: orders that a battalion carries out over several ticks."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from opencda_marl.worlds.wargames.battle.constants import OPTION_NAMES
from opencda_marl.worlds.wargames.battle.engine import records as r
from opencda_marl.worlds.wargames.battle.engine.behaviours import FIXED_ACTIONS
from opencda_marl.worlds.wargames.battle.engine.dispatcher import thresholds_past
from opencda_marl.worlds.wargames.battle.engine.geometry import turn_towards
from opencda_marl.worlds.wargames.battle.observation.views import nearest_in_sight


@dataclass(frozen=True)
class Option:
    """Each function takes the battalion's observation; `termination` also the ticks so far."""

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


def anywhere(_observation: np.ndarray) -> bool:
    return True


@dataclass(frozen=True)
class Drill:
    """A built-in option's policy. Given to an environment, it runs inside the kernel."""

    behaviour: int
    n_own: int

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """Of one observation or a batch."""
        rows = np.atleast_2d(observations)
        actions = np.tile(np.array(FIXED_ACTIONS[self.behaviour], np.float32), (len(rows), 1))
        if self.behaviour == r.CONCENTRATE:
            enemy = nearest_in_sight(rows, self.n_own).astype(np.float64)
            turns = np.vectorize(turn_towards, otypes=[float])(enemy[:, 1], enemy[:, 2])
            actions[:, 1] = np.where(enemy[:, 3] > 0, turns, 0)
        return actions.reshape(*np.shape(observations)[:-1], 3)


@dataclass(frozen=True)
class Thresholds:
    """A built-in option's termination. The kernel ends the order as one of them is crossed."""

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
            Drill(behaviour, n_own),
            Thresholds(r.SHAKEN | endings.get(behaviour, 0)),
            caps.get(behaviour, temporal_ratio),
        )
        for behaviour, name in enumerate(OPTION_NAMES)
    ]
