import math
from dataclasses import replace

import numpy as np
import pytest

import opencda_marl as marl
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.algorithms.mappo import MAPPO
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import IntersectionEnv
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import small, tiny_config


def manager_with(*overrides):
    limit = "env.costs=[collision]", "MARL.mappo.cost_limits={collision: 0.2}"
    return MARLManager(tiny_config(*small("mappo"), *limit, *overrides, preset="mappo"))


def trips(learner, crashes):
    """Ten trips of one step, of which so many crash."""
    terms, seen = (
        np.zeros((10, len(learner.spec.reward_terms))),
        np.zeros((10, learner.layout.size), np.float32),
    )
    terms[:crashes, learner.spec.reward_terms.index("collision")] = 1
    return Transitions(
        seen,
        np.zeros((10, 1), np.int64),
        np.ones(10),
        seen,
        np.zeros(10),
        np.arange(10),
        np.ones(10, bool),
        terms,
    )


@pytest.mark.parametrize(("crashes", "direction"), [(0, -1), (2, 0), (4, 1)])
def test_a_multiplier_follows_its_cost_and_prices_it(crashes, direction):
    learner = manager_with("MARL.mappo.multiplier_rate=0.03").algorithm
    logarithms = []
    for _ in range(40):
        rollout, report = learner.prepare(trips(learner, crashes))
        logarithms.append(math.log(price := report["multiplier/collision"]))
    assert logarithms[-1] - logarithms[-2] == pytest.approx(0.03 * direction, abs=1e-3)
    expected = [1 - price] * crashes + [1] * (10 - crashes)
    assert rollout.value_target.tolist() == pytest.approx(expected, abs=1e-3)


def test_a_multiplier_is_saved():
    learner, other = manager_with().algorithm, manager_with().algorithm
    learner.prepare(trips(learner, 9))
    other.load_state_dict(learner.state_dict())
    assert (
        other.prepare(trips(other, 1))[1]["multiplier/collision"]
        == learner.prepare(trips(learner, 1))[1]["multiplier/collision"]
    )


def test_without_limits_the_learner_is_plain_mappo():
    assert type(MARLManager(tiny_config(*small("mappo"))).algorithm) is MAPPO


def test_a_callers_own_loop_must_pass_the_costs():
    manager, env = manager_with(), IntersectionEnv(costs=["collision"])
    env.reset(seed=0)
    cars, car = env.vehicle_data(), env.agents[0]
    *_, infos = env.step(dict.fromkeys(env.agents, 30))
    with pytest.raises(ValueError, match="pass the costs too"):
        manager.store_transition(cars, car, 30, 0, cars, False)
    manager.store_transition(cars, car, 30, 0, cars, False, terms=infos[car]["terms"])
    stored = manager.algorithm.terms_of(manager.algorithm.buffer.contents())
    assert stored["delay"] == pytest.approx([infos[car]["terms"]["delay"]], abs=1e-6)


def test_the_best_checkpoint_is_one_that_keeps_its_limits(tmp_path, monkeypatch):
    validations = iter([(1.0, 0.3), (0.9, 0.2), (0.99, 0.25), (0.99, 0.25)])

    def validated(*arguments):
        found, (success, cost) = evaluate(*arguments), next(validations)
        return replace(
            found, summary=found.summary | {"success_rate": success, "costs.collision": cost}
        )

    monkeypatch.setattr("opencda_marl.core.marl.trainer.evaluate", validated)
    run = marl.train(manager_with("training.eval_freq=800").config, out=tmp_path, progress=False)
    assert Checkpoint.read(run.checkpoint).score[0] == 0.9
