import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from opencda_marl.config.overrides import read_choices
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import RunError
from opencda_marl.runs.request import Request
from opencda_marl.runs.resuming import finished_as_configured
from opencda_marl.runs.sweep.jobs import plan
from opencda_marl.runs.sweep.sync import Changes, Watcher
from opencda_marl.runs.training import train
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.folders import locked
from tests.helpers.ray_cluster import ROOT, two_nodes

# With `dies`, its process is killed in its first 600th step.
WORLD = """
import os, signal
from pathlib import Path
import gymnasium
import numpy as np

class Walk(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    steps = 0

    def __init__(self, dies=None):
        self.dies = dies

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        Walk.steps += 1
        if self.dies and Walk.steps == 600 and not Path(self.dies).exists():
            Path(self.dies).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return np.zeros(1, np.float32), float(action), True, False, {}
"""
CONFIG = """
env: {name: "walk.py:Walk", num_worlds: 2}
MARL: {algorithm: q_learning}
training: {total_timesteps: 800, eval_freq: 0, checkpoint_freq: 100}
evaluation: {episodes: 4, validation_episodes: 2}
tensorboard: {enabled: false}
"""


@pytest.fixture
def walk(cli):
    Path("walk.py").write_text(WORLD)
    Path("walk.yaml").write_text(CONFIG)
    return cli


def names(*overrides, seeds=1):
    return [job.name for job in plan("dqn", read_choices(overrides), seeds, Request)]


def test_runs_are_every_combination_of_values_and_seeds():
    swept = ["env.rate_vph=200,400", "training.seed=7", "MARL.dqn.hidden_dims=[8,8]"]
    assert names(*swept, seeds=2) == [f"dqn_rate_vph={r}-{s}" for r in (200, 400) for s in (7, 8)]
    jobs = plan(
        "dqn", read_choices(["MARL.dqn.hidden_dims=[8,8],[4]", 'description="a, b"']), 1, Request
    )
    assert [job.request.config.MARL.dqn.hidden_dims for job in jobs] == [(8, 8), (4,)]
    odd = names("description=../a,../b," + "c" * 90)
    assert len(set(odd)) == 3
    assert all(re.fullmatch(r"dqn_[\w.=]{1,45}-0", name) for name in odd)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dqn", "MARL.dqn.gamma=0.9,1.5"], "gamma"),
        (["dqn", "env.rate_vph=200,"], "has an empty value"),
        (["dqn", "env.rate_vph=200,200"], "list each value once"),
        (["dqn", "--seeds", "1001"], "over the limit"),
        (["vanilla"], "trains nothing"),
        (["experiment_brigade", "env.n_blue=2,3"], "different worlds"),
        (["experiment_brigade", "MARL.algorithm=mappo,td3"], "cannot take discrete actions"),
    ],
)
def test_an_invalid_value_anywhere_is_refused_before_any_run_starts(cli, arguments, cause):
    status, _, err = cli("sweep", *arguments)
    assert (status, cause in err) == (2, True), err
    assert not list(Path().iterdir())


def test_a_failed_run_loses_no_other_and_what_is_done_is_skipped(walk, in_process_workers):
    sweep = "sweep", "walk.yaml", "MARL.q_learning.learning_rate=0.5,0.25", "--json"
    with locked(plan("walk.yaml", read_choices(sweep[2:3]), 1, Request)[1].request.paths):
        status, out, err = walk(*sweep)
    found = json.loads(out)
    assert (status, [row["name"] for row in found["rows"]]) == (1, ["walk_learning_rate=0.5-0"]), (
        err
    )
    assert "another process" in found["failed"]["walk_learning_rate=0.25-0"]
    done = Path("checkpoints/walk_learning_rate=0.5-0/best_checkpoint.pth").stat().st_mtime_ns

    status, out, err = walk(*sweep)
    assert (status, err.count("Already trained")) == (0, 1), err
    assert [row["evaluation"]["mean_return"] for row in json.loads(out)["rows"]] == [1, 1]
    assert (
        Path("checkpoints/walk_learning_rate=0.5-0/best_checkpoint.pth").stat().st_mtime_ns == done
    )
    folder = Path(json.loads(out)["report"]).with_suffix("")
    plotted = pd.read_csv(folder / "trained-with-each-marl-q-learning-learning-rate.csv")
    assert plotted[["x", "value"]].to_numpy().tolist() == [[0.5, 1], [0.25, 1]]


