"""How release 0.2 kept an outside environment's episode. `EnvCopy` does that now."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.envs.adapters.env_copy import Life


class Sight(NamedTuple):
    id: int
    observation: np.ndarray
    state: np.ndarray | None


class Outcome(NamedTuple):
    sight: Sight
    reward: float
    terminated: bool
    truncated: bool


class Copy:
    """One environment and the episode that it is in."""

    def __init__(self, env: Any, index: int) -> None:
        self.env = env
        self.index = index
        self.steps = 0
        self.lives: list[Life] = []
        self.live: dict[Hashable, Life] = {}
        self.states: dict[Hashable, np.ndarray] = {}

    def sight(self, life: Life) -> Sight:
        return Sight(life.id, life.observation, self.states.get(life.agent))
