"""What a worker is given: a GPU, and a standard input that nothing waits on."""

import io
import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from opencda_marl.config.overrides import read_choices
from opencda_marl.contracts.progress import Reporter
from opencda_marl.runs.request import Request
from opencda_marl.runs.sweep import cluster, local
from opencda_marl.runs.sweep.jobs import plan

READS_STDIN = """
import os, stat, sys
from gymnasium.envs.toy_text import FrozenLakeEnv

class Lake(FrozenLakeEnv):
    def step(self, action):
        if "-P" in sys.orig_argv:  # in a worker
            assert not stat.S_ISFIFO(os.fstat(0).st_mode) and sys.stdin.read() == ""
            open("checked", "w").close()
        return super().step(action)
"""


@pytest.mark.slow
def test_a_workers_standard_input_is_not_the_pipe_that_it_watches(cli):
    Path("lake.py").write_text(READS_STDIN)
    settings = "env.name=lake.py:Lake", "training.total_timesteps=50", "evaluation.episodes=2"
    status, out, err = cli("sweep", "taxi_q_learning", *settings, "env.max_steps=9", "--json")
    assert (status, len(json.loads(out)["rows"])) == (0, 1), err
    assert Path("checked").exists()


@pytest.mark.parametrize(
    ("device", "visible", "given"),
    [
        ("auto", None, ["0", "1", "0", "1"]),
        ("cuda", "5,GPU-7a", ["5", "GPU-7a", "5", "GPU-7a"]),
        ("cuda:1", "5,7", ["5,7"] * 4),
    ],
)
def test_local_workers_share_out_the_gpus(monkeypatch, device, visible, given):
    shown = []

    def popen(command, env, **pipes):
        shown.append(env.get("CUDA_VISIBLE_DEVICES"))
        answer = io.BytesIO(local.pickle.dumps(("done", None)))
        return SimpleNamespace(stdin=io.BytesIO(), stdout=answer, wait=int)

    jobs = plan("cartpole_dqn", read_choices([f"training.device={device}"]), 4, Request)
    monkeypatch.setattr(subprocess, "Popen", popen)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    local.run_locally(jobs, 4, Reporter())
    assert shown == given


@pytest.mark.parametrize(
    ("nodes", "at_once", "shares"),
    [
        ([{"CPU": 8, "GPU": 2}], 8, (0.25, 8)),
        ([{"CPU": 8, "GPU": 2}], 2, (1, 2)),
        ([{"CPU": 6, "GPU": 2}, {"CPU": 10}], 16, (0.3333, 6)),
        ([{"CPU": 8}], 8, (0, 0)),
    ],
)
def test_runs_on_ray_ask_for_shares_that_fill_the_gpus_evenly(nodes, at_once, shares):
    ray = SimpleNamespace(
        available_resources=lambda: {"GPU": sum(node.get("GPU", 0) for node in nodes)},
        nodes=lambda: [{"Alive": True, "Resources": node} for node in nodes],
    )
    assert cluster._gpu_shares(ray, at_once) == shares
