"""Progress as plain lines on stderr."""

import math
import time
from collections import deque
from collections.abc import Sequence

from rich.console import Console

from opencda_marl.contracts.formats import clock, progress_line
from opencda_marl.contracts.progress import Reporter, Summary, TrainingStatus
from opencda_marl.contracts.spec import Metric

PLAIN_LINE_EVERY_S = 15
RECENT_REPORTS = 300  # speeds are averaged over these, which span about a minute


def stderr_console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, force_jupyter=False)


class NotesOnly(Reporter):
    def __init__(self, console: Console) -> None:
        self._console = console

    def note(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    def stage(self, title: str) -> None:
        self.note(title)


class PlainDisplay(NotesOnly):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._history: deque[TrainingStatus] = deque(maxlen=RECENT_REPORTS)
        self._metrics: Sequence[Metric] = ()
        self._printed_at = time.monotonic()
        self._tested: tuple[int, int] | None = None

    def stage(self, title: str) -> None:
        super().stage(title)
        self._begin_stage()

    def training(self, status: TrainingStatus) -> None:
        if self._tested is not None:  # training that follows a test is the next stage's
            self._begin_stage()
        if self._history and self._history[-1].converged_at != status.converged_at:
            self.note(f"Converged at episode {status.converged_at}")
        self._history.append(status)
        self._metrics = status.metrics
        self._show_training(status)

    def validated(self, timesteps: int, summary: Summary, is_best: bool) -> None:
        figures = progress_line(self._metrics, summary)
        self.note(f"Validation at {timesteps:,}: {figures}" + " (best)" * is_best)

    def testing(self, done: int, episodes: int) -> None:
        if self._tested is None:
            self.note(f"Testing on {episodes} episode{'s' * (episodes != 1)}")
        self._tested = done, episodes

    def _begin_stage(self) -> None:
        self._history.clear()
        self._tested = None

    def _show_training(self, status: TrainingStatus) -> None:
        if time.monotonic() - self._printed_at >= PLAIN_LINE_EVERY_S:
            self._printed_at = time.monotonic()
            figures = progress_line(self._metrics, status.recent)
            parts = self._progress(status), self._speed(), figures, time_shares(status)
            self.note(" | ".join(filter(None, parts)))

    def _speed(self) -> str:
        first, last = self._history[0], self._history[-1]
        seconds = sum(last.seconds.values()) - sum(first.seconds.values()) or math.inf
        timesteps, updates = last.timesteps - first.timesteps, last.updates - first.updates
        return f"{timesteps / seconds:,.0f} timesteps/s, {updates / seconds:,.0f} updates/s"

    def _progress(self, status: TrainingStatus) -> str:
        (done, total, unit), first = status.budget, self._history[0]
        gone = sum(status.seconds.values())
        text = f"{done:,} of {total:,} {unit}, {clock(gone)} gone"
        lately = done - first.budget[0]
        if not lately or status.updates == first.updates:
            return text
        seconds_each = (gone - sum(first.seconds.values())) / lately
        return f"{text}, {clock((total - done) * seconds_each)} left"


def time_shares(status: TrainingStatus) -> str:
    total = sum(status.seconds.values())
    longest_first = sorted(status.seconds.items(), key=lambda item: -item[1])
    return ", ".join(f"{activity} {seconds / total:.0%}" for activity, seconds in longest_first)
