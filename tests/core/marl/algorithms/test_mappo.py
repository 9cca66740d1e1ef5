import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical

from opencda_marl.config import resolve
from opencda_marl.contracts.spec import ActionKind, ActionSpec
from opencda_marl.core.marl.algorithms.mappo import MAPPO, Rollout
from opencda_marl.core.marl.buffers.rollout import advantages
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.distributions import CategoricalHead, ClippedGaussianHead
from opencda_marl.core.marl.networks.running_moments import RunningMoments
from tests.helpers.runs import small, tiny_config
from tests.helpers.traffic import view_of
from tests.helpers.worlds import ToyWorld, toy_trainer, transitions

numbers = st.floats(-3, 3, width=32)
steps = st.tuples(st.integers(0, 2), numbers, numbers, numbers, st.sampled_from("---TC"))


def mappo(settings=""):
    return MARLManager(tiny_config(*small("mappo"), f"MARL.mappo={{{settings}}}"))


@given(st.lists(steps, min_size=1, max_size=12), st.floats(0, 1))
def test_advantages_are_the_papers_sum_along_each_life(played, gae_lambda):
    """T terminates a life and C cuts it off; the same id may then live again."""
    ids, rewards, values, following, ends = map(np.array, zip(*played, strict=True))
    rows = transitions(rewards, ids, terminated=ends == "T", truncated=ends == "C", gamma=0.5)
    errors = rewards + 0.5 * following * (ends != "T") - values
    expected = np.zeros(len(ids))
    for start, agent in enumerate(ids):
        later = [row for row in range(start, len(ids)) if ids[row] == agent]
        for distance, row in enumerate(later):
            expected[start] += (0.5 * gae_lambda) ** distance * errors[row]
            if ends[row] != "-":
                break
    assert advantages(rows, values, following, gae_lambda) == pytest.approx(expected, abs=1e-5)


def test_before_the_first_step_every_ratio_is_1_even_for_clipped_actions():
    learner = mappo("init_std: 2, n_steps: 40, batch_size: 40, ppo_epochs: 1").algorithm
    speeds = []
    for state in np.random.default_rng(0).uniform(-1, 1, (40, 8)):
        speeds.append(learner.select_action(state))
        learner.store_transition(state, speeds[-1], state[0], state, False)
    assert {0, 65} <= {round(speed, 6) for speed in speeds}
    report = learner.update()
    assert (report["clip_fraction"], report["approx_kl"]) == pytest.approx((0, 0), abs=1e-7)
    assert len(learner.buffer) == 0


def test_the_clipped_gaussian_gives_its_bounds_the_probability_they_are_drawn_with():
    head, mean = ClippedGaussianHead(1, 0.8), torch.full((100_000, 1), 0.5)
    with torch.no_grad():
        drawn = head.choose(mean, np.random.default_rng(0))
        bounds = head.log_probability(mean[:2], torch.tensor([[-1.0], [1.0]])).exp()
        inside = head.log_probability(mean, torch.linspace(-0.9999, 0.9999, len(mean))[:, None])
    shares = [(drawn == bound).float().mean().item() for bound in (-1, 1)]
    assert bounds.tolist() == pytest.approx(shares, abs=0.004)
    assert (bounds.sum() + 2 * inside.exp().mean()).item() == pytest.approx(1, abs=1e-3)


def test_the_multi_categorical_head_is_torchs_categorical_for_each_entry():
    head, logits = CategoricalHead([3, 2]), torch.tensor([[0.0, 1, 2, 1, -1]]).expand(50_000, 5)
    drawn = head.choose(logits, np.random.default_rng(0))
    first, second = Categorical(logits=logits[:, :3]), Categorical(logits=logits[:, 3:])
    expected = first.log_prob(drawn[:, 0]) + second.log_prob(drawn[:, 1])
    torch.testing.assert_close(head.log_probability(logits, drawn), expected)
    torch.testing.assert_close(head.entropy(logits), (first.entropy() + second.entropy()).mean())
    torch.testing.assert_close(drawn[:, 0].bincount() / 50_000, first.probs[0], atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("ratio", "advantage", "surrogate", "moves"),
    [(1.5, 1, 1.2, False), (1.5, -1, -1.5, True), (0.5, -1, -0.8, False), (0.5, 1, 0.5, True)],
)
def test_the_surrogate_is_clipped_only_where_that_is_worse(ratio, advantage, surrogate, moves):
    learner = mappo().algorithm
    observation, action, one = torch.ones(1, learner.layout.size), torch.ones(1, 1), torch.ones(1)
    now = learner.online.head.log_probability(learner.online.actor(observation), action).detach()
    report = learner.learn(Rollout(observation, action, now - np.log(ratio), advantage * one, one))
    assert -report["actor_loss"] == pytest.approx(surrogate)
    assert (report["actor_grad_norm"] > 0) == moves


