"""Kills, damage and full disks. benchmarks/kills.py does the same with real signals, many times."""

import errno
import json
import os
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from opencda_marl.config import resolve
from opencda_marl.contracts.progress import Reporter
from opencda_marl.contracts.world import Episode
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.errors import InputError
from opencda_marl.runs.request import Request
from opencda_marl.runs.training import train
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.metadata import read_metadata
from opencda_marl.support.run_paths import RunPaths
from tests.helpers.runs import TINY, same_weights, small, tiny_config

SHORT = [
    "training={total_timesteps: 900, eval_freq: 200, checkpoint_freq: 300, device: cpu}",
    "evaluation={episodes: 2, validation_episodes: 2}",
]
TRAFFIC = [
    "env={num_worlds: 2, rate_vph: 1400, max_steps: 30, drain_steps: 120, decision_ticks: 10}"
]
BATTLE = ["env={num_worlds: 16, max_steps: 90}", "training.mix={red: [random, line]}"]
CASES = {
    "td3": (
        "td3_guided",
        [
            *small("td3"),
            *TRAFFIC,
            "MARL.td3={use_per: yes, clear_episodes: 3, average_policy: yes}",
        ],
    ),
    "sac": ("sac", [*small("sac"), *TRAFFIC, "MARL.rewards.success=400"]),
    "dqn": ("dqn", [*small("dqn"), *TRAFFIC, "training.metrics_episodes=5"]),
    "q_learning": ("q_learning", [*TRAFFIC, "MARL.q_learning.use_experience_replay=yes"]),
    "mappo": ("mappo", [*small("mappo"), *TRAFFIC, "MARL.mappo.share_policy=no"]),
    "battalion": ("experiment_mappo_2v2", [*small("sac"), *BATTLE]),
    "division": ("experiment_division", [*BATTLE, "MARL.mappo={n_steps: 200, ppo_epochs: 1}"]),
}


class Killed(BaseException):
    pass


def request_for(case, out):
    preset, overrides = CASES[case]
    return Request(resolve(preset, [*SHORT, *overrides]), out)


def at_sync(monkeypatch, number, error):
    """Every durable write syncs, so these are all the moments at which the files change state."""
    calls = count(1)

    def sync(_descriptor):
        if next(calls) == number:
            raise error

    monkeypatch.setattr(os, "fsync", sync)
    return calls


def assert_same_run(paths, reference):
    for file in ("latest", "best"):
        ours, theirs = (Checkpoint.read(getattr(p, file)) for p in (paths, reference))
        assert same_weights(ours.policies["main"], theirs.policies["main"])
    for file in ("episodes.csv", "evaluations.csv", "agents.csv"):
        ours, theirs = (
            pd.read_csv(p.metrics / file).drop(columns="wall_s", errors="ignore")
            for p in (paths, reference)
        )
        pd.testing.assert_frame_equal(ours, theirs)
    ours, theirs = (read_metadata(p) for p in (paths, reference))
    assert (ours["best"], ours["evaluation"]) == (theirs["best"], theirs["evaluation"])
    assert len(RunPaths.all_under(paths.out)) == 1


