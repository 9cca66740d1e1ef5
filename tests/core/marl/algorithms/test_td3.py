import copy

import numpy as np
import pytest
import torch

from opencda_marl.core.marl.algorithms.off_policy import Batch
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.worlds import make_world
from tests.helpers.runs import same_weights, tiny_config
from tests.helpers.worlds import ToyWorld, toy_trainer

QUICK = [
    "training.total_timesteps=4000",
    "MARL.td3.train_freq=8",
    "MARL.td3.tau=0.3",
    "MARL.td3.learning_rate_critic=0.01",
    "MARL.td3.learning_rate_actor=0.003",
    "MARL.td3.batch_size=64",
]


def experienced(*overrides):
    """A TD3 with a few hundred transitions from the intersection, and no update yet."""
    manager = MARLManager(tiny_config("env.rate_vph=900", *overrides))
    world = make_world(manager.config.env, training=True)
    view = world.reset(0)
    while manager.algorithm.timesteps < 600:
        decision = manager.explore(view, world.warmup_policy())
        step = world.step(decision.world_actions)
        manager.record(decision, step)
        view = step.view
    return manager.algorithm


def weights_of(module):
    return copy.deepcopy(module.state_dict())


def test_normalised_rewards_give_values_in_the_worlds_own_units(tmp_path):
    def world():
        return ToyWorld([1] * 8, terminates=True, reward=lambda _: np.full(8, -500.0))

    settings = ["MARL.td3.normalize_rewards=yes", "training.total_timesteps=1000"]
    trainer = toy_trainer(world, tmp_path, *QUICK, *settings)
    trainer.train()
    assert trainer.manager.update()["q1_mean"] == pytest.approx(-500, rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["MARL.td3.use_per=no", "MARL.td3.use_per=yes"])
def test_it_finds_the_best_vector_action(tmp_path, setting):
    def bandit():
        def closeness(actions):
            return -np.square(actions - [0.5, -0.3]).sum(axis=1)

        return ToyWorld([1] * 8, terminates=True, reward=closeness, actions=2)

    trainer = toy_trainer(bandit, tmp_path, *QUICK, "MARL.td3.hidden_dims=[64,64]", setting)
    trainer.train()
    assert trainer.algorithm.select_action([0], training=False) == pytest.approx(
        [0.5, -0.3], abs=0.1
    )


def test_the_target_takes_the_smaller_critic_at_a_clipped_noisy_action():
    td3 = experienced("MARL.td3.policy_noise=100", "MARL.td3.noise_clip=0.25")
    td3.target.actor.forward = lambda state: torch.full((len(state), 1), 0.9).atanh()
    td3.target.critic.forward = lambda state, action: (action[:, 0] + 1, action[:, 0])
    ones, observations = torch.ones(50), torch.zeros(50, td3.layout.size)
    target = td3.td_target(Batch(observations, ones[:, None], ones, observations, ones / 2, ones))
    assert target.unique().tolist() == pytest.approx([1 + 0.65 / 2, 1 + 1 / 2])


def test_the_actor_and_targets_move_on_every_second_update_and_the_lstm_on_each():
    td3 = experienced()
    start = {name: weights_of(part) for name, part in td3.online.named_children()}
    target = weights_of(td3.target)
    assert "actor_loss" not in td3.update()
    assert same_weights(start["actor"], td3.online.actor.state_dict())
    assert same_weights(target, td3.target.state_dict())
    for name, weight in td3.online.encoder.state_dict().items():
        assert not torch.equal(weight, start["encoder"][name])

    assert "actor_loss" in td3.update()
    assert not same_weights(start["actor"], td3.online.actor.state_dict())
    for name, weight in td3.target.state_dict().items():
        expected = 0.995 * target[name] + 0.005 * td3.weights()[name]
        torch.testing.assert_close(weight, expected, atol=1e-7, rtol=1e-6)


def test_the_action_depends_on_the_ego_features_and_the_context_but_not_on_padding():
    td3 = experienced()
    rows = np.zeros((4, td3.layout.size), np.float32)
    ego, neighbours, counts = td3.layout.split(rows)
    counts[:] = 1
    ego[1, 0], neighbours[2, 0], neighbours[3, 1:] = 1, 1, 1
    plain, other_ego, other_context, other_padding = (
        td3.act(row[None], explore=False).item() for row in rows
    )
    assert len({plain, other_ego, other_context}) == 3
    assert other_padding == plain


def test_vanilla_drives_the_warm_up_and_its_speeds_are_stored_in_the_learners_range():
    td3 = experienced("MARL.td3.warmup_steps=5000")
    actions = td3.buffer.contents().action
    assert actions.max() == pytest.approx(2 * 45 / 65 - 1)
    assert -1 <= actions.min() < 0
    assert (td3.updates_due(), td3.update()) == (0, {})


def test_noise_decays_per_episode_down_to_its_floor():
    td3, spreads = experienced(), []
    for episodes in (0, 100, 5000):
        td3.episodes = episodes
        spreads.append(td3.act(np.zeros((20_000, td3.layout.size), np.float32), explore=True).std())
    assert spreads == pytest.approx([0.3, 0.3 * 0.998**100, 0.05], rel=0.02)


@pytest.mark.parametrize("worlds", [1, 16])
def test_the_number_of_updates_does_not_depend_on_the_number_of_worlds(tmp_path, worlds):
    settings = ["training.total_timesteps=480", "MARL.td3.train_freq=10"]
    trainer = toy_trainer(lambda: ToyWorld([5] * worlds), tmp_path, *settings)
    trainer.train()
    assert trainer.algorithm.updates == (480 - 200) // 10


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("setting", ["batch_size=1", "max_neighbours=0", "max_neighbours=12"])
def test_losses_are_finite_at_the_edges(setting, precision):
    td3 = experienced(f"MARL.td3.{setting}", f"training.precision={precision}")
    report = td3.update() | td3.update()
    assert len(report) == 6
    assert np.isfinite(list(report.values())).all()


def test_epsilon_is_the_share_of_uniform_actions_and_falls_to_a_fifth():
    td3 = experienced("MARL.td3={epsilon: 0.5, exploration_noise: 0, min_noise: 0}")
    rows = np.zeros((20_000, td3.layout.size), np.float32)
    for td3.progress, share in ((0, 0.5), (0.5, 0.3), (1, 0.1)):
        actions = td3.act(rows, explore=True)
        random = actions[np.abs(actions - td3.act(rows, explore=False)) > 1e-6]
        assert len(random) / len(rows) == pytest.approx(share, abs=0.015)
        assert np.quantile(random, [0.1, 0.5, 0.9]) == pytest.approx([-0.8, 0, 0.8], abs=0.06)
