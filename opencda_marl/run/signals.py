"""Ctrl-C, SIGTERM and a closed terminal as a request to stop at the next safe point."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Stopped(KeyboardInterrupt):
    """A signal ended the work. It is not an error to be handled."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


def termination_signals() -> list[int]:
    """`nohup` has SIGHUP ignored, and it stays so. Windows has none."""
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        return [signal.SIGTERM, signal.SIGHUP]
    return [signal.SIGTERM]


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect the signals received instead of acting on them."""
    received: list[int] = []
    previous: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, *termination_signals()):
            previous[number] = signal.signal(number, lambda got, _: received.append(got))
    try:
        yield received
    finally:
        for restored, handler in previous.items():
            signal.signal(restored, handler)
