"""A Gymnasium environment whose tuples have an entry for each agent, as a PettingZoo one."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from opencda_marl.contracts.spec import ACTION_MASK
from opencda_marl.worlds.external.wrappers.conventions import UnreadableError, read_reset, read_step


def has_tuple_agents(env: gymnasium.Env) -> bool:
    seen, actions = env.observation_space, env.action_space
    if not (isinstance(seen, spaces.Tuple) and isinstance(actions, spaces.Tuple)):
        return False
    return len(seen) == len(actions)


def infos_by_agent(info: Any, agents: Sequence[str]) -> dict[str, Any]:
    """From an info for each agent, or from one info with a mask for each."""
    if isinstance(info, Mapping):
        masks = info.get(ACTION_MASK)
        info = () if masks is None else [{ACTION_MASK: mask} for mask in masks]
    return dict(zip(agents, info or (), strict=False))


class TupleAgentsEnv:
    """A reward that is one number is split evenly, so the agents' returns sum to the episode's.

    The environment needs an action for everyone, so an agent that has finished repeats its last.
    """

    def __init__(self, env: Any) -> None:
        self._env = env
        self.possible_agents = [f"agent_{place}" for place in range(len(env.action_space))]
        self.agents: list[str] = []
        self._actions: dict[str, Any] = dict.fromkeys(self.possible_agents)

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self._env.observation_space[self.possible_agents.index(agent)]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self._env.action_space[self.possible_agents.index(agent)]

    def reset(self, seed: int) -> tuple[dict[str, Any], ...]:
        result, self.agents = self._env.reset(seed=seed), self.possible_agents
        # Two agents' dicts, and no info, look like an observation and its info.
        bare = len(self.agents) == 2 and isinstance(next(iter(result), None), Mapping)
        observations, info = (result, {}) if bare else read_reset(result)
        return self._by_agent(observations, "observations"), infos_by_agent(info, self.agents)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        self._actions.update(actions)
        observations, rewards, *ends, info = read_step(
            self._env.step(tuple(self._actions.values()))
        )
        count = len(self.possible_agents)
        if _is_one(rewards):
            rewards = [np.divide(rewards, count)] * count
        terminated, truncated = (
            self._by_agent([flags] * count if _is_one(flags) else flags, "end flags")
            for flags in ends
        )
        self.agents = [
            agent for agent in self.agents if not terminated[agent] and not truncated[agent]
        ]
        return (
            self._by_agent(observations, "observations"),
            self._by_agent(rewards, "rewards"),
            terminated,
            truncated,
            infos_by_agent(info, self.possible_agents),
        )

    def close(self) -> None:
        self._env.close()

    def _by_agent(self, values: Any, what: str) -> dict[str, Any]:
        if len(values) != len(self.possible_agents):
            raise UnreadableError(
                f"{len(values)} {what} for its {len(self.possible_agents)} agents"
            )
        return dict(zip(self.possible_agents, values, strict=True))


def _is_one(value: Any) -> bool:
    return len(value) == 1 if isinstance(value, list | tuple) else np.size(value) == 1
