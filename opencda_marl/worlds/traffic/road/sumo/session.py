"""libsumo, which runs SUMO in this process and holds one simulation at a time."""

import contextlib
import io
import re
import threading
import time
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

from opencda_marl.errors import RunError
from opencda_marl.extras import import_extra

IDLE_S = 2.0  # another thread may replace a simulation that has been idle for this long
MOST_ERRORS = 3
QUIET = {
    **{f"xml-validation{part}": "never" for part in ("", ".net", ".routes")},  # it may fetch one
    **dict.fromkeys(("no-warnings", "no-step-log", "duration-log.disable"), "true"),
    **dict.fromkeys(("verbose", "duration-log.statistics"), "false"),
    "remote-port": "0",
}
# A scenario may set these, and we read what SUMO writes.
PLAIN_OUTPUT = {"output-suffix": "", "output.format": "xml", "precision": 2, "language": "C"}

_lock = threading.Condition()  # held for every call of libsumo


@cache
def libsumo() -> Any:
    with _lock, contextlib.redirect_stdout(io.StringIO()):  # it prints advice on pyarrow
        return import_extra("libsumo", "sumo", "playing traffic in SUMO")


class Session:
    """One user of libsumo. Starting its simulation closes that of any other."""

    _current: ClassVar["Session | None"] = None

    def __init__(self) -> None:
        self.sumo, self._folder = libsumo(), TemporaryDirectory()
        self.folder = Path(self._folder.name)  # for its inputs, and for all that SUMO writes
        self._thread, self._idle_from = threading.get_ident(), 0.0  # of its latest use

    @property
    def is_running(self) -> bool:
        return Session._current is self

    @contextlib.contextmanager
    def turn(self) -> Iterator[Any]:
        """Use libsumo only inside this."""
        with _lock:
            self._wait_for_other_threads()
            try:
                yield self.sumo
            except (self.sumo.TraCIException, self.sumo.FatalTraCIError) as error:
                # An exception says little when SUMO fails to load, and its log says more.
                cause = " ".join(self.messages("Error")[:MOST_ERRORS] or str(error).split())
                raise RunError(f"SUMO failed: {cause}") from error
            self._thread, self._idle_from = threading.get_ident(), time.monotonic() + IDLE_S

    def start(self, options: Mapping[str, object]) -> None:
        if Session._current is not None:
            Session._current.stop()
        # SUMO puts this before the last part of the path of each output, so a scenario's own
        # outputs and detectors overwrite none of the user's files.
        prefix = "../" * 64 + self.folder.relative_to(self.folder.anchor).as_posix() + "/"
        own = {"output-prefix": prefix, "error-log": self.folder / "errors"}
        every = {**QUIET, **PLAIN_OUTPUT, **own, **options}
        Session._current = self
        words = (word for key, value in every.items() for word in _words(key, value))
        self.sumo.start(["sumo", *words])

    def stop(self) -> None:
        """End its simulation, if that is running. SUMO then completes its outputs."""
        with _lock:
            if self.is_running:
                Session._current = None
                self.sumo.close()
                _lock.notify_all()

    def close(self) -> None:
        self.stop()
        self._folder.cleanup()

    def messages(self, kind: str) -> list[str]:
        """End the simulation, and return each `Error` or each `Warning` that it logged."""
        self.stop()
        log = self.folder / "errors"
        text = log.read_text("utf-8", "replace") if log.exists() else ""
        return [
            " ".join(each.split()) for each in re.findall(rf"^{kind}: (.*(?:\n .*)*)", text, re.M)
        ]

    def _wait_for_other_threads(self) -> None:
        """Let another thread keep its simulation until it idles, since reloading is slow."""
        while (other := Session._current) not in (None, self):
            left_s = other._idle_from - time.monotonic()
            if other._thread == threading.get_ident() or left_s <= 0:
                return
            _lock.wait(left_s)


def _words(key: str, value: object) -> list[str]:
    """SUMO takes an empty value only as a word of its own, and a switch's only after `=`."""
    return [f"--{key}", ""] if value == "" else [f"--{key}={value}"]
