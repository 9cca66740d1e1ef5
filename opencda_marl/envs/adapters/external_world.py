"""Copies of a PettingZoo parallel environment as one batched world."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.contracts.seeding import Stream, generator
from opencda_marl.contracts.spec import ActionKind
from opencda_marl.contracts.views import ArrayView
from opencda_marl.contracts.world import Episode, Policy, Step, World
from opencda_marl.envs.adapters.config import ExternalConfig
from opencda_marl.envs.adapters.encoding import OBSERVATION, STATE, Encoding
from opencda_marl.envs.adapters.spaces import as_actions
from opencda_marl.envs.adapters.warmup import HeldRandom
from opencda_marl.errors import RunError


@dataclass
class Life:
    id: int
    agent: Hashable
    observation: np.ndarray
    reward: float = 0.0
    steps: int = 0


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


class ExternalWorld(World):
    """An episode ends when its environment has no agents. One that returns begins a new life."""

    resumes_exactly = False

    def __init__(self, envs: Sequence[Any], config: ExternalConfig) -> None:
        self.config = config
        self.num_worlds = len(envs)
        self._envs = envs
        self.encoding = Encoding(envs[0], config.name)
        self.spec = self.encoding.spec
        self._copies: list[Copy] = []

    def reset(self, seed: int) -> ArrayView:
        return self.load_state_dict({"seed": seed, "episodes": range(self.num_worlds), "lives": 0})

    def step(self, actions: np.ndarray) -> Step:
        if not self._copies:
            raise RuntimeError("call reset(seed) before step")
        checked = self.spec.action.checked(actions, sum(len(copy.live) for copy in self._copies))
        members = iter(as_actions(self.encoding.action_space, checked))
        outcomes, episodes = [], []
        for place, copy in enumerate(self._copies):
            outcomes += self._advance(copy, {agent: next(members) for agent in copy.live})
            if not copy.live:
                episodes.append(self._episode(copy))
                self._copies[place] = self._begin(copy.env, copy.index + self.num_worlds)
        sights, rewards, terminated, truncated = zip(*outcomes, strict=True)
        flags = np.array(terminated), np.array(truncated)
        ticks = np.ones(len(outcomes), np.int64)
        return Step(np.array(rewards), *flags, ticks, _view(sights), self._look(), episodes)

    def warmup_policy(self) -> Policy | None:
        if self.spec.action.kind is ActionKind.DISCRETE:
            return None
        return HeldRandom(self.spec.action, generator(self._seed, Stream.EXPLORATION))

    def state_dict(self) -> dict[str, Any]:
        episodes = [copy.index for copy in self._copies]
        return {"seed": self._seed, "episodes": episodes, "lives": self._lives}

    def load_state_dict(self, state: Mapping[str, Any]) -> ArrayView:
        self._seed, self._lives = state["seed"], state["lives"]
        self._copies = [
            self._begin(*pair) for pair in zip(self._envs, state["episodes"], strict=True)
        ]
        return self._look()

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _begin(self, env: Any, index: int) -> Copy:
        copy = Copy(env, index)
        seed = int(generator(self._seed, Stream.ARRIVALS, index).integers(2**31))
        self._add_new_agents(copy, env.reset(seed=seed)[0])
        if not copy.live:
            raise RunError(f"{self.config.name} has no agents after a reset")
        self._update_states(copy)
        return copy

    def _add_new_agents(self, copy: Copy, observations: Mapping[Hashable, Any]) -> None:
        for agent in copy.env.agents:
            if agent in copy.live:
                continue
            if agent not in observations:
                raise RunError(f"{self.config.name} gave its new agent {agent} no observation")
            row = self.encoding.observation(copy.env, agent, observations[agent])
            copy.live[agent] = Life(self._lives, agent, row)
            copy.lives.append(copy.live[agent])
            self._lives += 1

    def _advance(self, copy: Copy, actions: dict[Hashable, Any]) -> list[Outcome]:
        env, acted = copy.env, list(copy.live.values())
        observations, rewards, terminations, truncations, _ = env.step(actions)
        copy.steps += 1
        cut, present = copy.steps >= self.config.max_steps, set(env.agents)
        for life in acted:
            if life.agent in observations:
                life.observation = self.encoding.observation(
                    env, life.agent, observations[life.agent]
                )
        if not cut:
            self._add_new_agents(copy, observations)
        self._update_states(copy)
        outcomes = []
        for life in acted:
            reward = float(rewards.get(life.agent, 0.0))
            life.reward, life.steps = life.reward + reward, life.steps + 1
            timed_out = bool(truncations.get(life.agent))
            vanished = life.agent not in present and not timed_out
            terminated = bool(terminations.get(life.agent)) or vanished
            truncated = (timed_out or cut) and not terminated
            if terminated or truncated:
                del copy.live[life.agent]
            outcomes.append(Outcome(copy.sight(life), reward, terminated, truncated))
        return outcomes

    def _update_states(self, copy: Copy) -> None:
        rows = {agent: life.observation for agent, life in copy.live.items()}
        copy.states = self.encoding.states(copy.env, rows)

    def _look(self) -> ArrayView:
        return _view([copy.sight(life) for copy in self._copies for life in copy.live.values()])

    def _episode(self, copy: Copy) -> Episode:
        returns = np.array([life.reward for life in copy.lives])
        steps = np.array([life.steps for life in copy.lives])
        totals = {
            "agents": len(returns),
            "reward": float(returns.sum()),
            "ticks": copy.steps,
            "agent_ticks": int(steps.sum()),
        }
        names = np.array([str(life.agent) for life in copy.lives])
        agents = {"agent": names, "return": returns, "ticks": steps}
        return Episode(copy.index, totals, self.config.scenario, agents)


def _view(sights: Sequence[Sight]) -> ArrayView:
    ids, observations, states = zip(*sights, strict=True)
    features = {OBSERVATION: np.array(observations)}
    if states[0] is not None:
        features[STATE] = np.array(states)
    return ArrayView(np.array(ids, np.int64), features)
