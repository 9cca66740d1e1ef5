"""A run whose terminal or reader goes away saves itself, as on SIGTERM."""

import os
import signal
import sys
from pathlib import Path

import pytest

from opencda_marl.cli.app import main
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.trainer import Trainer
from tests.helpers import TINY, forked


def hang_up():
    signal.raise_signal(signal.SIGHUP)


def close_the_reader():
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, sys.stderr.fileno())
    print(file=sys.stderr, flush=True)


@pytest.mark.parametrize(("event", "expected"), [(hang_up, 129), (close_the_reader, 143)])
def test_the_run_is_saved(tmp_path, monkeypatch, event, expected):
    def learn(trainer, as_usual=Trainer._learn):
        as_usual(trainer)
        if trainer.algorithm.timesteps > 300:
            event()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Trainer, "_learn", learn)
    status, _, err = forked(main, ["-t", "td3_guided", *TINY, "training.checkpoint_freq=0"])
    assert (status, "Traceback" in err) == (expected, False), err
    saved = Checkpoint.read(Path("checkpoints/td3_guided/latest_checkpoint.pth"))
    assert 300 < saved.timesteps < 400
