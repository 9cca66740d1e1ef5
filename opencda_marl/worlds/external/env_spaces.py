"""An environment's spaces, apart from the environment, so that they can be stored."""

import copy
import json
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from opencda_marl.errors import ConfigError
from opencda_marl.worlds.external.spaces import columns_of, flatten, is_discrete, mask_in, numeric
from opencda_marl.worlds.external.wrappers.conventions import read_reset, read_step
from opencda_marl.worlds.external.wrappers.tuple_agents import TupleAgentsEnv

MAX_JOINED_STATE_SIZE = 1000
STEPS_TO_FIND_A_MASK = 32


@dataclass(frozen=True)
class Spaces:
    observations: list[Space]  # each distinct space once, without its text members
    agents: dict[Hashable, int]  # the index of each agent's observation space
    all_agents_known: bool
    actions: list[Space]  # one for each agent
    state: Space | None  # None also if it is only the agents' observations side by side
    masked: bool = False  # it gives action masks
    tuples: bool = False  # it is a Gymnasium environment with an entry for each agent
    text: tuple[str, ...] = ()  # the names of the text members, which are left out

    @classmethod
    def of(cls, env: Any, name: str, look_for_masks: bool = False) -> "Spaces":
        """Resets a PettingZoo parallel environment, and with `look_for_masks` plays a few steps."""
        first, infos = read_reset(env.reset(seed=0))
        known = list(getattr(env, "possible_agents", ()))
        if not (agents := known or list(env.agents)):
            raise ConfigError(f"{name} has no agents")
        seen = {agent: numeric(env.observation_space(agent)) for agent in agents}
        distinct: list[Space] = []
        for space, _ in seen.values():
            if space not in distinct:
                columns_of(space, name)  # refuses what could not be stored, or sent to a process
                distinct.append(space)
        state = getattr(env, "state_space", None)
        found = cls(
            distinct,
            {agent: distinct.index(space) for agent, (space, _) in seen.items()},
            bool(known),
            [env.action_space(agent) for agent in agents],
            None if state is None else numeric(state)[0],
            any(mask_in(first.get(a), infos.get(a)) is not None for a in env.agents),
            isinstance(env, TupleAgentsEnv),
            tuple(dict.fromkeys(member for _, text in seen.values() for member in text)),
        )
        if found.state is not None and found.joinable(name):
            joined = [flatten(seen[agent][0], first[agent]) for agent in env.agents]
            if np.array_equal(np.concatenate(joined), flatten(found.state, env.state())):
                found = replace(found, state=None)
        if look_for_masks and not found.masked and any(map(is_discrete, found.actions)):
            return replace(found, masked=_shows_a_mask(env))
        return found

    def joinable(self, name: str) -> bool:
        """Whether all agents' observations together are few enough for a critic."""
        flags = len(self.observations) if len(self.observations) > 1 else 0
        width = flags + sum(len(columns_of(space, name)) for space in self.observations)
        return self.all_agents_known and 0 < len(self.agents) * width <= MAX_JOINED_STATE_SIZE

    def as_json(self) -> str:
        """Equal action spaces are written once. `masked` and `tuples` are left out if false."""
        agents = [[a if isinstance(a, int) else str(a), at] for a, at in self.agents.items()]
        actions = [_plain(space) for space in self.actions]
        action = actions[0] if actions.count(actions[0]) == len(actions) else actions
        rare = [self.masked, self.tuples] if self.masked or self.tuples else []
        others = self.all_agents_known, action, _plain(self.state), *rare
        return json.dumps([[_plain(space) for space in self.observations], agents, *others])

    @classmethod
    def from_json(cls, text: str) -> "Spaces":
        observations, agents, known, action, state, *rare = json.loads(text)
        seen = [_space(plain) for plain in observations]
        actions = (
            [*map(_space, action)] if isinstance(action, list) else [_space(action)] * len(agents)
        )
        return cls(seen, dict(agents), known, actions, state and _space(state), *rare)


def _shows_a_mask(env: Any) -> bool:
    """Plays at random to find a mask. It uses fixed seeds, so that every run gets one answer."""
    live = list(env.agents)
    for seed in range(1, STEPS_TO_FIND_A_MASK + 1):
        if live:
            own = {agent: copy.copy(env.action_space(agent)) for agent in live}
            for place, space in enumerate(own.values()):
                space.seed(seed * len(own) + place)
            actions = {agent: space.sample() for agent, space in own.items()}
            seen, _, terminated, truncated, infos = read_step(env.step(actions))
            # As in a run, a finished agent acts no more, even if the environment still lists it.
            listed = (a for a in dict.fromkeys([*live, *env.agents]) if a in env.agents)
            live = [a for a in listed if not (terminated.get(a) or truncated.get(a))]
        else:
            seen, infos = read_reset(env.reset(seed=seed))
            live = list(env.agents)
        if any(mask_in(seen.get(agent), (infos or {}).get(agent)) is not None for agent in live):
            return True
    return False


def _plain(space: Any) -> Any:
    match space:
        case spaces.Tuple():
            return {"tuple": [_plain(part) for part in space]}
        case spaces.Dict():
            return {"dict": [[key, _plain(part)] for key, part in space.items()]}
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
        case {"dict": members}:
            return spaces.Dict({key: _space(part) for key, part in members})
        case {"low": low, "high": high, "dtype": dtype}:
            return spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)
        case {"bits": shape}:
            return spaces.MultiBinary(shape)
        case {"nvec": counts, "start": start}:
            return spaces.MultiDiscrete(counts, start=start)
    return spaces.Discrete(plain["n"], start=plain["start"])
