"""Guards a command's output, and turns its exceptions into one message and an exit status."""

import errno
import logging
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NoReturn, TextIO, cast

from opencda_marl.errors import InputError, RunError
from opencda_marl.support.signals import (
    GRACE_S,
    NOT_SAVED,
    Stopped,
    on_main_thread,
    termination_signals,
)

RUN_FAILED, BAD_INPUT = 1, 2
CLOSING_S = 4  # the time that an interrupted run gets to close its worlds


class _StderrHandler(logging.Handler):
    """Looks stderr up for each record, since the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = getattr(record, "label", record.levelname.lower())
        print(f"{label}: {record.getMessage()}", file=sys.stderr)


class _Output:
    """Wraps stdout or stderr. If its reader goes away, it calls `on_close` and drops all text."""

    def __init__(self, stream: TextIO, on_close: Callable[[], None]) -> None:
        self._stream, self._on_close = stream, on_close

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            self._on_close()


@contextmanager
def stdout_to_stderr(wanted: bool = True) -> Iterator[None]:
    """Keeps what a user's code or its simulator prints out of a command's JSON or YAML."""
    if not wanted:
        yield
        return
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Turns SIGTERM, SIGHUP and a closed stdout or stderr into `Stopped`."""
    handled = termination_signals() if on_main_thread() else []
    earlier = {number: signal.signal(number, _terminate) for number in handled}
    stop = partial(signal.raise_signal, signal.SIGTERM) if handled else lambda: None
    out, err = (cast(TextIO, _Output(stream, stop)) for stream in (sys.stdout, sys.stderr))
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
            out.flush()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def _exiting_a_hang() -> Iterator[None]:
    """Python runs no handler while a simulator's own code hangs, so a thread counts Ctrl-Cs."""
    if not on_main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    done = threading.Event()

    def listen() -> None:
        with reader:
            numbers = chain.from_iterable(iter(partial(reader.recv, 1), b""))
            interrupts = (number for number in numbers if number == signal.SIGINT)
            if len(list(islice(interrupts, 2))) == 2 and not done.wait(GRACE_S + CLOSING_S):
                os.write(2, f"{NOT_SAVED}\n".encode())
                os._exit(128 + signal.SIGINT)

    earlier = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=listen, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        signal.set_wakeup_fd(earlier)
        writer.close()


@contextmanager
def exit_status_for_errors(debug: bool) -> Iterator[None]:
    logger, handler = logging.getLogger("opencda_marl"), _StderrHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if debug else logging.WARNING)
    try:
        with _exiting_a_hang(), _stopping_cleanly():
            yield
    except InputError as error:
        _exit_with(f"error: {error}", BAD_INPUT, debug)
    except MemoryError as error:  # Python's own has no message
        _exit_with(f"error: out of memory. {error}".strip(), RUN_FAILED, debug)
    except (RunError, OSError) as error:
        _exit_with(f"error: {error}", RUN_FAILED, debug)
    except Stopped as stop:
        _exit_with(str(stop), stop.exit_status, debug)
    except KeyboardInterrupt:
        _exit_with("Interrupted.", 128 + signal.SIGINT, debug)
    finally:
        logger.removeHandler(handler)


def _terminate(number: int, _frame: object) -> NoReturn:
    raise Stopped(number, "Terminated.")


def _exit_with(message: str, status: int, debug: bool) -> NoReturn:
    details = traceback.format_exc() if debug else ""
    _Output(sys.stderr, lambda: None).write(f"{details}{message}\n")
    sys.exit(status)
