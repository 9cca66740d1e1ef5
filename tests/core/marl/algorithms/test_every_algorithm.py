"""What holds for all five learners."""

import dataclasses

import numpy as np
import pytest
import torch

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.contracts.spec import ActionKind, ActionSpec
from opencda_marl.contracts.teams import EVERYONE
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.marl_manager import JointDecision, MARLManager
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import ConfigError, RunError
from opencda_marl.worlds import make_world
from tests.helpers.runs import same_weights, small, tiny_config
from tests.helpers.worlds import ToyWorld, toy_trainer

pytestmark = pytest.mark.parametrize("name", SECTIONS)

ACTOR_CRITIC = "train_freq: 8, tau: 0.3, learning_rate_critic: 0.01, learning_rate_actor: 0.003"
QUICK = {
    "td3": f"{ACTOR_CRITIC}, batch_size: 64",
    "sac": f"{ACTOR_CRITIC}, batch_size: 64, init_alpha: 1e-4, auto_entropy_tuning: no",
    "dqn": "train_freq: 8, learning_rate: 0.01, target_update_freq: 5, batch_size: 64",
    "q_learning": "learning_rate: 0.3",
    "mappo": "n_steps: 64, learning_rate_critic: 0.01, learning_rate_actor: 0.003",
}
SPEED = ActionSpec(ActionKind.CONTINUOUS, (0.0,), (15.0,), unit="m/s")


def quick(name):
    return [*small(name), f"MARL.{name}={{{QUICK[name]}}}"]


@pytest.mark.slow_unless(value=[1 / 0.19])
@pytest.mark.parametrize(
    ("world", "value"),
    [
        pytest.param({"lengths": [5] * 8}, 10, id="cut off every five steps"),
        pytest.param({"lengths": [1] * 8, "terminates": True}, 1, id="terminated at each step"),
        pytest.param({"lengths": [5] * 8, "ticks": 2}, 1 / 0.19, id="steps of two ticks"),
    ],
)
def test_the_value_of_one_state_with_reward_1(tmp_path, name, world, value):
    settings = [*quick(name), "training.total_timesteps=2560", f"MARL.{name}.gamma=0.9"]
    trainer = toy_trainer(lambda: ToyWorld(**world, action=SPEED), tmp_path, *settings)
    reports, update = [], trainer.algorithm.update
    trainer.algorithm.update = lambda: reports.append(update()) or reports[-1]
    trainer.train()
    values = [v for key, v in reports[-1].items() if key.endswith("_mean")]
    assert values
    assert values == pytest.approx([value] * len(values), rel=0.03)


def car(speed, lane_y):
    return {"position_x": -40.0, "position_y": lane_y, "heading_angle": 0.0, "speed": speed}


@pytest.mark.slow_unless(name=["q_learning"])
def test_a_callers_own_interleaved_loop_over_dicts_learns(name):
    """The slow car is paid for speeding up, and the fast one for slowing down."""
    manager, rng = (
        MARLManager(tiny_config(*quick(name), "env.cues=right_of_way")),
        np.random.default_rng(0),
    )
    cars, paid = {"slow": car(5, 1.75), "fast": car(55, 8.75)}, {"slow": 1, "fast": -1}
    for _ in range(250):
        actions = {agent: manager.select_action(cars, agent) for agent in rng.permutation([*cars])}
        assert all(type(action) is float for action in actions.values())
        for agent in rng.permutation([*cars]):
            reward = paid[agent] * actions[agent] / 65
            manager.store_transition(cars, agent, actions[agent], reward, {}, done=True)
        manager.update()
    slow, fast = (manager.select_action(cars, agent, training=False) for agent in cars)
    assert fast < 20 < 45 < slow


def stored_rows(algorithm):
    """In an order of their own, without what follows an end, which no target reads."""
    rows = algorithm.buffer.contents()
    after = rows.next_observation * (rows.discount > 0)[:, None]
    table = np.column_stack([*rows[:3], after, rows.discount, rows.last])
    return table[np.lexsort([rows.reward, rows.discount, rows.action[:, 0]])]


