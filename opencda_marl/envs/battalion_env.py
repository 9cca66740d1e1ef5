"""A battle as a PettingZoo parallel environment, in which both sides are agents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from opencda_marl.envs.battle_view import METADATA, OneBattle, action_of, box
from opencda_marl.worlds.wargames.battle.config import BattalionConfig
from opencda_marl.worlds.wargames.battle.field import Battlefield, steer
from opencda_marl.worlds.wargames.battle.spec import PRIMITIVE_ACTION, observation_low, state_low


class MultiBattalionEnv(ParallelEnv):
    """Each action is move, rotate and fire, for one tick.

    With `rotate_red`, Red observes the field turned round, as a policy trained for Blue expects.
    `mirror_red` is an alias of `rotate_red`.
    """

    metadata = {"name": "multi_battalion_v1", **METADATA}  # noqa: RUF012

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
        self.field = Battlefield(config)
        self._battle = OneBattle(self.field, render_mode)
        self.render_mode, self._rotate_red = render_mode, rotate_red or mirror_red
        self.n_blue, self.n_red, self.max_steps = *config.sides, config.max_steps
        sides = {"blue": self.n_blue, "red": self.n_red}
        self.possible_agents = [f"{side}_{n}" for side, size in sides.items() for n in range(size)]
        self._slots = {agent: slot for slot, agent in enumerate(self.possible_agents)}
        self.agents: list[str] = []
        self.observation_spaces = {agent: box(observation_low(config)) for agent in self._slots}
        self.action_spaces = {agent: box(PRIMITIVE_ACTION.low) for agent in self._slots}
        self.state_space = box(state_low(config))
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[self._known(agent)]

    def reset(
        self, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, dict]]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._battle.begin(self._rng, "stationary")
        self.agents = list(self.possible_agents)
        return self._observations(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """An action for a unit that has left the field is ignored."""
        self._battle.require_ongoing()
        for agent in actions:
            self._known(agent)
        acted, units = self.agents, self.field.units[0]
        slots = [self._slots[agent] for agent in acted]
        steer(
            units,
            slots,
            np.array([action_of(agent, actions, PRIMITIVE_ACTION) for agent in acted]),
            ticks=1,
        )
        self.field.play()

        standing, out_of_time = units["alive"][slots] > 0, self._battle.out_of_time
        terminated = ~standing | (self._battle.over and not out_of_time)
        rewards, ended, cut_off = (
            dict(zip(acted, column.tolist(), strict=True))
            for column in (units["reward"][slots], terminated, standing & out_of_time)
        )
        self.agents = [agent for agent in acted if not ended[agent] and not cut_off[agent]]
        infos = {agent: self._battle.info() for agent in acted}
        return self._observations(acted), rewards, ended, cut_off, infos

    def state(self) -> np.ndarray:
        self._battle.require_begun()
        return self.field.situation().state()[0]

    def render(self) -> np.ndarray | None:
        return self._battle.render()

    def _known(self, agent: str) -> str:
        if agent not in self._slots:
            raise ValueError(f"unknown agent {agent!r}; there are {', '.join(self._slots)}")
        return agent

    def _observations(self, agents: list[str]) -> dict[str, np.ndarray]:
        blue = self.field.situation()
        red = blue.swapped(rotated=self._rotate_red)
        rows = np.concatenate([blue.every_battalion()[0], red.every_battalion()[0]])
        return {agent: rows[self._slots[agent]] for agent in agents}