@pytest.mark.slow_unless(case=["q_learning"])
@pytest.mark.parametrize("case", CASES)
def test_a_run_killed_at_a_write_ends_as_if_never_stopped(case, tmp_path, monkeypatch):
    calls, reference = at_sync(monkeypatch, 0, None), request_for(case, tmp_path / "whole")
    train(reference, Reporter())
    syncs = next(calls) - 1
    # Between them the cases cover every kind of write: before the first save, and in the test too.
    first = 3 + list(CASES).index(case)
    for number in (first, syncs // 2 + first, syncs + 1 - first):
        request = request_for(case, tmp_path / str(number))
        at_sync(monkeypatch, number, Killed)
        with pytest.raises(Killed):
            train(request, Reporter())
        train(replace(request, resume=bool(number % 2)), Reporter())
        assert_same_run(request.paths, reference.paths)


@pytest.mark.slow_unless(damaged=["latest_checkpoint.pth"])
@pytest.mark.parametrize("damaged", ["latest_checkpoint.pth", "metadata.json"])
def test_a_damaged_file_is_named_and_costs_nothing(damaged, tmp_path, monkeypatch, caplog):
    reference, request = (request_for("dqn", tmp_path / name) for name in "ab")
    train(reference, Reporter())
    at_sync(monkeypatch, 35, Killed)
    with pytest.raises(Killed):
        train(request, Reporter())
    file = request.paths.checkpoints / damaged
    file.write_bytes(file.read_bytes()[:100])
    with (request.paths.metrics / "episodes.csv").open("a") as rows:
        rows.write("99,12")
    train(request, Reporter())
    assert f"{damaged} is damaged" in caplog.text
    assert_same_run(request.paths, reference.paths)


def test_the_newest_good_checkpoint_is_tested_in_place_of_a_damaged_best(cli):
    assert cli("-t", "td3_guided", *TINY)[0] == 0
    Path("checkpoints/td3_guided/best_checkpoint.pth").write_bytes(b"")
    status, out, err = cli("-t", "td3_guided", *TINY, "training=false", "--json")
    assert (status, Path(json.loads(out)["policy"]).name) == (0, "latest_checkpoint.pth")
    assert "best_checkpoint.pth is damaged" in err


@pytest.mark.slow_unless(code=[errno.ENOSPC])
@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_refuses_is_reported_and_the_run_carries_on_later(cli, monkeypatch, code):
    at_sync(monkeypatch, 25, OSError(code, os.strerror(code)))
    status, _, err = cli("-t", "td3_guided", *TINY)
    assert status == 1
    assert f"{os.strerror(code)}: '" in err.splitlines()[-1]
    status, _, err = cli("-t", "td3_guided", *TINY)
    assert (status, "Resuming at" in err) == (0, True)


def test_a_budget_in_episodes_can_be_extended_and_old_weights_start_a_new_run(tmp_path):
    def run(*overrides, **flags):
        request = Request(
            tiny_config("env.num_worlds=2", "training.total_timesteps=null", *overrides),
            tmp_path,
            **flags,
        )
        return train(request, Reporter()), request.paths

    _, paths = run("training.total_episodes=2")
    assert len(pd.read_csv(paths.metrics / "episodes.csv")) == 2
    with pytest.raises(InputError, match="total_episodes must be above the 2"):
        run("training.total_episodes=1", resume=True)
    run("training.total_episodes=4", resume=True)
    assert len(pd.read_csv(paths.metrics / "episodes.csv")) == 4
    start = f"MARL.training.load_checkpoint={paths.latest}"
    _, other = run(start, "name=other", "training.total_timesteps=50")
    assert same_weights(*(Checkpoint.read(p.latest).policies["main"] for p in (paths, other)))


def test_rows_are_written_and_averaged_over_the_stated_numbers_of_episodes(tmp_path):
    metrics = TrainingMetrics(
        resolve("pendulum_td3", ["training={metrics_episodes: 3, reward_window: 2}"]), tmp_path
    )
    written = []
    for number in range(1, 5):
        totals = {"agents": 1, "reward": number, "ticks": 1, "agent_ticks": 1}
        metrics.record_episode(Episode(number, totals), timesteps=number)
        written.append((metrics.paths.metrics / "episodes.csv").exists())
    assert (written, len(metrics.history())) == ([False, False, True, True], 4)
    points = EventAccumulator(str(metrics.paths.tensorboard)).Reload()
    assert [p.value for p in points.Scalars("Learning/reward_moving_avg")] == [1, 1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    ("level", "shown"), [("debug", "debug: config"), ("info", "Validation at")]
)
def test_the_logging_level_decides_what_is_shown(cli, level, shown):
    brief = "-t", "td3_guided", *TINY, "training.total_timesteps=9", "env.decision_ticks=50"
    assert shown in cli(*brief, f"logging.level={level}")[2]
    assert shown not in cli(*brief, "logging.level=WARNING")[2]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_without_locks_is_named(cli, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    status, _, err = cli("-t", "td3_guided", *TINY)
    assert (status, "cannot lock files" in err) == (2, True), err


def test_a_budget_too_small_for_an_update_says_that_nothing_was_learnt(cli):
    status, out, err = cli("-t", "td3_guided", *TINY, "training.total_timesteps=50", "--json")
    assert (status, json.loads(out)["updates"], "nothing was learnt" in err) == (0, 0, True)


@pytest.mark.slow_unless(name=["WEIGHTS.PTH"])
@pytest.mark.parametrize("name", ["weights.pt", "WEIGHTS.PTH"])
def test_a_checkpoint_is_known_by_any_of_its_endings(cli, name):
    trained = json.loads(cli("-t", "td3_guided", *TINY, "--json")[1])
    Path("checkpoints/td3_guided/best_checkpoint.pth").rename(name)
    assert json.loads(cli("-t", name, "--json")[1])["evaluation"] == trained["evaluation"]
