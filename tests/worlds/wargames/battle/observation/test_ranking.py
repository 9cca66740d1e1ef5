import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.config import resolve
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.policies.action_maps import Relabelled
from opencda_marl.worlds import BUILT_IN, make_world
from tests.worlds.wargames.battle.helpers import LEFT, RIGHT, close

REFLECTED = np.array([0, 1, RIGHT, LEFT, 4, 5])


def reflect_and_reorder(field, order):
    field.units["y"], field.units["sin"] = 1000 - field.units["y"], -field.units["sin"]
    field.blue[:] = field.blue[:, order].copy()


@given(st.permutations(range(3)), st.integers(0, 99), st.sampled_from(["brigade", "division"]))
def test_a_reflected_and_reordered_field_has_the_same_features_and_orders(order, seed, echelon):
    sizes = {"n_blue": 3} if echelon == "brigade" else {"n_brigades": 3, "n_blue_per_brigade": 1}
    world = make_world(BUILT_IN[echelon](num_worlds=4, **sizes))
    before = world.reset(seed)
    reflect_and_reorder(world.field, order)
    after = world.look()
    for name in ("ranked_observation", "ranked_threats", "engagements"):
        np.testing.assert_allclose(after.feature(name), before.feature(name), atol=1e-3)

    orders = Relabelled(world.spec.relabelling, slice(None))
    ranked = torch.tensor(np.random.default_rng(seed).integers(6, size=(4, 3)))
    labels = [torch.tensor(view.feature("ranking")) for view in (before, after)]
    given_before, given_after = (orders(each, ranked) for each in labels)
    assert np.array_equal(given_after, REFLECTED[given_before.numpy()[:, order]])
    assert np.array_equal(orders.nearest_choices(labels[1], given_after), ranked)


def test_mappo_scores_an_order_as_the_choice_that_it_made():
    manager = MARLManager(resolve("experiment_brigade", ["env.n_blue=3", "training.device=cpu"]))
    learner, world = manager.algorithm, make_world(manager.config.env)
    preferred = [LEFT, 0, 5]
    with torch.no_grad():
        learner.online.actor[1][-1].bias[np.arange(3) * 6 + preferred] = 50
    view = world.reset(0)
    decision = manager.explore(view)
    manager.record(decision, world.step(decision.world_actions))
    nearest = view.feature("observation")[:, 9:-1:5].argmin(axis=1)
    assert set(decision.world_actions[np.arange(len(nearest)), nearest]) == {LEFT, RIGHT}
    rollout, _ = learner.prepare(learner.buffer.drain())
    assert (rollout.action == torch.tensor(preferred)).all()
    close(rollout.log_probability, 0)
    assert rollout.advantage.std().item() == pytest.approx(1, abs=0.01)
