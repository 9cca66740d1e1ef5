"""Every key of every algorithm changes what it does or learns.

Two learners that differ in one key are fed the same recorded steps, and only until an action or a
weight differs. For most keys that is at the first update.
"""

from copy import copy
from functools import cache
from itertools import tee, zip_longest

import numpy as np
import pytest

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.worlds import make_world
from tests.helpers.other_tests import keys_missing_from
from tests.helpers.runs import small, tiny_config
from tests.helpers.traffic import FLAT_OUT

OTHER_VALUES = {
    "features": "[speed, turn, rel_x, rel_y, lane_position_onehot]",
    "context_features": "[ahead]",
    "hidden_dims": "[8]",
    "critic_hidden_dims": "[8]",
    "speed_actions_mps": "[1, 17]",
    "bins": "{speed: 2}",
    "memory_size": 100,
    "warmup_steps": 400,
    "train_freq": 100,
    "n_steps": 200,
    "max_grad_norm": 1e-6,
    "min_noise": 0.3,
    "noise_clip": 0.01,
    "per_beta_increment": 0.1,
    "log_std_min": 0.5,
    "log_std_max": -0.5,
    "learning_rate": 0.9,
    "target_entropy": 5,
    "epsilon_min": 0.3,
    "min_action": 20,
    "max_action": 40,
    "nearby": "{radius_m: 9}",
    "encoder": "gru",
    "optimiser": "muon",
    "speed_changes_mps": "[-4, 2]",
    "num_mini_batch": 5,
    "encoded_neighbours": 1,
    "clear_episodes": 1,
    "weight_ranges": "{delay: [-1, 0]}",
}
# What must be on for a key to have anything to change.
NEEDS = {
    "message_rounds": "encoder: talking",
    "per_": "use_per: yes, warmup_steps: 20, train_freq: 32",
    "lstm_hidden": "max_neighbours: 5",
    "context_features": "max_neighbours: 5",
    "default_bins": "features: [rel_x]",
    "clear_keep_ratio": "memory_size: 200",
    "lstm_layers": "max_neighbours: 5",
    "fused_lstm": "max_neighbours: 5",
    "encoder": "max_neighbours: 5",
    "encoded_neighbours": "max_neighbours: 5",
    "pool_hidden": "max_neighbours: 5",
}
NEEDS_IN = {
    ("mappo", "num_mini_batch"): "batch_size: null",
    **{(name, "memory_size"): "recency_ratio: 0" for name in ("td3", "sac", "dqn")},
    **{(name, "nearby"): "features: [nearby_vehicles]" for name in SECTIONS},
    ("q_learning", "nearby"): "features: [nearby_vehicles], default_bins: 3, nearby: {vehicles: 1}",
    ("q_learning", "memory_size"): "use_experience_replay: yes",
    ("q_learning", "batch_size"): "use_experience_replay: yes",
}


@cache
def recorded_steps():
    busy = "env={rate_vph: 1500, max_steps: 20, drain_steps: 60, num_worlds: 4, decision_ticks: 5}"
    world = make_world(tiny_config(busy).env)
    view, steps = world.reset(0), []
    for _ in range(64):
        steps.append((view, world.step(FLAT_OUT.act(view))))
        view = steps[-1][1].view
    return steps


def moments(name, *overrides):
    """Each step's actions, and the weights after each update."""
    manager = MARLManager(tiny_config(*small(name), "MARL.state_dim=", *overrides))
    for number, (view, step) in enumerate(recorded_steps()):
        decision = manager.explore(view, FLAT_OUT)
        yield decision.world_actions.tobytes()
        manager.record(decision, step)
        manager.algorithm.progress = number / 64
        for _ in range(manager.algorithm.updates_due()):
            manager.update()
            yield [np.asarray(part).tobytes() for part in manager.algorithm.weights().values()]


@cache
def usual_moments(name, *overrides):
    """Each copy of it reads from the start, and no moment is computed twice or before its time."""
    return tee(moments(name, *overrides))[0]


def changes_something(name, override, *needed):
    pairs = zip_longest(moments(name, *needed, override), copy(usual_moments(name, *needed)))
    return any(ours != usual for ours, usual in pairs)


@cache
def usual_settings(name):
    return tiny_config(*small(name)).MARL.settings


def other_value(key, value):
    if key in OTHER_VALUES:
        return OTHER_VALUES[key]
    if isinstance(value, bool):
        return not value
    return (value // 2 if value > 1 else 3) if isinstance(value, int) else value / 2 or 0.5


# By the name of a test, the keys whose effect it shows. They need other worlds or rewards.
ELSEWHERE = {
    "test_scores_follow_their_choices_when_those_are_shuffled": ["score_choices"],
    "test_a_multiplier_follows_its_cost_and_prices_it": ["cost_limits", "multiplier_rate"],
}
KEYS = [(name, key) for name in SECTIONS for key in SECTIONS[name].model_fields]
KEYS_HERE = [(name, key) for name, key in KEYS if not any(key in k for k in ELSEWHERE.values())]


@pytest.mark.parametrize("test", ELSEWHERE)
def test_a_test_elsewhere_exists_and_sets_real_keys(test):
    assert set(ELSEWHERE[test]) <= {key for _, key in KEYS}
    assert keys_missing_from(test, ELSEWHERE[test]) == []


@pytest.mark.parametrize(("name", "key"), KEYS_HERE)
def test_another_value_changes_something(name, key):
    needed = [setting for prefix, setting in NEEDS.items() if key.startswith(prefix)]
    needed += [NEEDS_IN[name, key]] if (name, key) in NEEDS_IN else []
    value = other_value(key, getattr(usual_settings(name), key))
    *overrides, change = (f"MARL.{name}={{{each}}}" for each in (*needed, f"{key}: {value}"))
    assert changes_something(name, change, *overrides)


def test_another_precision_changes_what_is_learnt():
    assert changes_something("td3", "training.precision=bfloat16")


@pytest.mark.parametrize("name", SECTIONS)
def test_a_key_that_no_learner_reads_changes_nothing(name):
    assert not changes_something(name, "evaluation.episodes=7")