@pytest.mark.slow_unless(name=["td3"])
def test_one_episode_is_stored_alike_through_dicts_and_through_the_batched_path(name):
    scenario = {"rate_vph": 1200, "lane_choice": "any", "max_steps": 60, "drain_steps": 400}
    scenario |= {"decision_ticks": 5, "cues": "gaps", "reward": {"report_shaping": True}}
    config = tiny_config(*small(name), f"env={scenario}", "env.num_worlds=1")
    batched, single = MARLManager(config), MARLManager(config)
    world, env, rng = make_world(config.env), IntersectionEnv(**scenario), np.random.default_rng(0)
    view, _ = world.reset(5), env.reset(seed=5)
    while not batched.algorithm.episodes:
        speeds = rng.uniform(12, 18, (len(view.agent_ids), 1))
        actions = world.spec.action.to_learner(speeds)
        step = world.step(speeds)
        decision = Decision(batched.extractor.observe(view), actions)
        batched.record(JointDecision({EVERYONE: decision}, speeds), step)
        view = step.view
        if len(speeds):
            before, kmh = env.vehicle_data(), dict(zip(env.agents, 3.6 * speeds[:, 0], strict=True))
            _, rewards, terminated, truncated, _ = env.step(kmh)
            for a in rng.permutation([*kmh]):
                after, ends = env.vehicle_data(), (terminated[a], truncated[a])
                single.store_transition(before, a, kmh[a], rewards[a], after, *ends)
    assert env.metrics["collision_rate"] > 0 < env.metrics["success_rate"]
    assert len(single.algorithm.buffer) == single.algorithm.timesteps > 200
    np.testing.assert_allclose(
        stored_rows(single.algorithm), stored_rows(batched.algorithm), atol=1e-4
    )


def play(manager, steps, seed=0):
    world = make_world(manager.config.env, training=True)
    view, reports = world.reset(seed), []
    for _ in range(steps):
        decision = manager.explore(view, world.warmup_policy())
        step = world.step(decision.world_actions)
        manager.record(decision, step)
        view = step.view
        reports += [manager.update() for _ in range(manager.algorithm.updates_due())]
    return reports


@pytest.mark.slow_unless(name=["dqn", "q_learning"])
def test_a_loaded_learner_carries_on_exactly(tmp_path, name):
    config = tiny_config(*small(name), "env.rate_vph=2000")
    first = MARLManager(config)
    assert play(first, 30)
    checkpoints = CheckpointManager(config, tmp_path)
    checkpoints.save(first.algorithm, episode=1, reward=0.0)
    assert torch.load(checkpoints.paths.latest, weights_only=True)["format_version"] == 9
    second = MARLManager(tiny_config(*small(name), "env.rate_vph=2000", "training.seed=1"))
    checkpoints.load(second.algorithm)
    assert play(first, 30, seed=1) == play(second, 30, seed=1) != []
    assert same_weights(first.algorithm.weights(), second.algorithm.weights())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")], ids=" to ".join)
def test_a_checkpoint_from_another_device_loads_and_updates(tmp_path, name, devices):
    first, second = (
        MARLManager(tiny_config(*small(name), "env.rate_vph=2000", f"training.device={device}"))
        for device in devices
    )
    play(first, 30)
    first.algorithm.save(tmp_path / "moved.pth")
    second.algorithm.load(tmp_path / "moved.pth")
    expected, got = (play(manager, 30, seed=1)[0] for manager in (first, second))
    assert got == pytest.approx(expected, rel=0.02, abs=1e-3)


def test_no_cars_at_all_is_no_trouble(name):
    manager = MARLManager(tiny_config(*small(name), "env.rate_vph=1e-9", "env.num_worlds=2"))
    assert play(manager, 12) == []
    assert (manager.update(), manager.algorithm.episodes) == ({}, 2)


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_weights(tmp_path, name):
    world = ToyWorld([5] * 4, action=SPEED, reward=lambda _: np.full(4, np.nan))
    trainer = toy_trainer(lambda: world, tmp_path, *small(name))
    with pytest.raises(RunError, match="critic_loss is nan"):
        trainer.train()
    weights = trainer.algorithm.weights().values()
    assert all(torch.as_tensor(weight).isfinite().all() for weight in weights)


@pytest.mark.parametrize(
    ("kind", "size", "served_by"),
    [
        (ActionKind.CONTINUOUS, 1, {"td3", "sac", "mappo"}),
        (ActionKind.CONTINUOUS, 2, {"td3", "sac", "mappo"}),
        (ActionKind.DISCRETE, 1, {"dqn", "q_learning", "mappo"}),
        (ActionKind.DISCRETE, 2, {"mappo"}),
    ],
)
def test_an_action_kind_is_served_or_refused_at_the_start(name, kind, size, served_by):
    action = ActionSpec(kind, (3,) * size, (5,) * size)
    config, spec = tiny_config(*small(name)), dataclasses.replace(ToyWorld([1]).spec, action=action)
    if name not in served_by:
        with pytest.raises(ConfigError, match=f"{name} cannot take {kind}"):
            MARLManager(config, spec)
        return
    chosen = np.atleast_1d(MARLManager(config, spec).select_action({0: [0.5]}, 0))
    assert (chosen.shape, chosen.dtype.kind == "i") == ((size,), kind is ActionKind.DISCRETE)
    assert ((chosen >= 3) & (chosen <= 5)).all()
