"""Worlds with known answers, and ways to play any world."""

import numpy as np

from opencda_marl.config import resolve
from opencda_marl.contracts.spec import ActionKind, ActionSpec, Feature, WorldSpec
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.contracts.views import ArrayView
from opencda_marl.contracts.world import Episode, Step, World
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.worlds import make_world
from tests.helpers.runs import SMALL_NETWORK


def world_of(name, **settings):
    return make_world(resolve({"env": {"name": name, "num_worlds": 1} | settings}).env)


class Constant:
    def __init__(self, speed):
        self.speed = speed

    def act(self, view):
        return np.full((len(view.agent_ids), 1), self.speed)


def play_episode(world, view, policy):
    """Every step up to the end of the first episode."""
    steps = []
    while not (steps and steps[-1].episodes):
        steps.append(world.step(policy.act(view)))
        view = steps[-1].view
    return steps


def transitions(rewards, ids=0, *, start=0, terminated=False, truncated=False, ticks=1, gamma=0.5):
    """Rows whose observations count up from `start`."""
    rows = len(rewards)
    observation = np.arange(start, start + rows, dtype=np.float32)[:, None]
    return Transitions.build(
        agent_id=np.broadcast_to(ids, rows),
        observation=observation,
        action=np.zeros((rows, 1), np.float32),
        reward=np.asarray(rewards),
        next_observation=observation + 1,
        terminated=np.broadcast_to(terminated, rows),
        truncated=np.broadcast_to(truncated, rows),
        ticks=np.broadcast_to(ticks, rows),
        gamma=gamma,
    )


class ToyWorld(World):
    """One agent in each world. It sees `show(steps so far)`, and lives for its world's length."""

    def __init__(
        self, lengths, *, terminates=False, reward=None, show=None, actions=1, action=None, ticks=1
    ):
        self.lengths, self.terminates, self.ticks = np.array(lengths), terminates, ticks
        self.reward = reward or (lambda actions: np.ones(len(actions)))
        self.show = show or np.zeros_like
        self.num_worlds = len(lengths)
        self.spec = WorldSpec(
            features={"shown": Feature.scalar("What it sees", "", -4, 4)},
            default_features=("shown",),
            action=action or ActionSpec(ActionKind.CONTINUOUS, (-1.0,) * actions, (1.0,) * actions),
            decision_ticks=ticks,
        )

    def reset(self, seed):
        self.age, self.episode = np.zeros(self.num_worlds), np.arange(self.num_worlds)
        self.earned = np.zeros(self.num_worlds)
        return self.view()

    def view(self):
        return ArrayView(self.episode.copy(), {"shown": self.show(self.age.copy())})

    def step(self, actions):
        reward = self.reward(actions)
        self.age, self.earned = self.age + 1, self.earned + reward
        over, final_view = self.age >= self.lengths, self.view()
        episodes = [
            Episode(int(index), {"agents": 1, "reward": earned, "ticks": age, "agent_ticks": age})
            for index, earned, age in zip(
                self.episode[over], self.earned[over], self.age[over], strict=True
            )
        ]
        self.age[over], self.earned[over] = 0, 0
        self.episode[over] += self.num_worlds
        ticks = np.full(self.num_worlds, self.ticks)
        ended = over & self.terminates
        return Step(reward, ended, over & ~ended, ticks, final_view, self.view(), episodes)

    def state_dict(self):
        return {"age": self.age, "earned": self.earned, "episode": self.episode}

    def load_state_dict(self, state):
        self.age, self.earned, self.episode = state["age"], state["earned"], state["episode"]
        return self.view()


def toy_trainer(make, out, *overrides):
    """The real trainer on worlds from `make()`."""
    settings = ["training.eval_freq=0", "training.checkpoint_freq=0", "tensorboard.enabled=no"]
    config = resolve({}, [*SMALL_NETWORK, *settings, *overrides])
    world = make()
    manager = MARLManager(config, world.spec)
    metrics = TrainingMetrics(config, out, world.spec)
    return Trainer(manager, world, make(), CheckpointManager(config, out), metrics)
