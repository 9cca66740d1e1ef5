"""The parts that make learning without a planner quick."""

import numpy as np
import pandas as pd
import pytest
import torch

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.contracts.observation.observer import KERNEL_FROM_VALUES, Scaler
from opencda_marl.contracts.progress import Reporter
from opencda_marl.contracts.spec import Column
from opencda_marl.core.marl.buffers.prioritized import PrioritizedReplayBuffer
from opencda_marl.core.marl.buffers.rollout import draw_by_advantage, successors
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import ConfigError
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.worlds import make_world
from tests.helpers.runs import TINY, same_weights
from tests.helpers.worlds import transitions

TOP_KMH = 65


def played(preset, *overrides, steps=30):
    config = resolve(preset, ["env={num_worlds: 3, rate_vph: 900}", *overrides])
    manager, world = MARLManager(config), make_world(config.env, training=True)
    view = world.reset(0)
    for _ in range(steps):
        step = world.step((decision := manager.explore(view)).world_actions)
        manager.record(decision, step)
        view = step.view
    return manager.algorithm


def at_speed(algorithm, kmh):
    return algorithm.layout.row([2 * kmh / TOP_KMH - 1, *[0] * 7])


def test_drawn_rows_are_mostly_those_that_teach_and_their_weighted_mean_is_unbiased():
    rng = np.random.default_rng(0)
    advantage = rng.standard_normal(400) * np.where(np.arange(400) < 20, 50, 1)
    quantity, means, drawn = np.arange(400.0), [], []
    for _ in range(1500):
        rows, weights = draw_by_advantage(advantage, 0.25, rng)
        means.append(np.mean(weights * quantity[rows]))
        drawn.append((len(rows), np.count_nonzero(rows < 20)))
    assert np.mean(means) == pytest.approx(quantity.mean(), rel=0.015)
    assert np.mean(drawn, axis=0) == pytest.approx([100, 19.5], abs=1)
    assert len(draw_by_advantage(np.zeros(400), 0.25, rng)[0]) == pytest.approx(100, abs=30)


def test_a_row_s_successor_is_the_next_of_its_own_life():
    rows = transitions([0] * 5, [7, 8, 7, 8, 7], terminated=[False, True, False, False, False])
    assert successors(rows).tolist() == [2, -1, 4, -1, -1]


def test_scores_kept_from_acting_are_those_of_a_fresh_pass():
    mappo = played("mappo", "MARL.mappo.normalize_values=false")
    rows = mappo.buffer.contents()
    kept, fresh = (mappo.prepare(rows)[0] for _ in range(2))  # the first uses them up
    for ours, plain in zip(kept[:-1], fresh[:-1], strict=True):
        assert torch.allclose(ours, plain, atol=1e-4)
    with torch.no_grad():
        outputs, values = mappo.online(kept.observation)
        assert torch.equal(outputs, mappo.online.actor(kept.observation))
        assert torch.equal(values, mappo.online.critic(kept.observation))
    assert len(set(map(id, mappo.online.parameters()))) == len(mappo.weights()) - 2


def test_choices_that_give_one_target_add_their_chances():
    mappo = MARLManager(resolve("mappo", ["MARL.mappo.speed_changes_mps=[-4, 0, 2]"])).algorithm
    chances = np.array([0.1, 0.3, 0.6])
    with torch.no_grad():
        mappo.online.actor[1][-1].weight.zero_()
        mappo.online.head.bias[:] = torch.tensor(np.log(chances))
    assert mappo.select_action(at_speed(mappo, 36)[0], training=False) == pytest.approx(
        3.6 * (chances @ [6, 10, 12]), abs=1e-3
    )
    drawn = mappo.spec.action.to_world(mappo.act(at_speed(mappo, 0).repeat(4000, 0), explore=True))
    assert np.mean(drawn == 0) == pytest.approx(0.4, abs=0.03)
    for kmh, target in ((0, 0), (36, 36), (36, 60)):
        mappo.store_transition(at_speed(mappo, kmh)[0], target, 0, at_speed(mappo, kmh)[0], True)
    rollout, _ = mappo.prepare(mappo.buffer.drain())
    assert rollout.log_probability.exp().numpy() == pytest.approx([0.4, 0.3, 0.6], abs=1e-5)


