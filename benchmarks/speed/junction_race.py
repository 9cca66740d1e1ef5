"""How soon `mappo` and Stable-Baselines3's PPO get 99% of the cars through, at 300 vph.

Both have the same simulator, traffic mix, observations, speed changes and reward. SB3 has its own
MlpPolicy and Adam. The clocks run only while training, and a race ends at its time limit.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from opencda_marl.config import resolve
from opencda_marl.contracts import View
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_world

GOAL, EPISODES, CHECKS = 0.99, 50, 25
SEATS, WORLDS, SB3_ROLLOUT = 512, 64, 64

Result = dict[str, float | None]


class Seats(VecEnv):
    """SB3 needs a fixed number of agents, so each car takes a seat that another has left.

    The policy also drives the cars without a seat, but does not learn from them.
    """

    def __init__(self, seed: int) -> None:
        config = resolve("mappo", [f"env.num_worlds={WORLDS}"])
        self.manager = MARLManager(config)
        layout, changes = self.manager.extractor.layout, config.MARL.mappo.speed_changes_mps
        self.manager.extractor.skip_critic_state()
        self.width, self.first_seed = layout.local_size, seed
        self.world = make_world(config.env, training=True, mix=config.training.mix)
        self.model: Any = None
        super().__init__(SEATS, spaces.Box(-1, 12, (self.width,)), spaces.Discrete(len(changes)))

    def observe(self, view: View) -> np.ndarray:
        return self.manager.extractor.observe(view)[:, : self.width]

    def act(self, view: View) -> np.ndarray:
        """In a test, each car takes its mean target, as it does with `mappo`."""
        if not len(rows := self.observe(view)):
            return np.zeros((0, 1))
        policy = self.model.policy
        chances = policy.get_distribution(policy.obs_to_tensor(rows)[0]).distribution.probs
        targets = self.manager.algorithm.policy.action_map.all_actions(torch.from_numpy(rows))
        mean = (chances.detach() * targets).sum(dim=1, keepdim=True)
        return self.manager.spec.action.to_world(mean.numpy())

    def reset(self) -> np.ndarray:
        self.cars = np.full(SEATS, -1)
        return self._seat(self.world.reset(self.first_seed))

    def _seat(self, view: View) -> np.ndarray:
        self.rows, ids = self.observe(view), view.agent_ids
        free = np.flatnonzero(~np.isin(self.cars, ids))
        standing = np.flatnonzero(~np.isin(ids, self.cars))
        newest = standing[view.feature("time_on_road")[standing, 0].argsort()][: len(free)]
        self.cars[free] = -1
        self.cars[free[: len(newest)]] = ids[newest]
        self.taken, order = self.cars >= 0, ids.argsort()
        self.places = order[np.searchsorted(ids, self.cars[self.taken], sorter=order)]
        seen = np.zeros((SEATS, self.width), np.float32)
        seen[self.taken] = self.rows[self.places]
        return seen

    def step_async(self, actions: np.ndarray) -> None:
        self.choices = np.full(len(self.rows), -1)
        self.choices[self.places] = actions[self.taken]
        if (unseated := self.choices < 0).any():
            self.choices[unseated] = self.model.predict(self.rows[unseated])[0]

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict]]:
        targets = self.manager.algorithm.decision_of(self.rows, self.choices[:, None]).actions
        step = self.world.step(self.manager.spec.action.to_world(targets))
        rewards, done = np.zeros(SEATS, np.float32), np.ones(SEATS, bool)
        rewards[self.taken] = step.reward[self.places] / 10  # SB3 does not scale its values
        done[self.taken] = (step.terminated | step.truncated)[self.places]
        return self._seat(step.view), rewards, done, [{}] * SEATS

    def get_attr(self, *_: Any, **__: Any) -> list[Any]:
        return [None] * SEATS

    def _unused(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError

    close = set_attr = env_method = env_is_wrapped = _unused


def race(train_on: Callable[[float], None], policy: Any, limit_s: float) -> Result:
    """`train_on` trains for one rollout, and is told what share of the time limit has passed."""
    tests = make_world(resolve("mappo", [f"env.num_worlds={EPISODES}"]).env)
    spent, checked, best = 0.0, 0, 0.0
    while spent < limit_s and best < GOAL:
        started = time.perf_counter()
        train_on(spent / limit_s)
        spent += time.perf_counter() - started
        if spent / limit_s * CHECKS >= checked + 1:
            checked += 1
            best = max(best, evaluate(tests, policy, EPISODES, 1).summary["success_rate"])
    return {"success": best, "seconds": spent, "reached": spent if best >= GOAL else None}


def ours(seed: int, limit_s: float) -> Result:
    manager = MARLManager(config := resolve("mappo", [f"training.seed={seed}"]))
    world = make_world(config.env, training=True, mix=config.training.mix)
    views, learner = [world.reset(seed)], manager.algorithm

    def train_on(_: float) -> None:
        learner.progress = world.progress = learner.timesteps / config.training.total_timesteps
        while not learner.updates_due():
            step = world.step((decision := manager.explore(views.pop())).world_actions)
            manager.record(decision, step)
            views.append(step.view)
        manager.update()

    return race(train_on, manager, limit_s)


def sb3(seed: int, limit_s: float) -> Result:
    seats, own = Seats(seed), resolve("mappo").MARL.mappo
    settings = {"gamma": own.gamma**5, "gae_lambda": own.gae_lambda, "ent_coef": own.entropy_coef}
    settings |= {"n_steps": SB3_ROLLOUT, "batch_size": own.batch_size, "n_epochs": own.ppo_epochs}
    settings |= {"learning_rate": 1e-3, "policy_kwargs": {"net_arch": [128, 128]}}
    seats.model = model = PPO("MlpPolicy", seats, seed=seed, device="cpu", **settings)

    def train_on(share: float) -> None:
        seats.world.progress = share
        model.learn(SEATS * SB3_ROLLOUT, reset_num_timesteps=False)

    return race(train_on, seats, limit_s)


def racer(who: str, limit_s: float, seed: int) -> Result:
    return {"ours": ours, "sb3": sb3}[who](seed, limit_s)
