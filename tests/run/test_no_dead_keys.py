"""Every config key changes something that a run leaves behind."""

import hashlib

import pandas as pd
import pytest

from opencda_marl.config import Config
from opencda_marl.config.validation import key_paths
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.progress import Reporter
from opencda_marl.run.request import Request
from opencda_marl.run.training import train
from tests.helpers import tiny_config

# Crowded and short, so that crashes, stuck cars, trims and convergence checks all occur.
BASE = (
    "env.rate_vph=700",
    "env.max_steps=60",
    "env.drain_steps=320",
    "env.stuck_after_s=15.5",
    "MARL.td3.memory_size=600",
    "MARL.td3.exploration_noise=0.6",
    "training.total_timesteps=3000",
    "training.convergence={window: 2, min_episodes: 2, reward_cv: 99, success_cv: 99}",
    "training.convergence.min_success_rate=0",
)
PER = (*BASE, "MARL.td3.use_per=true")

CHANGES = {
    "env.num_worlds": 3,
    "env.rate_vph": 1000,
    "env.lane_choice": "any",
    "env.max_steps": 70,
    "env.drain_steps": 100,
    "env.decision_ticks": 4,
    "env.stuck_after_s": 5,
    "env.reward.arrival": 3,
    "env.reward.collision": -1,
    "env.reward.stuck": -1,
    "env.reward.delay": -2,
    "env.reward.hazard": -9,
    "env.reward.idling": -9,
    "MARL.td3.features": "[speed, turn, rel_x, rel_y, lane_position_onehot]",
    "MARL.td3.context_features": "[ahead]",
    "MARL.td3.max_neighbours": 1,
    "MARL.td3.gamma": 0.5,
    "MARL.td3.batch_size": 8,
    "MARL.td3.memory_size": 300,
    "MARL.td3.warmup_steps": 400,
    "MARL.td3.train_freq": 100,
    "MARL.td3.n_step": 7,
    "MARL.td3.recency_ratio": 1,
    "MARL.td3.clear_keep_ratio": 0.2,
    "MARL.td3.use_per": True,
    "MARL.td3.per_alpha": 1,
    "MARL.td3.per_beta": 1,
    "MARL.td3.per_beta_increment": 0.1,
    "MARL.td3.per_epsilon": 1,
    "MARL.td3.lstm_hidden": 4,
    "MARL.td3.hidden_dims": "[8]",
    "MARL.td3.critic_hidden_dims": "[8]",
    "MARL.td3.learning_rate_actor": 0.01,
    "MARL.td3.learning_rate_critic": 0.01,
    "MARL.td3.final_lr_share": 1,
    "MARL.td3.tau": 0.5,
    "MARL.td3.policy_freq": 1,
    "MARL.td3.policy_noise": 0.9,
    "MARL.td3.noise_clip": 0.01,
    "MARL.td3.exploration_noise": 0.1,
    "MARL.td3.noise_decay": 0.5,
    "MARL.td3.min_noise": 0.6,
    "MARL.td3.max_grad_norm": 1e-4,
    "MARL.td3.saturation_penalty": 1,
    "training.total_timesteps": 1000,
    "training.eval_freq": 700,
    "training.checkpoint_freq": 0,
    "training.keep_checkpoints": 1,
    "training.seed": 1,
    "training.precision": "bfloat16",
    "training.mix": "{rate_vph: [500]}",
    "training.convergence.stop": True,
    "training.convergence.window": 50,
    "training.convergence.min_episodes": 50,
    "training.convergence.reward_cv": 1e-9,
    "training.convergence.success_cv": 1e-9,
    "training.convergence.min_success_rate": 1,
    "evaluation.episodes": 1,
    "evaluation.validation_episodes": 1,
    "evaluation.seed": 1,
    "tensorboard.enabled": False,
    "name": "other",
}
# These allow one value today, only check other keys, or are covered by the command line's tests.
ELSEWHERE = {
    "description",
    "driver",
    "env.name",
    "env.simulator",
    "MARL.algorithm",
    "MARL.state_dim",
    "MARL.action_dim",
    "MARL.training",
    "training.device",
}


def traces(out, overrides):
    """Files, figures and weights, without anything that merely echoes the config or the clock."""
    request = Request(tiny_config(*overrides), out)
    train(request, Reporter())
    paths = request.paths
    weights = Checkpoint.read(paths.latest).policies["main"].values()
    return (
        hashlib.sha256(b"".join(weight.numpy().tobytes() for weight in weights)).digest(),
        sorted(str(path.relative_to(out)) for path in [*out.glob("*/*"), *out.glob("*/*/*.pth")]),
        pd.read_csv(paths.metrics / "episodes.csv")["converged"].tolist(),
        pd.read_csv(paths.metrics / "evaluations.csv")["agent_ticks"].tolist(),
    )


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    return {base: traces(tmp_path_factory.mktemp("base"), base) for base in (BASE, PER)}


def test_every_key_is_listed():
    paths = key_paths(Config)
    leaves = {".".join(path) for path in paths if path not in {other[:-1] for other in paths}}
    assert leaves == CHANGES.keys() | ELSEWHERE


def test_the_same_config_leaves_the_same_traces(unchanged, tmp_path):
    assert traces(tmp_path, BASE) == unchanged[BASE]


@pytest.mark.parametrize("key", CHANGES)
def test_another_value_changes_something(unchanged, tmp_path, key):
    base = PER if ".per_" in key else BASE
    assert traces(tmp_path, [*base, f"{key}={CHANGES[key]}"]) != unchanged[base]
