"""An environment's spaces, apart from the environment, so that they can be stored."""

import json
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from opencda_marl.envs.adapters.spaces import columns_of, flatten, shared_action_space
from opencda_marl.errors import ConfigError

MAX_JOINED_STATE_SIZE = 1000


@dataclass(frozen=True)
class Spaces:
    observations: list[Space]  # each different one
    agents: dict[Hashable, int]  # the index of each agent's observation space
    all_agents_known: bool
    action: Space
    state: Space | None  # None too where it would only join the agents' observations

    @classmethod
    def of(cls, env: Any, name: str) -> "Spaces":
        """Of a PettingZoo parallel environment, which this resets."""
        first_observations, _ = env.reset(seed=0)
        known = list(getattr(env, "possible_agents", ()))
        if not (agents := known or list(env.agents)):
            raise ConfigError(f"{name} has no agents")
        action = shared_action_space([env.action_space(agent) for agent in agents], name)
        distinct: list[Space] = []
        for agent in agents:
            if env.observation_space(agent) not in distinct:
                distinct.append(env.observation_space(agent))
        indices = {agent: distinct.index(env.observation_space(agent)) for agent in agents}
        found = cls(distinct, indices, bool(known), action, getattr(env, "state_space", None))
        if found.state is not None and found.joinable(name):
            joined = [flatten(env.observation_space(a), first_observations[a]) for a in env.agents]
            if np.array_equal(np.concatenate(joined), flatten(found.state, env.state())):
                return cls(distinct, indices, bool(known), action, None)
        return found

    def joinable(self, name: str) -> bool:
        """Whether all agents' observations together are few enough for a critic."""
        flags = len(self.observations) if len(self.observations) > 1 else 0
        width = flags + sum(len(columns_of(space, name)) for space in self.observations)
        return self.all_agents_known and 0 < len(self.agents) * width <= MAX_JOINED_STATE_SIZE

    def as_json(self) -> str:
        agents = [[a if isinstance(a, int) else str(a), at] for a, at in self.agents.items()]
        others = self.all_agents_known, _plain(self.action), _plain(self.state)
        return json.dumps([[_plain(space) for space in self.observations], agents, *others])

    @classmethod
    def from_json(cls, text: str) -> "Spaces":
        observations, agents, known, action, state = json.loads(text)
        seen = [_space(plain) for plain in observations]
        return cls(seen, dict(agents), known, _space(action), state and _space(state))


def _plain(space: Any) -> Any:
    match space:
        case spaces.Tuple():
            return {"tuple": [_plain(part) for part in space]}
        case spaces.Box():
            return {
                "low": space.low.tolist(),
                "high": space.high.tolist(),
                "dtype": space.dtype.name,
            }
        case spaces.MultiBinary():
            return {"bits": space.shape}
        case spaces.MultiDiscrete():
            return {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.Discrete():
            return {"n": int(space.n), "start": int(space.start)}
    return None


def _space(plain: Any) -> Space:
    match plain:
        case {"tuple": parts}:
            return spaces.Tuple(map(_space, parts))
        case {"low": low, "high": high, "dtype": dtype}:
            return spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)
        case {"bits": shape}:
            return spaces.MultiBinary(shape)
        case {"nvec": counts, "start": start}:
            return spaces.MultiDiscrete(counts, start=start)
    return spaces.Discrete(plain["n"], start=plain["start"])
