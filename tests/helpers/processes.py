"""Commands that run in a process of their own, so that a test can signal them."""

import faulthandler
import multiprocessing
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

LIMIT_S = 300


def in_a_process(function, *arguments, meanwhile=None):
    """Calls a function that exits, and gives its status and stderr. `meanwhile` gets its pid.

    The process is forked from a server that has only imported the package. A fork of pytest's own
    process could hang, because it inherits the locks of earlier tests' threads but not the threads.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["opencda_marl.cli.app", "opencda_marl.runs.training"])
    with TemporaryDirectory() as folder:
        stderr = Path(folder, "stderr")
        child = context.Process(target=_call, args=(function, arguments, stderr))
        child.start()
        try:
            if meanwhile:
                meanwhile(child.pid)
            child.join()
        finally:
            child.kill()
        return child.exitcode, stderr.read_text()


def _call(function, arguments, stderr):
    os.dup2(os.open(stderr, os.O_WRONLY | os.O_CREAT), sys.stderr.fileno())
    faulthandler.dump_traceback_later(LIMIT_S, exit=True)  # shows where a hung process stands
    function(*arguments)


def wait_for(condition):
    deadline = time.monotonic() + LIMIT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
