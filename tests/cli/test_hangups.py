"""A run whose terminal or reader goes away saves itself, as on SIGTERM."""

import os
import signal
import sys
from pathlib import Path

import pytest

from opencda_marl.cli.app import main
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.processes import in_a_process
from tests.helpers.runs import TINY

pytestmark = pytest.mark.slow


def hang_up():
    signal.raise_signal(signal.SIGHUP)


def close_the_reader():
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, sys.stderr.fileno())
    print(file=sys.stderr, flush=True)


def train_until(event, on_hangup):
    def learn(trainer, as_usual=Trainer._learn):
        as_usual(trainer)
        if trainer.algorithm.timesteps > 300:
            event()

    Trainer._learn = learn
    signal.signal(signal.SIGHUP, on_hangup)  # whatever the tests themselves were started with
    main(["-t", "td3_guided", *TINY, "training.checkpoint_freq=0"])


def run_until(event, on_hangup=signal.SIG_DFL):
    status, err = in_a_process(train_until, event, on_hangup)
    assert "Traceback" not in err, err
    return status, Checkpoint.read(Path("checkpoints/td3_guided/latest_checkpoint.pth")).timesteps


@pytest.mark.parametrize(("event", "expected"), [(hang_up, 129), (close_the_reader, 143)])
def test_the_run_is_saved(tmp_path, monkeypatch, event, expected):
    monkeypatch.chdir(tmp_path)
    status, timesteps = run_until(event)
    assert status == expected
    assert 300 < timesteps < 400


def test_a_run_under_nohup_carries_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, timesteps = run_until(hang_up, on_hangup=signal.SIG_IGN)
    assert status == 0
    assert timesteps >= 2400
