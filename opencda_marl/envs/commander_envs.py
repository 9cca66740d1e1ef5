"""The brigade and the division as Gymnasium environments: thin views of the batched world."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from opencda_marl.envs.wargame_env import METADATA, SingleGame, box
from opencda_marl.worlds.wargames.battle.config import (
    BrigadeConfig,
    CommanderConfig,
    DivisionConfig,
)
from opencda_marl.worlds.wargames.battle.constants import COMMAND_NAMES
from opencda_marl.worlds.wargames.battle.opponents import battalion_player, brigade_player
from opencda_marl.worlds.wargames.battle.options import Option
from opencda_marl.worlds.wargames.battle.spec import OBSERVATION_IN_FRAME, observation_low
from opencda_marl.worlds.wargames.battle.worlds import CommanderWorld


class _CommanderEnv(SingleGame, gymnasium.Env):
    """A step's reward is the plain sum over its `info["ticks"]` ticks."""

    metadata = METADATA

    def __init__(
        self, config: CommanderConfig, options: Sequence[Option] | None, render_mode: str | None
    ) -> None:
        for key in config.opponent_files:
            raise ValueError(f"{key} is a config key; here, load the file and pass its policy")
        if config.subordinates:
            raise ValueError("subordinates is a config key; here, scripts carry out the orders")
        self.config, self._world = config, CommanderWorld(config, {}, options)
        super().__init__(self._world.field, config.red, render_mode)
        self.n_blue, self.n_red = config.sides
        self.max_steps, self.temporal_ratio = config.max_steps, config.temporal_ratio
        self.options = self._world.playbook.options
        self.n_options = len(self.options)
        self.observation_space = box(observation_low(config))
        # Stable-Baselines3 saves the space with a model, so the model's file records its frame.
        vars(self.observation_space)["bearing_frame"] = config.bearing_frame
        self.action_space = spaces.MultiDiscrete([self.n_options] * config.formations)

    def set_battalion_policy(self, policy: Any) -> None:
        """Freeze a policy in place and let it play Red's battalions; None restores the script."""
        self._world.set_opponent(None if policy is None else battalion_player(policy, self.config))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._begin(self.np_random)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._require_ongoing()
        reward = float(self._world.carry_out(self._world.orders.checked_one(action)[None]).sum())
        info = self._info() | {"ticks": int(self._world.field.step_ticks[0])}
        truncated = self._out_of_time
        return self._observe(), reward, self._over and not truncated, truncated, info

    def _observe(self) -> np.ndarray:
        return self._world.look().feature(OBSERVATION_IN_FRAME[self.config.bearing_frame])[0]


class BrigadeEnv(_CommanderEnv):
    """One option for each Blue battalion. `settings` are further keys of the `env` section."""

    def __init__(
        self,
        n_blue: int = 2,
        n_red: int = 2,
        *,
        options: Sequence[Option] | None = None,
        battalion_policy: Any = None,
        red_random: bool = False,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        config = BrigadeConfig(n_blue=n_blue, n_red=n_red, **_one_world(settings, red_random))
        super().__init__(config, options, render_mode)
        self.set_battalion_policy(battalion_policy)


class DivisionEnv(_CommanderEnv):
    """One command for each Blue brigade. `settings` are further keys of the `env` section."""

    config: DivisionConfig
    commands = COMMAND_NAMES

    def __init__(
        self,
        n_brigades: int = 2,
        n_blue_per_brigade: int = 2,
        n_red_brigades: int | None = None,
        n_red_per_brigade: int | None = None,
        *,
        options: Sequence[Option] | None = None,
        brigade_policy: Any = None,
        red_random: bool = False,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        config = DivisionConfig(
            n_brigades=n_brigades,
            n_blue_per_brigade=n_blue_per_brigade,
            n_red_brigades=n_red_brigades,
            n_red_per_brigade=n_red_per_brigade,
            **_one_world(settings, red_random),
        )
        super().__init__(config, options, render_mode)
        self.n_brigades, self.n_blue_per_brigade = config.n_brigades, config.n_blue_per_brigade
        self.n_red_brigades, self.n_red_per_brigade = config.red_brigades, config.red_per_brigade
        self.n_div_options = self.n_options
        self.set_brigade_policy(brigade_policy)

    def set_brigade_policy(self, policy: Any) -> None:
        """Freeze a policy in place and let it lead each Red brigade; None restores the script."""
        self._world.set_opponent(None if policy is None else brigade_player(policy, self.config))

    def translate(self, commands: Any) -> np.ndarray:
        """The option that each battalion gets."""
        return self._world.translate(self._world.orders.checked_one(commands))


def _one_world(settings: dict[str, Any], red_random: bool) -> dict[str, Any]:
    if red_random and settings.get("red", "random") != "random":
        raise ValueError(f"give red_random=True or red={settings['red']!r}, not both")
    return settings | {"num_worlds": 1} | ({"red": "random"} if red_random else {})
