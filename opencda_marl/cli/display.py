"""Progress on stderr: a live panel on a terminal, plain lines anywhere else."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from opencda_marl.contracts.formats import HEADLINE, METRICS, clock, figure, headline
from opencda_marl.contracts.progress import Reporter, Summary, TrainingStatus

PLAIN_LINE_EVERY_S = 15
PACE_REPORTS = 300  # about a minute


@contextmanager
def open_display(quiet: bool = False) -> Iterator[Reporter]:
    console = Console(stderr=True, markup=False, highlight=False)
    if quiet:
        yield NotesOnly(console)
        return
    if not console.is_terminal or console.is_dumb_terminal:
        yield PlainDisplay(console)
        return
    display = LiveDisplay(console)
    with Live(
        console=console,
        get_renderable=display.render,
        refresh_per_second=2,
        transient=True,
        redirect_stdout=False,
    ):
        yield display


class NotesOnly(Reporter):
    def __init__(self, console: Console) -> None:
        self._console = console

    def note(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)


class PlainDisplay(NotesOnly):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._history: deque[TrainingStatus] = deque(maxlen=PACE_REPORTS)
        self._printed_at = time.monotonic()
        self._tested: tuple[int, int] | None = None

    def training(self, status: TrainingStatus) -> None:
        if self._tested is not None:
            self._begin_stage()
        if self._history and self._history[-1].converged_at != status.converged_at:
            self.note(f"Converged at episode {status.converged_at}")
        self._history.append(status)
        self._show_training(status)

    def validated(self, timesteps: int, summary: Summary, is_best: bool) -> None:
        self.note(f"Validation at {timesteps:,}: {headline(summary)}{' (best)' if is_best else ''}")

    def testing(self, done: int, episodes: int) -> None:
        if self._tested is None:
            self.note(f"Testing on {episodes} episodes")
        self._tested = done, episodes

    def _begin_stage(self) -> None:
        """Training after a test is that of the next echelon."""
        self._history.clear()
        self._tested = None

    def _show_training(self, status: TrainingStatus) -> None:
        if time.monotonic() - self._printed_at >= PLAIN_LINE_EVERY_S:
            self._printed_at = time.monotonic()
            parts = self._progress(status), self._speed(), headline(status.recent), _shares(status)
            self.note(" | ".join(filter(None, parts)))

    def _rates(self) -> tuple[float, float]:
        """Timesteps and updates a second, lately."""
        first, last = self._history[0], self._history[-1]
        seconds = sum(last.seconds.values()) - sum(first.seconds.values())
        if seconds <= 0:
            return 0.0, 0.0
        return (last.timesteps - first.timesteps) / seconds, (
            last.updates - first.updates
        ) / seconds

    def _speed(self) -> str:
        return "{:,.0f} timesteps/s, {:,.0f} updates/s".format(*self._rates())

    def _progress(self, status: TrainingStatus) -> str:
        (done, total, unit), first = status.budget, self._history[0]
        gone = sum(status.seconds.values())
        text = f"{done:,} of {total:,} {unit}, {clock(gone)} gone"
        lately = done - first.budget[0]
        if not lately or status.updates == first.updates:
            return text
        return (
            f"{text}, {clock((total - done) * (gone - sum(first.seconds.values())) / lately)} left"
        )


class LiveDisplay(PlainDisplay):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._spinner = Spinner("dots", "Starting; a first run also compiles its kernels")
        self._scores: dict[str, Summary] = {"Training": {}, "Validation": {}, "Best": {}}

    def _begin_stage(self) -> None:
        super()._begin_stage()
        self._scores = {label: {} for label in self._scores}

    def _show_training(self, status: TrainingStatus) -> None:
        self._scores["Training"] = status.recent

    def validated(self, timesteps: int, summary: Summary, is_best: bool) -> None:
        self._scores["Validation"] = summary
        if is_best:
            self._scores["Best"] = summary

    def render(self) -> RenderableType:
        if self._tested is not None:
            done, episodes = self._tested
            bar = ProgressBar(total=episodes, completed=done)
            return Panel(Group(bar, f"{done} of {episodes} episodes"), title="Testing")
        if not self._history:
            return self._spinner
        status = self._history[-1]
        body = Group(
            ProgressBar(total=status.budget[1], completed=status.budget[0]),
            f"\n{self._progress(status)}",
            f"{self._speed()}, {status.episodes:,} episodes\n",
            self._score_table(),
            Text(f"\nTime: {_shares(status)}", style="dim"),
        )
        return Panel(body, title="Training", subtitle="Ctrl-C saves and stops")

    def _score_table(self) -> Table:
        table = Table("", box=None, pad_edge=False)
        shown = [name for name in HEADLINE if any(name in seen for seen in self._scores.values())]
        for name in shown:
            table.add_column(METRICS[name][0], justify="right")
        for label, summary in self._scores.items():
            table.add_row(label, *(figure(name, summary.get(name)) for name in shown))
        return table


def _shares(status: TrainingStatus) -> str:
    total = sum(status.seconds.values())
    longest_first = sorted(status.seconds.items(), key=lambda item: -item[1])
    return ", ".join(f"{activity} {seconds / total:.0%}" for activity, seconds in longest_first)
