"""Tiny worlds with known answers, and shortcuts that several test files share."""

import multiprocessing
import os
import sys
from contextlib import closing
from tempfile import TemporaryFile

import numpy as np
import shapely
import torch
from shapely import affinity

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.contracts.spec import ActionKind, ActionSpec, Feature, WorldSpec
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.contracts.views import ArrayView
from opencda_marl.contracts.world import Episode, Step, World
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.runs.sweep import local
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.recordings import Recorded
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.road.road_map import default_map
from opencda_marl.worlds.traffic.trips import TALLY
from opencda_marl.worlds.traffic.vehicles.cars import CAR, DRIVING, QUEUED
from opencda_marl.worlds.traffic.vehicles.motion import place

_NETWORK = "lstm_hidden: 8, hidden_dims: [16, 16], batch_size: 16"
_REPLAY = f"{_NETWORK}, memory_size: 2000, warmup_steps: 200, train_freq: 64"
_SMALL = {
    "td3": _REPLAY,
    "sac": _REPLAY,
    "dqn": f"{_REPLAY}, target_update_freq: 4",
    "q_learning": "learning_rate: 0.5",
    "mappo": "lstm_hidden: 8, hidden_dims: [16, 16], n_steps: 128, batch_size: 64",
}
_EAGER = {
    "td3": ["MARL.td3={learning_rate_actor: 0.02, learning_rate_critic: 0.02, train_freq: 8}"],
    "sac": ["MARL.sac={learning_rate_actor: 0.02, learning_rate_critic: 0.02, train_freq: 8}"],
    "dqn": ["MARL.dqn={learning_rate: 0.02, train_freq: 8}"],
    "mappo": ["MARL.mappo={learning_rate_actor: 0.01, n_steps: 64, batch_size: 64}"],
}


def small(algorithm):
    """Overrides that choose an algorithm and make it tiny."""
    return [f"MARL.algorithm={algorithm}", f"MARL.{algorithm}={{{_SMALL[algorithm]}}}"]


SMALL_NETWORK = [*small("td3"), "training.device=cpu", "training.precision=float32"]
# A whole run at the intersection in under a second.
TINY = [
    *SMALL_NETWORK,
    "env.num_worlds=4",
    "env.max_steps=100",
    "env.drain_steps=260",
    "training.total_timesteps=2400",
    "training.eval_freq=1200",
    "training.checkpoint_freq=600",
    "evaluation.episodes=2",
    "evaluation.validation_episodes=2",
]


def tiny_config(*overrides, preset="td3_guided"):
    """That preset has the algorithm's plain defaults, which the others change."""
    return resolve(preset, [*TINY, *overrides])


def brief_run(algorithm, out, *overrides, timesteps=200, **arguments):
    """A tiny learner in an outside environment."""
    settings = [
        *small(algorithm),
        "env.num_worlds=2",
        f"training={{total_timesteps: {timesteps}, eval_freq: {timesteps // 2}, device: cpu}}",
        "evaluation={episodes: 4, validation_episodes: 2}",
        "tensorboard.enabled=no",
        *_EAGER.get(algorithm, ()),
        *overrides,
    ]
    config = {"name": "brief", "env": {"name": "gymnasium:CartPole-v1"}}
    return marl.train(config, settings, out=out, progress=False, **arguments)


def world_of(name, **settings):
    return make_world(resolve({"env": {"name": name, "num_worlds": 1} | settings}).env)


class Constant:
    def __init__(self, speed):
        self.speed = speed

    def act(self, view):
        return np.full((len(view.agent_ids), 1), self.speed)


FLAT_OUT, PARKED = Constant(65 / 3.6), Constant(0.0)


def route_index(name, road=None):
    return (road or default_map()).route_names.tolist().index(name)


def scripted_world(arrivals, *, training=False, **settings):
    """One world whose first episode has just these (route, tick) arrivals, and its first view."""
    config = IntersectionConfig(**{"num_worlds": 1, "rate_vph": 0, "max_steps": 100} | settings)
    world = make_world(config, training=training)
    world.reset(0)
    fleet = np.zeros((1, len(arrivals)), CAR)
    fleet["status"] = QUEUED
    fleet["route"] = [route_index(route) for route, _ in arrivals]
    fleet["demand_tick"] = [tick for _, tick in arrivals]
    state = world.state_dict() | {"fleet": fleet, "tally": np.zeros(fleet.shape, TALLY)}
    return world, world.load_state_dict(state)


