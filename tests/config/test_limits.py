import tracemalloc

import pytest

from opencda_marl.config import resolve
from opencda_marl.errors import ConfigError


@pytest.mark.parametrize(
    ("preset", "overrides", "message"),
    [
        ("mappo", "env.num_worlds=1e6", "at most 8,192"),
        ("mappo", "env.rate_vph=1e5", "at most 3,600"),
        (
            "mappo",
            "env={num_worlds: 8000, max_steps: 72000}",
            "limit of 10,000,000 cars at once",
        ),
        (
            "mappo",
            "env.max_steps=72000;evaluation.episodes=1e5",
            "limit of 20,000,000 agents' records",
        ),
        ("sac", "MARL.sac.hidden_dims=[8192, 8192, 8192]", "limit of 50,000,000 weights"),
        ("sac", "MARL.sac.lstm_hidden=8192", "limit of 50,000,000 weights"),
        ("mappo", "MARL.mappo={n_steps: 1e6, hidden_dims: [4096]}", "activations at once"),
        ("q_learning", "MARL.q_learning.features=[road_state]", "limit of 10,000,000 entries"),
        ("experiment_mappo_2v2", "env={n_blue: 256, n_red: 256}", "observed values at once"),
        ("experiment_division", "env={n_brigades: 99, n_blue_per_brigade: 99}", "may have 256"),
        (
            "experiment_mappo_2v2",
            "env={n_blue: 64, n_red: 64};MARL.algorithm=td3;MARL.td3.memory_size=1e7",
            "memory_size would need [0-9]+, over the limit of 16 GB",
        ),
    ],
)
def test_past_a_limit_comes_a_refusal_before_any_allocation(preset, overrides, message):
    resolve(preset)
    tracemalloc.start()
    try:
        with pytest.raises(ConfigError, match=message):
            resolve(preset, overrides.split(";"))
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        ("td3_large", "env={num_worlds: 4096, rate_vph: 1200};MARL.td3.memory_size=5e6"),
        (
            "mappo",
            "env.max_steps=72000;MARL.mappo={n_steps: 262144, hidden_dims: [1024, 1024]};"
            "MARL.mappo={lstm_hidden: 64, max_neighbours: 8}",
        ),
        ("experiment_mappo_2v2", "env={n_blue: 64, n_red: 64, num_worlds: 1024}"),
    ],
)
def test_large_but_real_settings_pass(preset, overrides):
    assert resolve(preset, overrides.split(";")).name == preset


def test_the_pool_beside_an_encoder_counts_towards_the_activations():
    with pytest.raises(ConfigError, match="activations at once"):
        resolve("mappo", ["MARL.mappo={pool_hidden: 8192, n_steps: 32768, max_neighbours: 8}"])
