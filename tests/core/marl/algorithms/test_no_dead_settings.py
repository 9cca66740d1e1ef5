"""Every key of every algorithm changes what it does or learns."""

from functools import cache

import numpy as np
import pytest

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.worlds import make_world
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
    "clear_episodes": 1,
}
# What must be on for a key to have anything to change.
NEEDS = {
    "per_": "use_per: yes, warmup_steps: 20, train_freq: 32",
    "lstm_hidden": "max_neighbours: 5",
    "context_features": "max_neighbours: 5",
    "default_bins": "features: [rel_x]",
    "clear_keep_ratio": "memory_size: 200",
    "lstm_layers": "max_neighbours: 5",
    "fused_lstm": "max_neighbours: 5",
    "encoder": "max_neighbours: 5",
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
    world = make_world(
        tiny_config("env.rate_vph=1500", "env.max_steps=20", "env.drain_steps=60").env
    )
    view, steps = world.reset(0), []
    for _ in range(64):
        steps.append((view, world.step(FLAT_OUT.act(view))))
        view = steps[-1][1].view
    return steps


def moments(name, *settings):
    """Each step's actions, and at last the weights."""
    overrides = [f"MARL.{name}={{{setting}}}" for setting in settings]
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
def trace(name, *settings):
    return list(moments(name, *settings))


@cache
def usual_settings(name):
    return tiny_config(*small(name)).MARL.settings


def other_value(key, value):
    if key in OTHER_VALUES:
        return OTHER_VALUES[key]
    if isinstance(value, bool):
        return not value
    return (value // 2 if value > 1 else 3) if isinstance(value, int) else value / 2 or 0.5


# `score_choices` needs a world whose choices have features; test_choice_scorer.py has one.
ELSEWHERE = ("score_choices",)
KEYS = [(n, key) for n in SECTIONS for key in SECTIONS[n].model_fields if key not in ELSEWHERE]


@pytest.mark.parametrize(("name", "key"), KEYS)
def test_another_value_changes_something(name, key):
    needed = [setting for prefix, setting in NEEDS.items() if key.startswith(prefix)]
    needed += [NEEDS_IN[name, key]] if (name, key) in NEEDS_IN else []
    value = other_value(key, getattr(usual_settings(name), key))
    changed = moments(name, *needed, f"{key}: {value}")
    assert any(ours != usual for ours, usual in zip(changed, trace(name, *needed), strict=True))


@pytest.mark.parametrize("name", SECTIONS)
def test_the_same_settings_leave_the_same_trace(name):
    assert list(moments(name)) == trace(name)
