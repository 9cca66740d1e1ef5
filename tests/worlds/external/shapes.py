"""Small environments in the shapes that other people's take, each with a known answer."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec

HERE = __file__


class Pair(gymnasium.Env):
    """Tuples with an entry for each agent. Two steps, which pay 1 and 2, or 3 to both together."""

    observation_space = spaces.Tuple([spaces.Box(0, 9, (1,))] * 2)
    action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

    def __init__(self, one_reward=False):
        self.reward = 3 if one_reward else [1, 2]

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return (np.array([4.0]), np.array([5.0])), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        return (np.array([4.0]), np.array([5.0])), self.reward, self.steps == 2, False, {}


class Nested(gymnasium.Env):
    observation_space = spaces.Dict(
        z=spaces.Box(0, 9, (2,)),
        mission=spaces.Text(20),
        a=spaces.Dict(y=spaces.Discrete(4), x=spaces.Box(0, 9, (1,)), note=spaces.Text(5)),
    )
    action_space = spaces.Discrete(2)
    SEEN: ClassVar = {"z": [3, 4], "a": {"y": 2, "note": "hi", "x": [1]}, "mission": "go"}

    def reset(self, *, seed=None, options=None):
        return self.SEEN, {}

    def step(self, action):
        return self.SEEN, 1.0, True, False, {}


class Doors(gymnasium.Env):
    """Door d pays d. Door 2 is locked in the second room, and door 0 in the first."""

    action_space = spaces.Discrete(3)
    MASKS = np.array([[0, 1, 1], [1, 1, 0], [0, 0, 0]], np.int8)

    def __init__(self, mask_in="info", masks=None):
        self.in_info, self.masks = mask_in == "info", np.array(masks or self.MASKS)
        self.observation_space = spaces.Discrete(3)
        if not self.in_info:
            self.observation_space = spaces.Dict(
                observation=spaces.Discrete(3), action_mask=spaces.MultiBinary(3)
            )

    def shown(self):
        mask = {"action_mask": self.masks[self.room]}
        return (self.room, mask) if self.in_info else ({"observation": self.room} | mask, {})

    def reset(self, *, seed=None, options=None):
        self.room = 0
        return self.shown()

    def step(self, action):
        assert self.masks[self.room][action], "a locked door was tried"
        self.room += 1
        observation, info = self.shown()
        return observation, float(action), self.room == 2, False, info


class Duel(ParallelEnv):
    """All see the same. Red earns its action and Blue loses it, so one policy cannot serve both."""

    metadata: ClassVar = {"name": "duel"}
    render_mode = None
    possible_agents: ClassVar = ["red_0", "red_1", "blue_0"]

    def __init__(self, continuous=False, blue_actions=2):
        self.continuous, self.blue_actions = continuous, blue_actions

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        if self.continuous:
            return spaces.Box(0, 1, (1,))
        return spaces.Discrete(self.blue_actions if agent == "blue_0" else 2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return {agent: np.ones(1) for agent in self.agents}, {agent: {} for agent in self.agents}

    def step(self, actions):
        seen, infos = self.reset()
        self.agents = []
        rewards = {a: np.sum(actions[a]) * (-1.0 if a == "blue_0" else 1.0) for a in actions}
        return seen, rewards, dict.fromkeys(seen, True), dict.fromkeys(seen, False), infos


def duel_by_turns(converts=True):
    env = parallel_to_aec(Duel())
    env.metadata = {"is_parallelizable": converts}
    return env


class Old(gymnasium.Env):
    """No info at a reset, four values from a step, and observations outside the space."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, reward=(2.0,), timed_out=False):
        self.reward, self.timed_out = np.array(reward), timed_out

    def reset(self, *, seed=None, options=None):
        return np.array([0.5])

    def step(self, action):
        return np.array([3.0]), self.reward, True, {"TimeLimit.truncated": self.timed_out}


class Farewell(Duel):
    def step(self, actions):
        seen, *rest = super().step(actions)
        return dict.fromkeys(seen), *rest


class OneSimulator(gymnasium.Env):
    """All copies in a process share one clock. An episode that is left alone returns 10."""

    observation_space = spaces.Box(0, 1e6, (1,))
    action_space = spaces.Discrete(2)
    clock: ClassVar = [0]

    def reset(self, *, seed=None, options=None):
        self.clock[0], self.steps = 0, 0
        return np.zeros(1), {}

    def step(self, action):
        self.clock[0] += 1
        self.steps += 1
        return np.array(self.clock), float(self.clock[0]), self.steps == 4, False, {}


class SharedLate(OneSimulator):
    """The shared clock shows only in the reward of the 20th step."""

    def step(self, action):
        self.clock[0] += 1
        self.steps += 1
        return np.zeros(1), float(self.clock[0] * (self.steps == 20)), self.steps == 20, False, {}


class OneLicence(Pair):
    taken: ClassVar = []

    def __init__(self):
        super().__init__()
        assert not self.taken, "a simulation is already open"
        self.taken.append(self)

    def close(self):
        self.taken.clear()


class Unseeded(Old):
    def reset(self, *, seed=None, options=None):
        return np.random.random(1), {}  # noqa: NPY002

    def step(self, action):
        return np.random.random(1), 0.0, False, False, {}  # noqa: NPY002


class SeedsNumPy(Unseeded):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)  # noqa: NPY002
        return super().reset()


class LateMask(gymnasium.Env):
    """Action a pays a. From step `late` on, for three steps, only 0 and 1 are allowed."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(3)

    def __init__(self, late):
        self.late = late

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        assert self.steps < self.late or action < 2, "a forbidden action was taken"
        self.steps += 1
        info = {"action_mask": np.array([1, 1, 0])} if self.steps >= self.late else {}
        return len(info), float(action), self.steps == self.late + 3, False, info


class Remote(OneSimulator):
    """It starts a program, notes both process ids in `folder`, and fails at its 100th step."""

    def __init__(self, folder, fate):
        self.folder, self.fate, self.age = Path(folder), fate, 0
        self.program = subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(60)"])
        (self.folder / f"{self.program.pid}.pid").touch()
        (self.folder / f"{os.getpid()}.pid").touch()

    def step(self, action):
        self.age += 1
        if self.age == 100 and self.fate == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.age == 100 and self.fate == "hangs":
            (self.folder / "hung").touch()
            time.sleep(60)
        return super().step(action)

    def close(self):
        self.program.kill()
        self.program.wait()


class Broken(LateMask):
    def step(self, action):
        raise KeyError("no such lever")
