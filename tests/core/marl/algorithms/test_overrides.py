"""A subclass's version of each step of an update is the one that runs."""

import numpy as np
import pytest

from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.algorithms import ALGORITHMS
from opencda_marl.core.marl.marl_manager import MARLManager
from tests.helpers.runs import same_weights, small, tiny_config

OF_ALL = ["learn", "td_target", "move_targets", "gradient_step"]
HOOKS = [
    *((name, hook) for name in ("td3", "sac", "dqn") for hook in OF_ALL),
    *((name, hook) for name in ("td3", "sac") for hook in ("next_value", "improve_actor", "noise")),
]


def updated_twice(name, kind):
    often = ["MARL.dqn.target_update_freq=2"] if name == "dqn" else []
    built = MARLManager(tiny_config(*small(name), *often)).algorithm
    learner, rows = kind(built.config, built.layout, built.spec), 1000
    seen, ones = np.zeros((rows, built.layout.size), np.float32), np.ones(rows, int)
    learner.observe(
        Transitions.build(
            agent_id=np.arange(rows),
            observation=seen,
            action=learner.act(seen, explore=True),
            reward=ones,
            next_observation=seen,
            terminated=ones == 0,
            truncated=ones == 1,
            ticks=ones,
            gamma=0.9,
        )
    )
    assert all(learner.update() for _ in range(2))
    return learner


def recording(base, hook, calls):
    def override(self, *arguments):
        calls.append(hook)
        return getattr(super(kind, self), hook)(*arguments)

    kind = type("Recording", (base,), {hook: override})
    return kind


@pytest.mark.parametrize(("name", "hook"), HOOKS)
def test_an_override_is_called_and_reaches_the_original(name, hook):
    calls, base = [], ALGORITHMS[name]
    learner = updated_twice(name, recording(base, hook, calls))
    assert calls
    assert same_weights(learner.weights(), updated_twice(name, base).weights())


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_actions_of_a_subclass_s_own_act_are_the_ones_taken(name):
    class Parked(ALGORITHMS[name]):
        def act(self, observations, *, explore):
            return 0 * super().act(observations, explore=explore) - 1

    built = MARLManager(tiny_config(*small(name))).algorithm
    learner = Parked(built.config, built.layout, built.spec)
    seen = np.zeros((50, built.layout.size), np.float32)
    assert (built.make_decision(seen).actions > -1).any()
    assert (learner.make_decision(seen).actions == -1).all()
