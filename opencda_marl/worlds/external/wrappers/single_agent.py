"""A Gymnasium environment as a PettingZoo one with a single agent."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from opencda_marl.worlds.external.wrappers.conventions import one_number, read_reset, read_step

AGENT = "agent"


class SingleAgentEnv:
    possible_agents = (AGENT,)

    def __init__(self, env: gymnasium.Env) -> None:
        self._env = env
        self.agents: list[str] = []

    def observation_space(self, _agent: str) -> gymnasium.Space:
        return self._env.observation_space

    def action_space(self, _agent: str) -> gymnasium.Space:
        return self._env.action_space

    def reset(self, seed: int) -> tuple[dict[str, Any], ...]:
        self.agents = [AGENT]
        return tuple({AGENT: value} for value in read_reset(self._env.reset(seed=seed)))

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        outcome = _, _, terminated, truncated, _ = read_step(self._env.step(actions[AGENT]))
        if one_number(terminated, "terminated") or one_number(truncated, "truncated"):
            self.agents = []
        return tuple({AGENT: value} for value in outcome)

    def close(self) -> None:
        self._env.close()
