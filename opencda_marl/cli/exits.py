"""From exceptions to one message and an exit status."""

import errno
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TextIO, cast

from opencda_marl.errors import InputError, RunError
from opencda_marl.run.signals import Stopped, termination_signals

RUN_FAILED, BAD_INPUT = 1, 2


class _StderrHandler(logging.Handler):
    """Looks stderr up for each record, since the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = getattr(record, "label", record.levelname.lower())
        print(f"{label}: {record.getMessage()}", file=sys.stderr)


class _Output:
    """stdout or stderr. Once its pipe or terminal has closed, it calls `on_close` and is mute."""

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
def _stopping_when_told_or_unread() -> Iterator[None]:
    earlier = {number: signal.signal(number, _terminate) for number in termination_signals()}
    stop = partial(signal.raise_signal, signal.SIGTERM)
    out, err = (cast(TextIO, _Output(stream, stop)) for stream in (sys.stdout, sys.stderr))
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
            out.flush()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def exit_status_for_errors(debug: bool) -> Iterator[None]:
    logger, handler = logging.getLogger("opencda_marl"), _StderrHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if debug else logging.WARNING)
    try:
        with _stopping_when_told_or_unread():
            yield
    except InputError as error:
        _leave(f"error: {error}", BAD_INPUT, debug)
    except (RunError, OSError, MemoryError) as error:
        _leave(f"error: {error}", RUN_FAILED, debug)
    except Stopped as stop:
        _leave(str(stop), stop.exit_status, debug)
    except KeyboardInterrupt:
        _leave("Interrupted.", 128 + signal.SIGINT, debug)
    finally:
        logger.removeHandler(handler)


def _terminate(number: int, _frame: object) -> NoReturn:
    raise Stopped(number, "Terminated.")


def _leave(message: str, status: int, debug: bool) -> NoReturn:
    details = traceback.format_exc() if debug else ""
    _Output(sys.stderr, lambda: None).write(f"{details}{message}\n")
    sys.exit(status)
