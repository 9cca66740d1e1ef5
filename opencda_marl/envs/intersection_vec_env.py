"""The intersection as a Stable-Baselines3 `VecEnv`, in which each environment is one car's seat."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from opencda_marl.contracts.formats import grouped
from opencda_marl.contracts.kind import MAX_EVALUATION_WORLDS
from opencda_marl.contracts.world import Step, View
from opencda_marl.envs.intersection_setup import Setup
from opencda_marl.envs.seats import Seats
from opencda_marl.errors import ConfigError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.support.seeding import Stream, derive_seed
from opencda_marl.worlds.records import widened
from opencda_marl.worlds.traffic.kind import Intersection
from opencda_marl.worlds.traffic.kind.size import agents_at_once
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED
from opencda_marl.worlds.traffic.world import IntersectionWorld

DEFAULTS = {"decision_ticks": 10, "stagger_starts": True}
# With the usual weights, PPO settles for driving flat out. These are small, as SB3 does not
# normalise its values.
REWARD = {
    **{"arrival": 0, "collision": -10, "stuck": -9, "closeness": -4, "hard_braking": -0.1},
    **{"delay": -0.1, "junction_delay": -0.3, "standing": -0.2},
}
SPEED_CHANGES_MPS = (-4.0, 0.0, 2.3)  # for the actions -1, 0 and 1
MOST_SEATS, MOST_WORLDS, MOST_STEPS_TO_FILL = 32_768, 8192, 5000


class IntersectionVecEnv(VecEnv):
    """An action from -1 to 1 changes the car's speed. `settings` are the keys of an `env` section.

    When a trip ends, its seat goes to another car. A trip is also cut off, as by a time limit,
    when its world is paused. Only a whole trip gives the infos `episode` and `is_success`.
    """

    def __init__(
        self,
        num_envs: int = 256,
        *,
        features: Sequence[str] | None = None,
        context_features: Sequence[str] | None = None,
        max_neighbours: int = 4,
        **settings: Any,
    ) -> None:
        name, self.render_mode = type(self).__name__, None
        if "num_worlds" in settings:
            raise ConfigError(f"{name} chooses num_worlds itself; give num_envs")
        if isinstance(reward := settings.get("reward", {}), Mapping):
            settings["reward"] = {**REWARD, **reward}
        self._setup = Setup(name, DEFAULTS | settings, features, context_features, max_neighbours)
        config = self._setup.config
        if not (isinstance(num_envs, int | np.integer) and 1 <= num_envs <= MOST_SEATS):
            raise ConfigError(f"num_envs must be from 1 to {MOST_SEATS:,}; got {num_envs!r}")
        if config.simulator != "embedded":
            raise ConfigError(f"{name} pauses worlds, which only the embedded simulator can")
        cars = agents_at_once(config.model_copy(update={"num_worlds": 1}), {})
        if not cars or (worlds := _worlds_for(num_envs / cars)) > MOST_WORLDS:
            raise ConfigError(f"there are too few automated cars to fill {num_envs} environments")
        config = config.model_copy(update={"num_worlds": worlds})
        self._world = IntersectionWorld(config, training=True)
        self._stand_in = Intersection(config).driver("map_rule", None, 0)
        self.decisions = self.stand_in_decisions = 0  # of seated cars, and of those without a seat
        super().__init__(num_envs, self._setup.observation_space, spaces.Box(-1, 1, (1,)))

    def reset(self) -> np.ndarray:
        self._seats = Seats(self.num_envs, self._world.num_worlds)
        self._trips = np.zeros((self._world.num_worlds, 0, 2))  # by slot: the return and the length
        view = self._setup.reset(self._world, self._seeds[0], None)
        self._reset_seeds()
        return self._seat(view)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        world, view, places = self._world, self._view, self._places
        if np.size(self._actions) != self.num_envs:
            raise ValueError(f"give {self.num_envs} actions; got shape {np.shape(self._actions)}")
        acting = np.flatnonzero(~self._seats.paused[world.driving[0]])
        slots, rows = tuple(each[places] for each in world.driving), np.searchsorted(acting, places)
        targets = np.zeros((len(acting), 1))
        if len(acting) > self.num_envs:
            targets = self._stand_in.act(view.only(acting))
        targets[rows] = self._targets(view.only(places), self._actions)
        self.decisions += self.num_envs
        self.stand_in_decisions += len(acting) - self.num_envs

        world.pause(self._seats.paused)
        step, seated = world.step(targets), self._seats.cars
        final = step.final_view
        assert isinstance(final, TrafficView)
        rewards, terminated = step.reward[rows], step.terminated[rows]
        self._trips = widened(self._trips, world.fleet.shape[1])
        self._trips[slots] += np.column_stack([rewards, np.ones(len(rows))])
        trips, ended = self._trips[slots], terminated | step.truncated[rows]
        self._forget_trips(step)
        arrived = final.scene.cars["status"][final.rows[rows]] == ARRIVED
        observations = self._seat(step.view)
        dones = (self._seats.cars != seated) | (self._view is not step.view)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        last = self._observe(final.only(rows[dones]))
        for seat, observation in zip(np.flatnonzero(dones).tolist(), last, strict=True):
            infos[seat] = {
                "terminal_observation": observation,
                "TimeLimit.truncated": not terminated[seat],
            }
            if ended[seat]:
                infos[seat]["episode"] = {"r": float(trips[seat, 0]), "l": int(trips[seat, 1])}
                infos[seat]["is_success"] = bool(arrived[seat])
        return observations, rewards.astype(np.float32), dones, infos

    def evaluate(self, model: Any, episodes: int = 100, seed: int = 0) -> dict[str, Any]:
        """The metrics of a test, in which the model's best actions drive every car.

        The episodes are those that `opencda_marl.evaluate` plays for that `seed`.
        """

        def act(view: TrafficView) -> np.ndarray:
            if not len(view.agent_ids):
                return np.zeros((0, 1))
            observations = self._observe(view)
            if normaliser := getattr(model, "get_vec_normalize_env", lambda: None)():
                observations = normaliser.normalize_obs(observations)
            return self._targets(view, model.predict(observations, deterministic=True)[0])

        if episodes < 1:
            raise ValueError(f"episodes must be at least 1; got {episodes}")
        worlds = {"num_worlds": min(episodes, MAX_EVALUATION_WORLDS)}
        with closing(IntersectionWorld(self._setup.config.model_copy(update=worlds))) as world:
            tested = evaluate(
                world, SimpleNamespace(act=act), episodes, derive_seed(seed, Stream.TEST)
            )
        return grouped(tested.summary)

    def close(self) -> None:
        self._world.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        raise AttributeError(f"a seat is no environment of its own, so it has no {method_name}")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """It does a `Monitor`'s job, so that `evaluate_policy` counts only whole trips."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _seat(self, view: Any) -> np.ndarray:
        """While the roads are too empty to fill the seats, as at the start, the stand-in drives."""
        for _ in range(MOST_STEPS_TO_FILL):
            if len(view.agent_ids) >= self.num_envs:
                self._view: TrafficView = view
                self._places = self._seats.fill(view.agent_ids, self._world.driving[0])
                return self._observe(view.only(self._places))
            self.stand_in_decisions += len(view.agent_ids)
            self._seats.cars = np.full(self.num_envs, -1)
            targets = self._stand_in.act(view) if len(view.agent_ids) else np.zeros((0, 1))
            step = self._world.step(targets)
            self._forget_trips(step)
            view = step.view
        raise ConfigError(f"the roads never hold enough cars for {self.num_envs} environments")

    def _forget_trips(self, step: Step) -> None:
        for episode in step.episodes:
            self._trips[episode.index % self._world.num_worlds] = 0

    def _observe(self, view: View) -> np.ndarray:
        """With the nearest neighbour first, so that a plain network finds it in one place."""
        observer = self._setup.observer
        rows, layout = observer.observe(view), observer.layout
        if layout.max_neighbours:
            _, neighbours, counts = layout.split(rows)
            order = (
                counts.astype(np.int64)[:, None] - 1 - np.arange(layout.max_neighbours)
            ) % layout.max_neighbours
            neighbours[:] = neighbours[np.arange(len(rows))[:, None], order]
        return rows

    def _targets(self, view: View, actions: np.ndarray) -> np.ndarray:
        changes = np.interp(np.reshape(actions, (-1, 1)), (-1, 0, 1), SPEED_CHANGES_MPS)
        return (view.feature("speed") + changes).clip(0, self._world.spec.action.high[0])


def _worlds_for(running: float) -> int:
    """Enough to have some to resume, even when by chance or by fast driving they hold few cars."""
    return max(math.ceil(1.3 * running + 2.3 * math.sqrt(running)), 6)
