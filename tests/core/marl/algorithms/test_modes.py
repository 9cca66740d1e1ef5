"""An encoder with dropout and batch norm."""

from pathlib import Path

import numpy as np
import pytest
import torch

from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.algorithms.off_policy import Batch
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.encoders.users_encoder import UsersEncoder
from opencda_marl.core.marl.networks.modes import depends_on_mode
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import same_weights, small, tiny_config

ENCODER = f"{Path(__file__).with_name('own_learners.py')}:Regularised"
NEURAL = ["td3", "sac", "dqn", "mappo"]


def learner_of(name, *settings):
    settings = [f"encoder={ENCODER}", "max_neighbours=3", *settings]
    config = tiny_config(*small(name), *(f"MARL.{name}.{each}" for each in settings))
    return MARLManager(config).algorithm


def observations(learner, rows):
    seen = np.random.default_rng(0).uniform(-1, 1, (rows, learner.layout.size))
    seen[:, learner.layout.ego_size] = 3
    return seen.astype(np.float32)


def update(learner, rows=256):
    seen, ones = observations(learner, rows), np.ones(rows, int)
    learner.observe(
        Transitions.build(
            agent_id=np.arange(rows),
            observation=seen,
            action=learner.act(seen, explore=True),
            reward=seen[:, 0],
            next_observation=seen,
            terminated=ones == 0,
            truncated=ones == 1,
            ticks=ones,
            gamma=0.9,
        )
    )
    return learner.update()


def norms(network):
    found = [part.own.norm for part in network.modules() if isinstance(part, UsersEncoder)]
    assert found
    return found


@pytest.mark.parametrize("name", NEURAL)
def test_only_updates_run_in_training_mode(name):
    learner = learner_of(name)
    assert not any(norm.running_mean.any() for norm in norms(learner.online))
    update(learner)
    assert all(norm.running_mean.any() for norm in norms(learner.online))
    seen = observations(learner, 8)
    alone = [learner.act(row[None], explore=False)[0] for row in seen]
    np.testing.assert_allclose(alone, learner.act(seen, explore=False), atol=1e-6)


@pytest.mark.parametrize("name", NEURAL)
def test_dropout_follows_the_seed_through_a_checkpoint(tmp_path, name):
    first, resumed = learner_of(name), learner_of(name)
    update(first)
    Checkpoint.of(first).write(tmp_path / "a.pth")
    Checkpoint.read(tmp_path / "a.pth").restore(resumed)
    for global_seed, learner in enumerate((first, resumed)):
        callers = torch.manual_seed(global_seed).get_state()
        update(learner)
        assert torch.equal(torch.get_rng_state(), callers)
    assert same_weights(first.weights(), resumed.weights())


@pytest.mark.parametrize("name", ["td3", "sac", "dqn"])
def test_targets_have_no_dropout_and_follow_the_running_statistics(name):
    learner = learner_of(name)
    update(learner)
    seen, ones = torch.tensor(observations(learner, 64)), torch.ones(64)
    learner.noise = lambda rows: torch.zeros(rows, 1)
    batch = Batch(seen, ones[:, None], ones, seen, ones, ones)
    with learner.training_mode():
        during_an_update = learner.td_target(batch)
    assert torch.equal(during_an_update, learner.td_target(batch))
    learner.move_targets(1.0)
    assert same_weights(learner.target.state_dict(), learner.online.state_dict())


@pytest.mark.parametrize("shared", ["share_trunk=false", "share_trunk=true", "share_policy=false"])
def test_ppos_ratio_is_one_until_the_weights_move(shared):
    learner = learner_of("mappo", shared, "learning_rate_actor=1e-12")
    with torch.no_grad():
        for weight in learner.online.actor.parameters():
            weight.normal_(generator=torch.Generator().manual_seed(0))
    report = update(learner)
    assert (report["clip_fraction"], report["approx_kl"]) == (0, pytest.approx(0, abs=1e-7))


@pytest.mark.slow_unless(name=["td3"])
@pytest.mark.parametrize("name", NEURAL)
def test_batch_norm_survives_a_minibatch_of_one_row(name):
    assert update(learner_of(name, "batch_size=1", *["ppo_epochs=1"] * (name == "mappo")))


@pytest.mark.parametrize("name", NEURAL)
@pytest.mark.parametrize("encoder", ["lstm", "gru", "max_pool", "attention"])
def test_built_in_networks_are_spared_the_switching(name, encoder):
    assert not depends_on_mode(learner_of(name, f"encoder={encoder}").online)