@pytest.mark.parametrize("preset", ["td3_simple_v4", "sac"])
def test_an_off_policy_learner_stores_a_caller_s_target_as_a_change_of_speed(preset):
    name = preset.split("_")[0]
    settings = f"MARL.{name}={{speed_changes_mps: [-6, 2], n_step: 1, warmup_steps: 0}}"
    learner = MARLManager(resolve(preset, [settings])).algorithm
    state = at_speed(learner, 36)[0]
    assert 3.6 * 4 <= learner.select_action(state) <= 3.6 * 12
    for target in (3.6 * 4, 36, 65):
        learner.store_transition(state, target, 0, state, True)
    assert learner.buffer.contents().action.ravel() == pytest.approx([-1, 0.5, 1], abs=1e-5)


def test_new_rows_can_be_prioritised_by_their_reward():
    buffer = PrioritizedReplayBuffer(8, np.random.default_rng(0), 1, epsilon=1, by_reward=True)
    buffer.add(transitions([0.0, -8.0, 0.0]))
    assert buffer.tree.leaves[:3].tolist() == [1, 9, 1]


def test_the_scaling_kernel_agrees_with_numpy():
    scale, rng = Scaler([Column("", -3, 5), Column("", 0, 0.1)]), np.random.default_rng(0)
    values, counts = (
        rng.normal(0, 3, (KERNEL_FROM_VALUES, 3, 2)),
        rng.integers(4, size=KERNEL_FROM_VALUES),
    )
    values[0, 0], counts[0] = (np.inf, -np.inf), 1
    many, few = np.zeros((KERNEL_FROM_VALUES, 8), np.float32), np.zeros((99, 8), np.float32)
    scale.write(many, 1, values, counts)
    scale.write(few, 1, values[:99], counts[:99])
    assert np.array_equal(many[:99], few)
    assert many[0].tolist() == [0, 1, -1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("preset", ["td3_simple_v4", "sac", "mappo"])
def test_a_preset_s_speed_changes_give_way_and_the_user_s_are_refused(preset):
    name = preset.split("_")[0]
    without_speed = "MARL.state_dim=", f"MARL.{name}.features=[turn]"
    assert resolve(preset, without_speed).MARL.settings.speed_changes_mps is None
    with pytest.raises(ConfigError, match="needs `speed` among the features"):
        resolve(preset, [*without_speed, f"MARL.{name}.speed_changes_mps=[-1, 1]"])


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["td3_simple_v4", "mappo"])
def test_a_stopped_run_of_these_presets_ends_as_if_never_stopped(tmp_path, preset):
    class Stopper(Reporter):
        saves = 0

        def saved(self):
            self.saves += 1
            if self.saves == 3:
                raise KeyboardInterrupt

    short = [
        *(key for key in TINY if not key.startswith("MARL.algorithm")),
        "MARL.mappo.n_steps=500",
    ]
    short += ["env.rate_vph=1800", "training.total_timesteps=7000"]
    whole = marl.train(preset, short, out=tmp_path / "whole", progress=False)
    with pytest.raises(KeyboardInterrupt):
        marl.train(preset, short, out=tmp_path / "parts", progress=Stopper())
    parts = marl.train(preset, short, out=tmp_path / "parts", progress=False)
    assert same_weights(*(Checkpoint.read(r.paths.latest).policies["main"] for r in (whole, parts)))
    curves = [
        pd.read_csv(r.paths.metrics / "progress.csv").drop(columns="wall_s") for r in (whole, parts)
    ]
    assert (curves[0].equals(curves[1]), len(curves[0]) > 1) == (True, True)
