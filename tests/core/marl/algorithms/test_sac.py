import math

import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from opencda_marl.core.marl.algorithms.off_policy import Batch
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.distributions import squashed_gaussian
from tests.helpers.runs import small, tiny_config
from tests.helpers.worlds import ToyWorld, toy_trainer

BEST = np.array([0.4, -0.3])


def trained_on_a_bandit(tmp_path, settings):
    def bandit():
        return ToyWorld([1] * 8, terminates=True, actions=2, reward=closeness)

    def closeness(actions):
        return -np.square(actions - BEST).sum(axis=1)

    rates = "learning_rate_actor: 0.01, learning_rate_critic: 0.01, learning_rate_alpha: 0.05"
    section = f"{{{rates}, hidden_dims: [64, 64], batch_size: 128, train_freq: 8, {settings}}}"
    overrides = [*small("sac"), f"MARL.sac={section}", "training.total_timesteps=4000"]
    trainer = toy_trainer(bandit, tmp_path, *overrides)
    trainer.train()
    return trainer.algorithm


def test_the_squashed_density_is_torchs_and_stays_finite_in_the_tails():
    torch.manual_seed(0)
    mean, log_std, noise = torch.randn(3, 50, 2, dtype=torch.float64) / 2
    action, log_density = squashed_gaussian(mean, log_std, noise)
    oracle = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(log_density, oracle.log_prob(action).sum(dim=1))
    assert squashed_gaussian(mean + 100, log_std, noise)[1].isfinite().all()


@pytest.mark.slow
def test_at_a_fixed_temperature_the_policy_is_the_boltzmann_distribution(tmp_path):
    """exp(-(a - best)² / alpha) is a Gaussian of variance alpha / 2."""
    sac = trained_on_a_bandit(tmp_path, "init_alpha: 0.08, auto_entropy_tuning: no")
    actions = sac.act(np.zeros((5000, 1), np.float32), explore=True)
    assert actions.mean(axis=0) == pytest.approx(BEST, abs=0.05)
    assert actions.std(axis=0) == pytest.approx([0.2, 0.2], rel=0.15)


@pytest.mark.slow
def test_the_temperature_settles_where_the_entropy_is_its_target(tmp_path):
    """That Gaussian's entropy in two dimensions is log(pi e alpha), and the target is -2."""
    sac = trained_on_a_bandit(tmp_path, "init_alpha: 0.1, policy_freq: 1")
    assert sac.alpha.item() == pytest.approx(math.exp(-2) / (math.pi * math.e), rel=0.25)
    assert sac.select_action([0], training=False) == pytest.approx(BEST, abs=0.06)


def test_the_target_is_the_smaller_critic_plus_the_entropy_bonus():
    sac = MARLManager(tiny_config(*small("sac"), "MARL.sac.init_alpha=0.5")).algorithm
    ones, observations = torch.ones(3), torch.zeros(3, sac.layout.size)
    sac.policy.sample = lambda state, noise: (ones[:, None], -4 * ones)
    sac.target.critic.forward = lambda state, action: (7 * ones, 6 * ones)
    target = sac.td_target(Batch(observations, ones[:, None], ones, observations, ones / 2, ones))
    assert target.tolist() == pytest.approx([1 + (6 + 0.5 * 4) / 2] * 3)
