"""Worlds as a user might write them, good and bad."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from tests.helpers.worlds import ToyWorld


class Counter(gymnasium.Env):
    """Shows its step, pays its action, and is cut off at 3."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2, start=5)

    def __init__(self, nan_in=None):
        self.nan_in = nan_in

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        shown = np.nan if self.nan_in == "observation" else self.steps
        reward = np.nan if self.nan_in == "reward" else action
        return np.array([shown]), reward, False, self.steps == 3, {}


class Worded(Counter):
    observation_space = spaces.Text(5)


class Boundless(Counter):
    action_space = spaces.Box(-np.inf, np.inf, (1,))


class Unseeded(Counter):
    def reset(self, *, seed=None, options=None):
        super().reset()
        return np.random.default_rng().random(1), {}


class Relay(ParallelEnv):
    """`=a` lives for the first step and again for the third; `b` for the second and third."""

    possible_agents = ("=a", "b")
    ROTA = (["=a"], ["b"], ["=a", "b"], [])

    def observation_space(self, agent):
        return spaces.Discrete(4) if agent == "b" else spaces.Box(0, 4, (2,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.steps, self.agents = 0, self.ROTA[0]
        return {"=a": np.zeros(2)}, {}

    def step(self, actions):
        assert list(actions) == sorted(self.agents, reverse=True)
        self.steps += 1
        self.agents = self.ROTA[self.steps]
        seen = {"=a": np.full(2, self.steps), "b": self.steps}
        last = self.steps == 3
        return seen, {"=a": 1, "b": 10}, {"=a": "=a" in actions}, {"b": last}, {}


class Secretive(Relay):
    state_space = spaces.Box(0, 9, (1,))

    def state(self):
        return np.array([7.0])


class Batched(ToyWorld):
    def __init__(self, num_worlds):
        super().__init__([7] * num_worlds, show=lambda age: age)


class Recycling(Batched):
    def view(self):
        view = super().view()
        view.agent_ids[:] %= self.num_worlds
        return view


class Forgetful(Batched):
    def load_state_dict(self, state):
        return self.reset(0)
