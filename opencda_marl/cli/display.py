"""Progress on stderr: a live panel on a terminal, plain lines anywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from opencda_marl.cli.exits import stdout_to_stderr
from opencda_marl.contracts.formats import shown
from opencda_marl.contracts.progress import Reporter, Summary, TrainingStatus
from opencda_marl.contracts.spec import Shown
from opencda_marl.runs.reporting import NotesOnly, PlainDisplay, stderr_console, time_shares


@contextmanager
def open_display(as_json: bool, quiet: bool = False) -> Iterator[Reporter]:
    with stdout_to_stderr(as_json):
        console = stderr_console()
        if quiet:
            yield NotesOnly(console)
        elif not console.is_terminal or console.is_dumb_terminal:
            yield PlainDisplay(console)
        else:
            display = LiveDisplay(console)
            with Live(
                console=console,
                get_renderable=display.render,
                refresh_per_second=2,
                transient=True,
                redirect_stdout=False,
            ):
                yield display


class LiveDisplay(PlainDisplay):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._spinner = Spinner("dots", "Starting; a first run also compiles its kernels")
        self._scores: dict[str, Summary] = {"Training": {}, "Validation": {}, "Best": {}}
        self._stage = ""

    def stage(self, title: str) -> None:
        super().stage(title)
        self._stage = title

    def _title(self, activity: str) -> Text:
        return Text(" | ".join(filter(None, (activity, self._stage))))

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
            return Panel(Group(bar, f"{done} of {episodes} episodes"), title=self._title("Testing"))
        if not self._history:
            return self._spinner
        status = self._history[-1]
        body = Group(
            ProgressBar(total=status.budget[1], completed=status.budget[0]),
            f"\n{self._progress(status)}",
            f"{self._speed()}, {status.episodes:,} episodes\n",
            self._score_table(),
            Text(f"\nTime: {time_shares(status)}", style="dim"),
        )
        return Panel(body, title=self._title("Training"), subtitle="Ctrl-C saves and stops")

    def _score_table(self) -> Table:
        table = Table("", box=None, pad_edge=False)
        seen = {name: value for scores in self._scores.values() for name, value in scores.items()}
        metrics = [m for m in shown(self._metrics, Shown.WHILE_TRAINING) if m.name in seen]
        for metric in metrics:
            table.add_column(metric.label, justify="right")
        for label, summary in self._scores.items():
            table.add_row(label, *(metric.text(summary.get(metric.name)) for metric in metrics))
        return table
