"""The finite set of actions that DQN and Q-learning choose from."""

import numpy as np

from opencda_marl.config import Config
from opencda_marl.config.algorithms import GreedyConfig
from opencda_marl.contracts.spec import ActionKind, ActionSpec
from opencda_marl.errors import ConfigError


class Choices:
    """A discrete action's values or, where the action is a speed, the configured levels."""

    def __init__(self, action: ActionSpec, settings: GreedyConfig, config: Config) -> None:
        self._action = action
        refusal = f"{config.MARL.algorithm} cannot take {{}} actions, which {config.env.name} has"
        if action.size > 1:
            raise ConfigError(refusal.format(f"{action.kind} vector"))
        if action.kind is ActionKind.DISCRETE:
            self._levels = np.arange(action.choices[0])
        elif action.unit == "m/s":
            speeds = np.array(settings.speed_actions_mps)
            self._levels = action.to_learner(speeds[:, None])[:, 0]  # clipped, if it is narrowed
        else:
            raise ConfigError(refusal.format(action.kind))

    def __len__(self) -> int:
        return len(self._levels)

    def actions(self, choices: np.ndarray) -> np.ndarray:
        return self._levels[choices][:, None]

    def nearest(self, actions: np.ndarray) -> np.ndarray:
        """A warm-up driver or a caller may take a speed between two levels."""
        return np.abs(actions - self._levels).argmin(axis=1)

    def epsilon_greedy(
        self,
        best: np.ndarray,
        epsilon: float,
        rng: np.random.Generator,
        allowed: np.ndarray | None = None,
    ) -> np.ndarray:
        if allowed is None:
            at_random = rng.integers(len(self), size=len(best))
        else:
            at_random = self._action.sample(len(best), rng, allowed)[:, 0]
        return np.where(rng.random(len(best)) < epsilon, at_random, best)
