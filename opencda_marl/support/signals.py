"""Ctrl-C, SIGTERM and a closed terminal as a request to stop at the next safe point."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

GRACE_S = 2
NOT_SAVED = "Stopped without saving. The same command carries on from the last checkpoint."


class Stopped(KeyboardInterrupt):
    """A signal ended the work. It is not an error to be handled."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


def termination_signals() -> list[int]:
    """SIGHUP is left out if `nohup` has it ignored, and on Windows, which has none."""
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        return [signal.SIGTERM, signal.SIGHUP]
    return [signal.SIGTERM]


def on_main_thread() -> bool:
    """Only the main thread may set a signal's handler."""
    return threading.current_thread() is threading.main_thread()


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect the signals received instead of acting on them.

    After a second Ctrl-C the work has a moment to reach its safe point, and is then interrupted.
    """
    received: list[int] = []
    previous: dict[int, Any] = {}
    grace = threading.Timer(GRACE_S, _interrupt_main_thread)
    grace.daemon = True

    def receive(number: int, _frame: object) -> None:
        received.append(number)
        if number != signal.SIGINT or len(received) < 2:
            return
        if grace.ident is None:
            grace.start()
        else:
            raise Stopped(number, NOT_SAVED)

    if on_main_thread():
        for number in (signal.SIGINT, *termination_signals()):
            previous[number] = signal.signal(number, receive)
    try:
        yield received
    finally:
        grace.cancel()
        for restored, handler in previous.items():
            signal.signal(restored, handler)


def _interrupt_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # unlike `raise_signal`, it also interrupts a system call
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        signal.raise_signal(signal.SIGINT)
