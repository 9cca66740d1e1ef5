"""A copy of an environment in a process of its own.

Gymnasium's `AsyncVectorEnv` does not serve here. It builds one more copy in the caller's process,
which a simulator may not allow, and Ctrl-C ends its workers before a run can be saved.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from opencda_marl.errors import InputError, RunError, WorldLostError
from opencda_marl.worlds.external.config import ExternalConfig
from opencda_marl.worlds.external.copies.env_copy import EnvCopy
from opencda_marl.worlds.external.guard import opening

CLOSING_S = 3  # the time that an environment gets to close before it is killed
POLL_S = 0.5
# A fork starts at once, and knows the environments that the caller has registered.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class CopyInProcess:
    """It has `EnvCopy`'s `ask`, `answer` and `close`."""

    def __init__(self, make: Callable[[], Any], config: ExternalConfig) -> None:
        self._name = config.name
        self._pipe, theirs = _CONTEXT.Pipe()
        arguments = theirs, CloudpickleWrapper(make), config
        self._process = _CONTEXT.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        self._asked = True  # its first answer says that the environment is open
        self._deadline: float | None = None

    def ask(self, method: str, *arguments: Any) -> None:
        self._asked = True
        with suppress(ConnectionError):  # `answer` reports a process that has gone
            self._pipe.send((method, arguments))

    def answer(self) -> Any:
        try:
            # A simulator that the process started may keep the pipe open after its death.
            while not self._pipe.poll(POLL_S):
                if not self._process.is_alive():
                    raise EOFError
            answer, error, where = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join(CLOSING_S)
            raise WorldLostError(
                f"a worker process of {self._name} died ({_exit_cause(self._process.exitcode)})"
            ) from None
        self._asked = False
        if error is not None:
            raise error from RuntimeError(f"in its process:\n{where}")
        return answer

    def hang_up(self) -> None:
        """Tells the process to close. One in mid-step may be hung, so it gets less time."""
        if self._deadline is None:
            self._deadline = time.monotonic() + (POLL_S if self._asked else CLOSING_S)
            with suppress(ConnectionError):
                self._pipe.send(None)

    def close(self) -> None:
        self.hang_up()
        try:
            self._process.join(max((self._deadline or 0) - time.monotonic(), 0))
        finally:
            _kill_group(self._process.pid)
            self._process.kill()
            self._process.join()
            self._pipe.close()


def _serve(pipe: Any, make: Callable[[], Any], config: ExternalConfig) -> None:
    _detach()
    _use_batch_scheduling()
    np.random.seed()  # noqa: NPY002 (or forked copies that draw from it would all play alike)
    try:
        with opening(config.name):
            copy = EnvCopy(make(), config)
    except InputError as error:
        pipe.send((None, error, traceback.format_exc()))
        return
    with closing(copy), suppress(EOFError, ConnectionError):
        pipe.send((None, None, ""))
        while (request := pipe.recv()) is not None:
            try:
                copy.ask(request[0], *request[1])
                pipe.send((copy.answer(), None, ""))
            except (InputError, RunError) as error:
                pipe.send((None, error, traceback.format_exc()))


def _detach() -> None:
    """Leaves Ctrl-C to the run, and makes this process and its children end with the run."""
    if hasattr(os, "setsid"):
        os.setsid()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(2, 1)  # stdout is for the run's result
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _use_batch_scheduling() -> None:
    """Otherwise a woken worker takes the run's core before the run has woken the others."""
    if hasattr(os, "SCHED_BATCH"):
        with suppress(OSError):  # some sandboxes forbid it, which costs only speed
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    # `is_alive` can miss the parent's death, because later forks keep its pipe open.
    while parent.is_alive() and (os.name != "posix" or os.getppid() == parent.pid):
        parent.join(POLL_S)
    _kill_group(os.getpid())
    os._exit(1)


def _kill_group(leader: int) -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):  # nothing is left of it
            os.killpg(leader, signal.SIGKILL)


def _exit_cause(status: int | None) -> str:
    if status is not None and status < 0:
        return f"killed by signal {-status}"
    return f"exit status {status}"