def test_a_run_is_no_longer_done_once_its_world_s_file_has_been_edited(walk):
    (job,) = plan("walk.yaml", read_choices([]), 1, Request)
    train(job.request, Reporter())
    assert finished_as_configured(job.request)
    Path("walk.py").write_text(WORLD.replace("float(action)", "2.0 * action"))
    assert not finished_as_configured(job.request)


@pytest.mark.slow
def test_the_others_go_on_when_the_first_value_fails(walk):
    """The first world's 600th step fails, and it is also the one that all would be tested on."""
    status, out, err = walk("sweep", "walk.yaml", "env.kwargs.dies=no/such/folder,null", "--json")
    found = json.loads(out)
    assert (status, len(found["failed"])) == (1, 1), err
    assert [row["evaluation"]["mean_return"] for row in found["rows"]] == [1]


def test_only_a_run_that_names_a_gpu_asks_ray_for_one():
    jobs = plan("dqn", read_choices(["training.device=cpu,cuda,cuda:0"]), 1, Request)
    assert [job.wants_gpu for job in jobs] == [False, True, True]


@pytest.mark.slow
def test_a_killed_run_is_retried_from_its_checkpoint(walk, tmp_path):
    status, out, err = walk("sweep", "walk.yaml", f"env.kwargs.dies={tmp_path / 'died'}", "--json")
    assert (status, "Resuming at timestep 500" in err) == (0, True), err
    assert json.loads(out)["rows"][0]["evaluation"]["mean_return"] == 1


@pytest.mark.ray
def test_an_unreachable_cluster_is_named(walk):
    pytest.importorskip("ray")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        status, _, err = walk("sweep", "walk.yaml", "--ray", address)
    assert (status, f"no Ray cluster answers at {address}" in err) == (2, True), err
    assert sorted(map(str, Path().iterdir())) == ["walk.py", "walk.yaml"]


@pytest.mark.ray
def test_on_ray_results_come_back_and_a_lost_worker_s_run_carries_on(walk, tmp_path):
    pytest.importorskip("ray")
    dies = f"env.kwargs.dies={tmp_path / 'died'}"
    with two_nodes() as (address, environment):
        assert address.startswith("127.0.0.1:")
        command = [sys.executable, ROOT / "opencda.py", "sweep", "walk.yaml", dies, "--json"]
        command += ["--seeds", "2", "--ray", address, "--out", "swept"]
        sweep = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=200
        )
    out, err = sweep.stdout, sweep.stderr
    assert (sweep.returncode, "its worker was lost" in err) == (0, True), err
    assert re.search(r"Resuming at timestep [1-5]00", err), err
    assert [row["name"] for row in json.loads(out)["rows"]] == ["walk-0", "walk-1"]
    kept = sorted(path.name for path in Path("swept/checkpoints/walk-1").iterdir())
    assert len(kept) == 6  # the best, the latest, three episodes and the metadata
    assert len(Path("swept/metrics_history/walk-1/episodes.csv").read_text().splitlines()) == 801
    assert Checkpoint.read(Path("swept/checkpoints/walk-1/latest_checkpoint.pth")).timesteps == 800


def test_a_mirror_follows_a_folder_and_stays_inside_its_own(tmp_path):
    there, here = tmp_path / "there", tmp_path / "here"
    watcher = Watcher(there, [there])
    Changes({"a/old": b"1", "a/kept": b"2"}, []).apply(there)
    watcher.changes().apply(here)
    Changes({"b/new": b"3"}, ["a/old"]).apply(there)
    changes = watcher.changes()
    assert changes == Changes({"b/new": b"3"}, ["a/old"])
    changes.apply(here)
    assert sorted(path.name for path in here.glob("*/*")) == ["kept", "new"]
    for outside in ("../x", "/x"):
        with pytest.raises(RunError, match="lies outside"):
            Changes({outside: b""}, []).apply(here)
