"""Each parallel kernel compiles, and gives what its serial twin does. Run by `make test-parallel`.

The other tests use one thread, and so only the serial twins, which compile far sooner.
"""

import os

os.environ["NUMBA_NUM_THREADS"] = "2"

import re
from importlib import import_module
from pathlib import Path

import numba
import pytest
import torch

import opencda_marl as marl
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.support import kernels
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from tests.helpers.runs import TINY, same_weights, small

PACKAGE = Path(marl.__file__).parent
BUSY = [*TINY, "env.rate_vph=900", "env.lane_choice=any", "MARL.state_dim="]
CROWD = ["env.num_worlds=128", "training.total_timesteps=12000", "MARL.mappo.n_steps=2000"]
WAR = ["training.total_timesteps=2000", "env={num_worlds: 4, max_steps: 200}"]
WAR += ["evaluation={episodes: 4, validation_episodes: 2}", "training.device=cpu"]
RUNS = {
    "every feature": ("td3_guided", [*BUSY, f"MARL.td3.features=[{', '.join(FEATURES)}]"]),
    "shield": ("td3_simple_v4", [*BUSY, "env.shield=true"]),
    "raw cues": ("mappo_raw", [*BUSY, *small("mappo")]),
    "many rows": ("mappo", [*BUSY, *small("mappo"), *CROWD]),
    "people": ("mappo_mixed", [*BUSY, *small("mappo")]),
    "messages": ("mappo_v2x", [*BUSY, *small("mappo")]),
    "battle": ("experiment_brigade", WAR),
    "campaign": ("campaign_flat", WAR),
}


def outcome(preset, overrides, out):
    run = marl.train(preset, overrides, out=out, progress=False)
    return run.evaluation, Checkpoint.read(run.checkpoint).policies["main"]


@pytest.mark.parametrize("name", RUNS)
def test_two_threads_train_and_test_as_one_does(name, tmp_path, monkeypatch):
    numba.get_num_threads()  # starting numba's threads changes torch's
    torch.set_num_threads(1)
    figures, weights = outcome(*RUNS[name], tmp_path / "parallel")
    monkeypatch.setattr(kernels, "is_forked", lambda: True)
    serial_figures, serial_weights = outcome(*RUNS[name], tmp_path / "serial")
    assert figures == serial_figures
    assert same_weights(weights, serial_weights)


def test_those_runs_used_every_parallel_kernel():
    used = {}
    for file in PACKAGE.rglob("*.py"):
        module = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        for name in re.findall(r"parallel=True.*\ndef (\w+)", file.read_text(encoding="utf-8")):
            kernel = getattr(import_module(module), name)
            used[module, name] = bool(kernel._parallel.signatures and kernel._serial.signatures)
    assert used
    assert [name for name in used if not used[name]] == []
