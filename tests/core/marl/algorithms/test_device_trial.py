"""`training.device: auto`, with the CPU standing in for a GPU."""

import random

import numpy as np
import pytest
import torch

from opencda_marl.config import resolve
from opencda_marl.core.marl.algorithms import base_algorithm, device_trial
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.seeding import seeded_torch
from tests.helpers.runs import same_weights, small


@pytest.fixture
def gpu(monkeypatch):
    """A learner notes the device that it was built for, and runs on the CPU."""
    built_for = []

    def pick_device(wanted):
        built_for.append(wanted)
        return torch.device("cpu")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(base_algorithm, "pick_device", pick_device)
    monkeypatch.setattr(device_trial, "seeded_torch", lambda seed, _: seeded_torch(seed))
    monkeypatch.setattr(device_trial, "TRIAL_S", 0)
    return built_for


@pytest.mark.parametrize(("on_gpu", "chosen"), [(0.5, "cuda"), (0.9, "cpu"), (2, "cpu")])
def test_a_gpu_is_used_only_if_it_is_clearly_faster(gpu, monkeypatch, on_gpu, chosen):
    def seconds(learner):
        return on_gpu if learner.config.training.device == "cuda" else 1

    monkeypatch.setattr(device_trial, "seconds_per_timestep", seconds)
    algorithm = MARLManager("cartpole_dqn").algorithm
    assert (gpu[-1], algorithm.config.training.device) == (chosen, "auto")


def test_a_gpu_that_fails_is_named_and_left_alone(gpu, monkeypatch, caplog):
    def fail(learner):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with...")

    monkeypatch.setattr(device_trial, "seconds_per_timestep", fail)
    MARLManager("cartpole_dqn")
    assert gpu == ["auto", "cuda"]
    assert "a trial of the GPU failed: RuntimeError: CUDA error: no kernel image" in caplog.text


@pytest.mark.parametrize("setting", ["training.device=cpu", "MARL.algorithm=q_learning"])
def test_only_a_network_under_auto_has_a_trial(gpu, setting):
    MARLManager(resolve("taxi_q_learning", ["MARL.algorithm=dqn", setting]))
    assert len(gpu) == 1


@pytest.mark.parametrize("preset", ["td3_simple_v4", "sac", "dqn", "mappo", "experiment_brigade"])
def test_the_trial_runs_and_disturbs_no_generator(gpu, caplog, preset):
    def generators():
        return repr((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))  # noqa: NPY002

    config = resolve(preset, small(resolve(preset).MARL.algorithm))
    untried, before = MARLManager(config.with_training(device="cpu")).algorithm, generators()
    tried = MARLManager(config).algorithm
    assert ("cuda" in gpu, "failed" in caplog.text, generators()) == (True, False, before)
    assert same_weights(tried.weights(), untried.weights())
    assert repr(tried.state_dict()) == repr(untried.state_dict())
