"""Every config key changes something that a run leaves behind."""

import hashlib

import pandas as pd
import pytest

from opencda_marl.config import Config
from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.config.messages import key_paths
from opencda_marl.config.schema import StagesConfig
from opencda_marl.contracts.progress import Reporter
from opencda_marl.contracts.sections import SelfPlayConfig, StageConfig
from opencda_marl.runs.request import Request
from opencda_marl.runs.training import train
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.worlds.traffic.config import CarlaConfig, RewardThresholds, V2XConfig
from opencda_marl.worlds.traffic.config.people import SignalTiming
from tests.helpers.runs import tiny_config

# Crowded and short, so that crashes, stuck cars, trims and convergence checks all occur.
BASE = (
    "env.rate_vph=700",
    "env.max_steps=60",
    "env.drain_steps=320",
    "env.stuck_after_s=15.5",
    "MARL.td3.memory_size=600",
    "MARL.td3.exploration_noise=0.6",
    "env.decision_ticks=20",
    "training={total_timesteps: 1200, eval_freq: 1200, checkpoint_freq: 300}",
    "training.keep_checkpoints=9",
    "training.convergence={window: 2, min_episodes: 2, reward_cv: 99, success_cv: 99}",
    "training.convergence.min_success_rate=0",
)

RIVALS = {"env.flows": "env.rate_vph", "training.total_episodes": "training.total_timesteps"}

CHANGES = {
    "env.num_worlds": 3,
    "env.rate_vph": 1000,
    "env.lane_choice": "any",
    "env.lanes": 2,
    "env.approach_m": 30,
    "env.max_steps": 70,
    "env.drain_steps": 100,
    "env.decision_ticks": 19,
    "env.stuck_after_s": 5,
    "env.reward.arrival": 3,
    "env.reward.collision": -1,
    "env.reward.stuck": -1,
    "env.reward.delay": -2,
    "env.reward.hazard": -9,
    "env.reward.idling": -9,
    "env.reward.blocking": -9,
    "env.reward.overcommitted": -9,
    "env.reward.first_failure_share": 0,
    "env.stagger_starts": True,
    "evaluation.validate_on_mix": True,
    "env.flows": "[{direction: east, rate_vph: 2000}]",
    "env.max_speed_kmh": 20,
    "env.cruise_speed_kmh": 5,
    "env.tick_s": 0.04,
    "env.shield": True,
    "env.cues": "right_of_way",
    "env.vary_vehicles": False,
    "training.total_episodes": 2,
    "training.checkpoint_episodes": 1,
    "folders.checkpoints": "elsewhere",
    "folders.metrics": "elsewhere",
    "folders.tensorboard": "elsewhere",
    "training.total_timesteps": 400,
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
    "MARL.custom",
    "env.reward.custom",
    "training.device",
    "logging.level",
    "evaluation.prefer_later",
    *(f"training.{key}" for key in ("load_checkpoint", "metrics_episodes", "reward_window")),
    *(f"env.{key}" for key in ("map", "junction", "replay_file", "record_file")),
    *(f"env.carla.{key}" for key in CarlaConfig.model_fields),
    # In the tests of the chain of command.
    *(f"training.self_play.{key}" for key in SelfPlayConfig.model_fields),
    *(f"stages.{s}.{key}" for s in StagesConfig.model_fields for key in StageConfig.model_fields),
    # In the tests of studies.
    *(f"env.{key}" for key in ("compass", "counts", "counts_site", "counts_from", "route_file")),
    # In the tests of people and of messages.
    *("env.automated_share", "env.reward.people_delay", "env.reward.people_braking"),
    *(f"env.people.{key}" for key in ("control", "major", "speed_kmh")),
    *(f"env.people.signal.{key}" for key in SignalTiming.model_fields),
    *(f"env.v2x.{key}" for key in V2XConfig.model_fields),
    # Against known answers, in the tests of the reward.
    "env.near_miss_ttc_s",
    *(
        f"env.reward.{key}"
        for key in (
            "tick",
            "progress",
            "fast",
            "stopped",
            "guidance",
            "overridden",
            "report_shaping",
        )
    ),
    *(f"env.reward.{key}" for key in ("clear_road", "yielding", "danger")),
    *(f"env.reward.thresholds.{key}" for key in RewardThresholds.model_fields),
    *(f"wandb.{key}" for key in ("enabled", "mode", "project", "entity", "group", "tags")),
}
ALGORITHM_KEYS = tuple(f"MARL.{name}." for name in SECTIONS)  # tested with the algorithms


class Diverged(Exception):  # noqa: N818
    pass


class Saves(Reporter):
    """Notes the weights at each save, and ends a run as soon as they are not the `usual` ones."""

    def __init__(self, paths, usual):
        self.paths, self.usual, self.digests = paths, usual, []

    def saved(self):
        weights = Checkpoint.read(self.paths.latest).policies["main"].values()
        content = b"".join(weight.numpy().tobytes() for weight in weights)
        self.digests.append(hashlib.sha256(content).digest())
        if self.usual and self.digests != self.usual[: len(self.digests)]:
            raise Diverged


def traces(out, overrides, usual=None):
    """Weights, files and figures, without anything that merely echoes the config or the clock."""
    rivals = [rival for key, rival in RIVALS.items() if any(key in each for each in overrides)]
    request = Request(tiny_config(*overrides, *(f"{key}=null" for key in rivals)), out)
    paths, saves = request.paths, Saves(request.paths, usual and usual[0])
    try:
        train(request, saves)
    except Diverged:
        return (saves.digests,)
    return (
        saves.digests,
        sorted(str(path.relative_to(out)) for path in [*out.glob("*/*"), *out.glob("*/*/*.pth")]),
        pd.read_csv(paths.metrics / "episodes.csv")["converged"].tolist(),
        pd.read_csv(paths.metrics / "evaluations.csv")["agent_ticks"].tolist(),
    )


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    return traces(tmp_path_factory.mktemp("base"), BASE)


def test_every_key_is_listed():
    paths = key_paths(Config)
    leaves = {".".join(path) for path in paths if path not in {other[:-1] for other in paths}}
    assert {
        key for key in leaves if not key.startswith(ALGORITHM_KEYS)
    } == CHANGES.keys() | ELSEWHERE


def test_the_same_config_leaves_the_same_traces(unchanged, tmp_path):
    assert traces(tmp_path, BASE, unchanged) == unchanged


@pytest.mark.parametrize("key", CHANGES)
def test_another_value_changes_something(unchanged, tmp_path, key):
    assert traces(tmp_path, [*BASE, f"{key}={CHANGES[key]}"], unchanged) != unchanged