def world_with_arrivals(arrivals, *, people=(), section=None, **settings):
    """The same by the world's own start of an episode, so that it draws drivers and messages.

    `people` are the places in `arrivals` of the cars that people drive, and `section` is
    `env.people`.
    """
    usual = {"num_worlds": 1, "max_steps": 1 + max(tick for _, tick in arrivals)}
    world = make_world(
        IntersectionConfig(
            **usual | {"automated_share": int(not people), "people": section or {}} | settings
        )
    )
    cars = np.zeros(len(arrivals), CAR)
    cars["status"], cars["demand_tick"] = QUEUED, [tick for _, tick in arrivals]
    cars["route"] = [route_index(route, world.road) for route, _ in arrivals]
    world.demand.recorded = Recorded(cars, [])
    world.reset(0)
    world.fleet["person"][0] = np.isin(np.arange(len(cars)), people)
    return world, world.load_state_dict(world.state_dict())


def traces(world, view, policy=PARKED):
    """The first episode of a single world: [decisions, slots] of cars, and the episode."""
    fleets = []
    while not (step := world.step(policy.act(view))).episodes:
        view = step.view
        fleets.append(world.fleet[0].copy())
    return np.array(fleets), step.episodes[0]


def play_episode(world, view, policy):
    """Every step up to the end of the first episode."""
    steps = []
    while not (steps and steps[-1].episodes):
        steps.append(world.step(policy.act(view)))
        view = steps[-1].view
    return steps


def view_of(*placed):
    """A view of cars given as (route, distance, speed)."""
    road = default_map()
    cars = np.zeros(len(placed), CAR)
    for car, (route, distance, speed) in zip(cars, placed, strict=True):
        car["status"], car["route"] = DRIVING, route_index(route)
        car["distance"], car["speed"] = distance, speed
        place(car, road.routes.points)
    rows = np.arange(len(cars))
    return TrafficView(Scene(road, cars, np.array([0, len(cars)])), rows, rows)


def polygon(x, y, heading, length=4.6, width=1.9):
    """A box made by Shapely, which shares no code with the kernels."""
    box = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    return affinity.translate(affinity.rotate(box, heading, (0, 0), use_radians=True), x, y)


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


def same_weights(a, b):
    return a.keys() == b.keys() and all(
        torch.equal(torch.as_tensor(a[name]), torch.as_tensor(b[name])) for name in a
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


def forked(function, argument, meanwhile=None):
    """Call a function that exits, in a copy of this process. Gives the status, stdout and stderr.

    The copy has this one's libraries and kernels, so it starts at once.
    """
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:

        def call():
            sys.stdout, sys.stderr = out, err
            os.dup2(out.fileno(), 1), os.dup2(err.fileno(), 2)
            function(argument)

        child = multiprocessing.get_context("fork").Process(target=call)
        child.start()
        try:
            if meanwhile:
                meanwhile(child.pid)
            child.join(120)
        finally:
            child.kill()
        out.seek(0), err.seek(0)
        return child.exitcode, out.read(), err.read()


def play(driver, **settings):
    config = IntersectionConfig(**{"num_worlds": 2, "max_steps": 400, "rate_vph": 250} | settings)
    with closing(make_world(config)) as world:
        policy = make_driver(driver, config, world=world) if isinstance(driver, str) else driver
        return evaluate(world, policy, 2, seed=1).summary


class ForkedWorker:
    """In place of the `Popen` of a sweep's worker, which would import torch all over again."""

    def __init__(self, _command, **_options):
        (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(to_it, "wb"), os.fdopen(from_it, "rb")
        self.pid = os.fork()
        if not self.pid:
            try:
                os.dup2(its_input, 0), os.dup2(its_output, 1)
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))
                sys.stdin, sys.stdout = open(0), open(2, "w")  # noqa: SIM115
                local._work()
            finally:
                os._exit(0)
        os.close(its_input), os.close(its_output)

    def wait(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