@pytest.mark.parametrize("rows", [1, 65])
def test_an_awkward_number_of_rows_gives_finite_losses(rows):
    learner = mappo(f"n_steps: {rows}, batch_size: 64").algorithm
    for _ in range(rows):
        learner.store_transition(np.zeros(8), 30, 1, np.zeros(8), True)
    report = learner.update()
    assert np.isfinite([report["actor_loss"], *report.values()]).all()


@pytest.mark.parametrize("centralised", [True, False])
def test_only_a_centralised_critic_sees_a_car_that_the_agent_does_not(centralised):
    manager = mappo(f"use_centralized_critic: {centralised}")
    own, elsewhere = ("west_2_straight_2", 10, 10), ("east_3_right_3", 70, 12)
    rows = [manager.extractor.observe(view_of(*cars))[:1] for cars in ([own], [own, elsewhere])]
    alone, accompanied = map(torch.tensor, rows)
    networks, one = manager.algorithm.online, torch.ones(1)
    manager.algorithm.learn(Rollout(alone, one[:, None], -one, one, one))
    assert networks.actor(alone) == networks.actor(accompanied)
    assert (networks.critic(alone) != networks.critic(accompanied)) == centralised


def test_changing_the_critics_units_keeps_its_answers():
    critic = mappo().algorithm.online.critic
    rows = torch.linspace(0, 1, 3)[:, None].expand(3, critic.encoder.layout.size)
    before = critic(rows)
    critic.rescale(-4.0, 25.0)
    torch.testing.assert_close(critic(rows), before)


@given(st.lists(st.lists(numbers, min_size=1, max_size=4), min_size=1, max_size=4))
def test_running_moments_are_numpys(parts):
    moments, everything = RunningMoments(), np.concatenate(parts)
    for part in parts:
        moments.add(np.array(part))
    expected = everything.mean(), everything.var()
    assert (moments.mean, moments.variance) == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow_unless(scale=[1000], best=[3])
@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize(
    ("action", "best"),
    [
        pytest.param(ActionSpec(ActionKind.CONTINUOUS, (0, 0), (2, 2)), [1.5, 0.7], id="gaussian"),
        pytest.param(ActionSpec(ActionKind.DISCRETE, (1,), (4,)), 3, id="categorical"),
        pytest.param(ActionSpec(ActionKind.DISCRETE, (0, 0), (2, 5)), [1, 4], id="multi"),
    ],
)
def test_each_head_finds_the_best_action_at_any_reward_scale(tmp_path, action, best, scale):
    def bandit():
        return ToyWorld([1] * 32, terminates=True, action=action, reward=closeness)

    def closeness(actions):
        return -scale * np.square(actions - best).sum(axis=1)

    section = "MARL.mappo={n_steps: 128, batch_size: 128, learning_rate_actor: 0.01}"
    trainer = toy_trainer(
        bandit, tmp_path, *small("mappo"), section, "training.total_timesteps=2560"
    )
    trainer.train()
    assert trainer.algorithm.select_action([0], training=False) == pytest.approx(best, abs=0.1)


def commander(*overrides, kind=MAPPO):
    built = MARLManager(resolve("experiment_brigade", ["training.device=cpu", *overrides]))
    return kind(built.algorithm.config, built.algorithm.layout, built.algorithm.spec)


def updated(learner, rows=512):
    seen = np.random.default_rng(0).uniform(-1, 1, (rows, learner.layout.size)).astype(np.float32)
    steps = transitions(seen[:, 0], np.arange(rows))
    action = learner.act(seen, explore=True)
    learner.observe(steps._replace(observation=seen, action=action, next_observation=seen))
    return learner.update()


def test_an_edit_to_the_loss_takes_effect(monkeypatch):
    plain, step = updated(commander()), MAPPO.gradient_step
    monkeypatch.setattr(MAPPO, "gradient_step", lambda self, part, loss: step(self, part, loss + 9))
    assert updated(commander())["actor_loss"] == pytest.approx(plain["actor_loss"] + 9, abs=1e-3)


def test_a_subclass_that_adds_a_loss_term_gets_its_gradient():
    def last_bias(learner):
        return learner.online.actor[1][-1].bias

    def with_a_penalty(self, part, loss):
        penalty = 3 * last_bias(self).sum() if part == "actor" else 0
        return MAPPO.gradient_step(self, part, loss + penalty)

    penalised_kind, unclipped = (
        type("P", (MAPPO,), {"gradient_step": with_a_penalty}),
        "max_grad_norm=1e6",
    )
    plain, penalised = (
        commander(f"MARL.mappo.{unclipped}", kind=kind) for kind in (MAPPO, penalised_kind)
    )
    seen = torch.randn(8, plain.layout.size, generator=torch.Generator().manual_seed(0))
    action = torch.zeros(8, plain.action_dim, dtype=torch.int64)
    played = plain.online.head.log_probability(plain.online.actor(seen), action).detach()
    for learner in (plain, penalised):
        learner.learn(Rollout(seen, action, played, *torch.ones(2, 8)))
    torch.testing.assert_close(last_bias(penalised).grad, last_bias(plain).grad + 3)
