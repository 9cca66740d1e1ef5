"""Nothing that a user does with the defaults may destroy an earlier result."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pandas as pd
import pytest

import opencda_marl as marl
from opencda_marl.contracts.world import Episode
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.errors import InputError
from opencda_marl.storage.folders import write_new
from tests.helpers.runs import brief_run


@pytest.fixture
def run(tmp_path):
    return brief_run("dqn", tmp_path)


def files_of(paths):
    return {f.name: f.read_bytes() for folder in paths.folders for f in folder.glob("*")}


def saved_runs(out):
    return sorted(folder.name for folder in (out / "checkpoints").iterdir())


@pytest.mark.parametrize("loads_first", [False, True])
def test_a_loop_of_ones_own_moves_a_finished_run_aside(run, tmp_path, loads_first):
    before, algorithm = files_of(run.paths), MARLManager(run.config).algorithm
    checkpoints = CheckpointManager(run.config, tmp_path)
    if loads_first:
        checkpoints.load(algorithm, "best")
    checkpoints.save(algorithm, episode=1, reward=-1e6)

    assert (run.name.startswith("brief_"), files_of(run.paths)) == (True, before)
    assert checkpoints.read("best").score == [-1e6]
    assert "evaluation" not in json.loads(checkpoints.paths.metadata.read_text())


def test_its_metrics_stay_out_of_a_finished_run_too(run, tmp_path):
    before, metrics = files_of(run.paths), TrainingMetrics(run.config, tmp_path)
    metrics.record_episode(
        Episode(0, {"reward": 3.0, "agents": 1, "ticks": 3, "agent_ticks": 3}), timesteps=3
    )
    CheckpointManager(run.config, tmp_path).save(MARLManager(run.config).algorithm, episode=1)
    assert files_of(run.paths) == before
    assert metrics.history()["total_reward"].tolist() == [3]


def test_a_loop_keeps_its_run_until_another_algorithm_takes_the_name(run, tmp_path):
    out, first = tmp_path / "own", MARLManager(run.config).algorithm
    for episode, reward in enumerate([5, 1]):
        CheckpointManager(run.config, out).save(first, episode, reward)
    restarted, checkpoints = MARLManager(run.config).algorithm, CheckpointManager(run.config, out)
    checkpoints.load(restarted)
    checkpoints.save(restarted, episode=2, reward=2)
    assert (saved_runs(out), checkpoints.read("best").score) == (["brief"], [5])

    CheckpointManager(run.config, out).save(MARLManager(run.config).algorithm, 0, reward=0)
    assert checkpoints.read("best").score == [0]
    assert marl.load(saved_runs(out)[1], out=out).checkpoint.score == [5]


def test_every_test_keeps_its_rows(run, tmp_path):
    for episodes in (2, 3, 3):
        marl.evaluate(run, episodes=episodes, out=tmp_path, save=True)
    names = "agents_1.csv", "agents_2.csv", "agents_3.csv", "agents.csv"
    agents = pd.concat(pd.read_csv(run.paths.metrics / name) for name in names)
    assert agents.groupby("test").size().to_dict() == {1: 4, 2: 2, 3: 3, 4: 3}
    tests = pd.read_csv(run.paths.metrics / "evaluations.csv").query("kind == 'test'")
    assert tests["test"].tolist() == [1, 2, 3, 4]


def test_threads_that_write_the_same_name_each_get_their_own_files(tmp_path):
    together = Barrier(8)

    def write(number):
        together.wait()
        content = {".html": b"%d" % number * 10_000, "/more.csv": b"%d" % number}
        return write_new(tmp_path / "replays" / "mappo-0", content), list(content.values())

    with ThreadPoolExecutor(8) as pool:
        for paths, content in list(pool.map(write, range(80))):
            assert [path.read_bytes() for path in paths] == content


def test_a_failed_write_leaves_no_part_of_its_files(tmp_path):
    with pytest.raises(TypeError):
        write_new(tmp_path / "report", {".html": b"page", ".csv": None})
    assert list(tmp_path.iterdir()) == []


def test_replays_in_threads_are_each_of_what_was_asked(tmp_path):
    def watch(rate):
        overrides = {"env.rate_vph": rate, "env.max_steps": 40, "env.drain_steps": 40}
        return marl.watch("vanilla", overrides, out=tmp_path).read_text(encoding="utf-8")

    rates = 100, 200, 300, 400
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(watch, rates))
    assert all(f"rate_vph={rate}.0" in page for rate, page in zip(rates, pages, strict=True))


def test_a_record_that_cannot_be_written_is_refused_before_the_test(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write under"):
        marl.train("dqn", {"env.record_file": file / "cars.json"}, out=tmp_path)
    assert list(tmp_path.iterdir()) == [file]
