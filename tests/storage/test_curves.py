import errno
import threading

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from opencda_marl.config import resolve
from opencda_marl.core.marl.metrics import TrainingMetrics


def metrics_in(folder):
    return TrainingMetrics(resolve("pendulum_td3", ["training.total_timesteps=200"]), folder)


def plotted(metrics):
    points = EventAccumulator(str(metrics.paths.tensorboard)).Reload().Scalars("loss")
    return [(point.step, point.value) for point in points]


def test_every_point_is_in_the_file_after_a_sync(tmp_path):
    metrics = metrics_in(tmp_path)
    for step in range(1, 51):
        metrics.record_update({"loss": step}, step)
    metrics.sync()
    assert plotted(metrics) == [(step, step) for step in range(1, 51)]
    metrics.close()


def test_a_resumed_run_replaces_the_points_after_its_checkpoint(tmp_path):
    killed, resumed = metrics_in(tmp_path), metrics_in(tmp_path)
    for step in (1, 2, 3):
        killed.record_update({"loss": 0}, step)
    killed.close()
    resumed.rewind_to(resumed.state_dict(), timesteps=1)
    resumed.record_update({"loss": 7}, 2)
    resumed.close()
    assert plotted(resumed) == [(1, 0), (2, 7)]


def test_nothing_is_written_before_the_first_point_and_no_thread_outlives_closing(tmp_path):
    metrics, threads = metrics_in(tmp_path), set(threading.enumerate())
    metrics.sync()
    assert not metrics.paths.tensorboard.exists()
    metrics.record_update({"loss": 0}, 1)
    metrics.close()
    assert set(threading.enumerate()) <= threads


def test_a_failed_write_names_the_folder(tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("torch.utils.tensorboard.SummaryWriter", full_disk)
    metrics = metrics_in(tmp_path)
    with pytest.raises(OSError, match="No space") as failure:
        metrics.record_update({"loss": 0}, 1)
    assert failure.value.filename == str(metrics.paths.tensorboard)


def test_a_budget_in_episodes_sets_the_pace_of_the_points(tmp_path):
    config = resolve("pendulum_td3", ["training.total_episodes=3"])
    metrics = TrainingMetrics(config, tmp_path)
    for step in range(1, 13):
        metrics.episodes = step // 4
        metrics.record_update({"loss": 1}, step)
    metrics.close()
    assert [step for step, _ in plotted(metrics)] == [4, 8, 12]
