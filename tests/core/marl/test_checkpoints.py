import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import CheckpointError
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import same_weights, tiny_config


def learner(seed=0, *overrides):
    return MARLManager(tiny_config(f"training.seed={seed}", *overrides)).algorithm


@pytest.fixture
def manager(tmp_path):
    return CheckpointManager(tiny_config(), tmp_path)


def test_latest_best_and_the_newest_episodes_are_kept(manager):
    learners = [learner(seed) for seed in range(5)]
    for episode, algorithm, reward in zip(
        [50, 100, 9999, 10_000, 10_001], learners, [-3, 350.0, 20, 350.0, 1], strict=True
    ):
        manager.save(algorithm, episode=episode, reward=reward)
    assert {path.name for path in manager.paths.checkpoints.iterdir()} == {
        "latest_checkpoint.pth",
        "best_checkpoint.pth",
        "episode_9999.pth",
        "episode_10000.pth",
        "episode_10001.pth",
        "metadata.json",
    }
    for mode, expected in (("latest", learners[4]), ("best", learners[1])):
        manager.load(loaded := learner(9), mode=mode)
        assert same_weights(loaded.weights(), expected.weights())
    metadata = json.loads(manager.paths.metadata.read_text())
    assert (metadata["best"]["score"], metadata["latest"]["episode"]) == ([350], 10_001)


def test_success_outranks_return_and_a_new_process_keeps_the_best(manager, tmp_path):
    assert manager.save_if_best(learner(), [0.9, 0.0])
    later = CheckpointManager(tiny_config(), tmp_path)
    assert not later.save_if_best(learner(), [0.8, 5.0])
    assert later.save_if_best(learner(), [0.9, 0.1])


def test_numpy_values_survive_and_the_file_opens_with_weights_only(manager):
    records = np.array([[(1, 0.5)]], [("a", "i8"), ("b", "f8")])
    manager.save(learner(), 1, trainer_state={"scalar": np.float64(0.5), "records": records})
    content = torch.load(manager.paths.latest, weights_only=True)
    assert (content["format_version"], content["config"]["MARL"]["td3"]["lstm_hidden"]) == (9, 8)
    state = manager.read().trainer
    assert (state["scalar"], state["records"]) == (0.5, records)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_file_with_pickled_objects_is_refused_without_running_them(tmp_path):
    torch.save({"format_version": 1, "config": Trap(tmp_path / "ran")}, tmp_path / "bad.pth")
    with pytest.raises(CheckpointError, match="pickled Python objects"):
        Checkpoint.read(tmp_path / "bad.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("damage", ["empty", "cut short", "one flipped bit"])
def test_a_damaged_latest_is_named_and_the_newest_good_one_used(manager, damage, caplog):
    algorithm = learner()
    manager.save(algorithm, 7)
    data = bytearray(manager.paths.latest.read_bytes())
    data[data.index(algorithm.weights()["actor.0.weight"].numpy().tobytes())] ^= 1
    kept = {"empty": 0, "cut short": len(data) // 2, "one flipped bit": len(data)}[damage]
    manager.paths.latest.write_bytes(data[:kept])
    with pytest.raises(CheckpointError, match=r"latest_checkpoint\.pth is damaged"):
        Checkpoint.read(manager.paths.latest)
    assert manager.read().source.name == "episode_0007.pth"
    assert "latest_checkpoint.pth is damaged" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"weight": torch.zeros(1)}, "not an opencda-marl checkpoint"),
        ({"format_version": 99}, "format version 99"),
        ({"format_version": 1}, "damaged"),
    ],
)
def test_foreign_and_future_files_are_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "other.pth")
    with pytest.raises(CheckpointError, match=message):
        Checkpoint.read(tmp_path / "other.pth")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["MARL.td3.features=[speed]", "MARL.state_dim=1"], "trained with features"),
        (["MARL.td3.lstm_hidden=4"], r"is \(16, 16\) in the file and \(16, 12\) here"),
        (["MARL.algorithm=sac"], "trained with td3, not sac"),
    ],
)
def test_a_checkpoint_for_another_network_is_refused(manager, overrides, message):
    manager.save(learner(), 1)
    with pytest.raises(CheckpointError, match=message):
        manager.load(learner(0, *overrides))


def test_a_full_disk_leaves_the_earlier_files_as_they_were(manager, monkeypatch):
    manager.save(learner(1), 1)
    before = {path: path.read_bytes() for path in manager.paths.checkpoints.iterdir()}

    def disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space left.*episode_0001"):
        manager.save(learner(2), 1)
    assert {path: path.read_bytes() for path in manager.paths.checkpoints.iterdir()} == before


def test_a_later_checkpoint_may_score_a_little_lower(manager):
    algorithm = learner(0, "evaluation.prefer_later=0.02")
    for timesteps, score, is_best in ((100, 0.99, True), (200, 0.979, False), (200, 0.981, True)):
        algorithm.timesteps = timesteps
        assert manager.save_if_best(algorithm, [score]) == is_best
