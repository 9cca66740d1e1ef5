"""A subclass's own state survives a checkpoint, and `check` names state that would not."""

from pathlib import Path

import pytest

from opencda_marl.config import resolve
from opencda_marl.core.marl.algorithms import ALGORITHMS
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.runs.checking import ContractError, check_contracts
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import same_weights, small

OWN = Path(__file__).with_name("own_learners.py")


def config_of(own, base="mappo", *overrides):
    preset = {"dqn": "dqn", "q_learning": "q_learning"}.get(base, "pendulum_mappo")
    short = ["env={max_steps: 20, drain_steps: 40}"] if preset == base else []
    return resolve(preset, [*short, *small(base), f"MARL.algorithm={OWN}:{own}", *overrides])


@pytest.mark.parametrize("base", ALGORITHMS)
@pytest.mark.parametrize("style", ["InPlace", "Beside", "Within"])
def test_own_state_is_in_every_kind_of_checkpoint(tmp_path, style, base):
    saved = MARLManager(config_of(f"{style}_{base}", base)).algorithm
    saved.multiplier = 2.5
    for weights_only in (False, True):
        Checkpoint.of(saved, weights_only=weights_only).write(tmp_path / "a.pth")
        loaded = MARLManager(saved.config.with_training(seed=9)).algorithm
        Checkpoint.read(tmp_path / "a.pth").restore(loaded)
        assert loaded.multiplier == 2.5
        assert same_weights(loaded.weights(), saved.weights())


@pytest.mark.parametrize("style", ["Beside", "Within"])
def test_a_callers_own_save_and_load_keep_the_weights_too(tmp_path, style):
    saved = MARLManager(config_of(f"{style}_mappo")).algorithm
    loaded = MARLManager(saved.config.with_training(seed=9)).algorithm
    saved.multiplier, saved.timesteps = 2.5, 7
    saved.save(tmp_path / "a.pth")
    loaded.load(tmp_path / "a.pth")
    assert (loaded.multiplier, loaded.timesteps) == (2.5, 7)
    assert same_weights(loaded.weights(), saved.weights())


@pytest.mark.slow_unless(base=["q_learning"])
@pytest.mark.parametrize("base", ALGORITHMS)
def test_check_names_lost_state_and_overlooks_a_mere_note(base):
    assert len(list(check_contracts(config_of(f"InPlace_{base}", base)))) == 5
    with pytest.raises(ContractError, match=r"a resume would lose self\.multiplier;"):
        list(check_contracts(config_of(f"Counting_{base}", base)))


@pytest.mark.slow
def test_check_lets_seven_methods_leave_out_their_memory_but_not_what_they_learnt(caplog):
    assert len(list(check_contracts(config_of("WithMemory")))) == 5
    assert "starts without self.memory," in caplog.text
    with pytest.raises(ContractError, match=r"a resume would lose self\.value;"):
        list(check_contracts(config_of("WithoutItsValue")))


@pytest.mark.slow
@pytest.mark.parametrize("long", ["MARL.mappo.n_steps=1000000", "MARL.td3.warmup_steps=1000000"])
def test_check_does_not_wait_for_a_long_rollout_or_warm_up(long):
    config = resolve("pendulum_mappo", [*small(long.split(".")[1]), long])
    assert len(list(check_contracts(config))) == 5
