"""A battle as a PettingZoo parallel environment, in which both sides are agents."""

import numpy as np

from opencda_marl.envs.wargame_env import METADATA, WargameParallelEnv, box
from opencda_marl.worlds.wargames.battle.config import BattalionConfig
from opencda_marl.worlds.wargames.battle.field import Battlefield
from opencda_marl.worlds.wargames.battle.spec import observation_low, state_low
from opencda_marl.worlds.wargames.common.field import names_of, steer
from opencda_marl.worlds.wargames.common.spec import PRIMITIVE_ACTION


class MultiBattalionEnv(WargameParallelEnv):
    """Each action is move, rotate and fire, for one tick.

    With `rotate_red`, Red observes the field turned round, as a policy trained for Blue expects.
    `mirror_red` is an alias of `rotate_red`.
    """

    metadata = {"name": "multi_battalion_v1", **METADATA}  # noqa: RUF012
    field: Battlefield

    def __init__(
        self,
        n_blue: int = 2,
        n_red: int = 2,
        map_width: float = 1000.0,
        map_height: float = 1000.0,
        max_steps: int = 500,
        randomize_terrain: bool = True,
        hill_speed_factor: float = 0.5,
        visibility_radius: float = 600.0,
        render_mode: str | None = None,
        *,
        rotate_red: bool = False,
        mirror_red: bool = False,
    ) -> None:
        config = BattalionConfig(
            num_worlds=1,
            n_blue=n_blue,
            n_red=n_red,
            map_width=map_width,
            map_height=map_height,
            max_steps=max_steps,
            randomize_terrain=randomize_terrain,
            hill_speed_factor=hill_speed_factor,
            visibility_radius=visibility_radius,
        )
        super().__init__(Battlefield(config), config.red, render_mode)
        self._rotate_red = rotate_red or mirror_red
        self.n_blue, self.n_red, self.max_steps = *config.sides, config.max_steps
        self._add_agents(names_of(*config.sides), PRIMITIVE_ACTION, box(observation_low(config)))
        self.state_space = box(state_low(config))

    def state(self) -> np.ndarray:
        self._require_begun()
        return self.field.situation().state()[0]

    def _observe(self, places: list[int]) -> np.ndarray:
        blue = self.field.situation()
        red = blue.swapped(rotated=self._rotate_red)
        return np.concatenate([blue.every_battalion()[0], red.every_battalion()[0]])[places]

    def _play(self, places: list[int], actions: np.ndarray) -> tuple[np.ndarray, ...]:
        units = self.field.units[0]
        steer(units, places, actions)
        units["ticks_left"] = 1
        self.field.play()
        standing, out_of_time = units["alive"][places] > 0, self._out_of_time
        terminated = ~standing | (self._over and not out_of_time)
        return units["reward"][places], terminated, standing & out_of_time
