"""What bypasses torch's own machinery for speed, against that machinery."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from opencda_marl.config import resolve
from opencda_marl.core.marl.algorithms.mappo import MAPPO, Rollout
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.optimiser import FlatOptimiser, Optimiser
from tests.helpers.runs import same_weights
from tests.helpers.worlds import transitions


def commander(*overrides, kind=MAPPO):
    built = MARLManager(resolve("experiment_brigade", ["training.device=cpu", *overrides]))
    return kind(built.algorithm.config, built.algorithm.layout, built.algorithm.spec)


@settings(max_examples=15)
@given(
    hidden=st.lists(st.integers(4, 20), min_size=1, max_size=3),
    battalions=st.integers(1, 3),
    rows=st.integers(1, 70),
    centralised=st.booleans(),
    max_norm=st.sampled_from([0.01, 100]),
)
def test_ppo_by_hand_gives_autograds_gradients(hidden, battalions, rows, centralised, max_norm):
    options = f"hidden_dims: {hidden}, use_centralized_critic: {centralised}, entropy_coef: 0.3"
    options += f", value_loss_coef: 0.5, max_grad_norm: {max_norm}"
    overrides = [f"env.n_blue={battalions}", f"MARL.mappo={{{options}}}"]
    by_hand = commander(*overrides)
    by_autograd = commander(*overrides, "MARL.mappo.numpy_gradients=no")
    assert (by_hand._dense is None, by_autograd._dense is None) == (False, True)
    torch.manual_seed(rows)
    for weight in by_hand.online.parameters():
        weight.data.normal_(0, 0.5)
    by_hand.online.critic.rescale(2.0, 3.0)
    by_autograd.load_weights(by_hand.weights())

    seen, action = torch.randn(rows, by_hand.layout.size), torch.randint(6, (rows, battalions))
    played = by_hand.online.head.log_probability(by_hand.online.actor(seen), action).detach()
    batch = Rollout(seen, action, played + 0.3 * torch.randn(rows), *torch.randn(2, rows))
    assert by_hand.learn(batch) == pytest.approx(by_autograd.learn(batch), rel=1e-3, abs=1e-5)
    for ours, theirs in zip(*(a.online.parameters() for a in (by_hand, by_autograd)), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-4 * min(max_norm, 1))


def updated(learner, rows=512):
    seen = np.random.default_rng(0).uniform(-1, 1, (rows, learner.layout.size)).astype(np.float32)
    steps = transitions(seen[:, 0], np.arange(rows))
    action = learner.act(seen, explore=True)
    learner.observe(steps._replace(observation=seen, action=action, next_observation=seen))
    return learner.update()


def test_an_edit_to_the_loss_takes_effect_and_looking_for_one_changes_nothing(monkeypatch):
    checked, unchecked = commander(), commander()
    unchecked._dense_is_checked = True
    assert updated(checked) == updated(unchecked)
    assert same_weights(checked.weights(), unchecked.weights())
    step = MAPPO.gradient_step
    monkeypatch.setattr(MAPPO, "gradient_step", lambda self, part, loss: step(self, part, loss + 9))
    assert updated(commander())["actor_loss"] == pytest.approx(9, abs=0.5)


def test_numpy_gradients_are_off_unless_asked_for():
    assert not resolve("mappo").MARL.settings.numpy_gradients


@pytest.mark.parametrize(
    "unsuitable",
    ["MARL.mappo.hidden_dims=[256]", "MARL.mappo.batch_size=512", "training.precision=bfloat16"],
)
def test_numpy_gradients_step_aside_for_what_they_do_not_suit(unsuitable):
    assert commander(unsuitable)._dense is None


def test_numpy_gradients_step_aside_for_any_subclass():
    assert commander(kind=type("Unchanged", (MAPPO,), {}))._dense is None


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


def test_the_optimiser_is_torchs_adam_and_takes_up_its_saved_state():
    torch.manual_seed(0)
    theirs = torch.nn.ModuleList([torch.nn.Linear(3, 1) for _ in range(3)])
    adam, inputs = torch.optim.Adam(theirs.parameters(), 0.1), torch.randn(9, 5, 3)

    def loss(layers, step):
        return sum(layer(inputs[step]).square().mean() for layer in layers[: 1 + step % 3])

    for step in range(9):
        if step == 2:
            ours = copy.deepcopy(theirs)
            optimiser = Optimiser([ours], 0.1, max_grad_norm=np.inf)
            optimiser.load_state_dict(adam.state_dict())
        if step >= 2:
            optimiser.backward(loss(ours, step))
            optimiser.step()
        adam.zero_grad()
        loss(theirs, step).backward()
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    torch.testing.assert_close(optimiser.state_dict()["state"], adam.state_dict()["state"])


def test_the_flat_optimiser_takes_the_plain_ones_steps_and_its_saved_state():
    torch.manual_seed(0)
    network, inputs = torch.nn.Linear(3, 5), torch.randn(6, 4, 3)
    plain = Optimiser([network], 0.1, max_grad_norm=0.5)
    for step, rows in enumerate(inputs):
        if step == 2:
            twin = copy.deepcopy(network)
            flat = FlatOptimiser([twin], 0.1, max_grad_norm=0.5)
            flat.load_state_dict(plain.state_dict())
        norm = plain.backward(network(rows).square().mean())
        plain.step()
        if step >= 2:
            assert flat.backward(twin(rows).square().mean()) == pytest.approx(norm)
            flat.step()
    torch.testing.assert_close(twin.state_dict(), network.state_dict())
    torch.testing.assert_close(flat.state_dict(), plain.state_dict())
