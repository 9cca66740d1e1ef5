import numpy as np
import pytest
import torch

from opencda_marl.config import resolve
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.worlds import make_world
from tests.helpers.worlds import transitions


def learner_of(preset, *overrides):
    return MARLManager(resolve(preset, overrides)).algorithm


def at_speeds(learner, *speeds_mps):
    rows = np.zeros((len(speeds_mps), learner.layout.size), np.float32)
    rows[:, 0] = 2 * 3.6 * np.array(speeds_mps) / 65 - 1
    return rows


@pytest.mark.parametrize(
    ("preset", "setting", "choices", "targets_mps"),
    [
        ("sac", "speed_changes_mps=[-6, 2]", [-1.0, 0.5, 1.0], [4, 10, 12]),
        ("mappo", "speed_changes_mps=[-4, 0, 2]", [2, 0, 1], [12, 6, 10]),
        ("dqn", "speed_actions_mps=[0, 3, 9]", [2, 0, 1], [9, 0, 3]),
    ],
)
def test_choices_give_these_targets_and_are_found_from_them(preset, setting, choices, targets_mps):
    learner = learner_of(preset, f"MARL.{preset}.{setting}")
    rows = at_speeds(learner, 10, 10, 10)
    actions = learner.decision_of(rows, torch.tensor(choices)[:, None]).actions
    assert learner.spec.action.to_world(actions).ravel() == pytest.approx(targets_mps, abs=1e-4)
    assert learner.nearest_choices(rows, actions).ravel() == pytest.approx(choices, abs=1e-5)


@pytest.mark.parametrize(
    ("preset", "settings", "choices"),
    [
        ("sac", "{speed_changes_mps: [-6, 2], n_step: 1}", [-1.0, 0.0]),
        ("mappo", "{speed_changes_mps: [-4, -1, 2]}", [0, 1]),
        ("dqn", "{speed_actions_mps: [0, 1, 9], min_action: 10, n_step: 1}", [0, 1]),
    ],
)
def test_a_choice_is_remembered_though_another_gives_the_same_action(preset, settings, choices):
    learner = learner_of(preset, f"MARL.{preset}={settings}")
    rows = at_speeds(learner, 0, 0)
    decision = learner.decision_of(rows, torch.tensor(choices)[:, None])
    assert decision.actions.tolist() == [[-1], [-1]]
    steps = transitions([0, 0], [1, 2], terminated=True)
    steps = steps._replace(observation=rows, action=decision.actions, next_observation=rows)
    learner.observe(steps, decision)
    assert learner.buffer.contents().action.ravel().tolist() == choices


def test_a_commander_s_orders_lead_back_to_its_choices():
    manager = MARLManager(resolve("experiment_brigade", ["env={n_blue: 3, num_worlds: 32}"]))
    (decision,) = manager.explore(make_world(manager.config.env).reset(0)).teams.values()
    assert (decision.actions != decision.choices).any()
    found = manager.algorithm.nearest_choices(decision.observations, decision.actions)
    assert found.tolist() == decision.choices.tolist()
