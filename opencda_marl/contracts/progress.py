"""How a run tells a display what it is doing."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from opencda_marl.contracts.spec import Metric

Summary = Mapping[str, float | None]


@dataclass(frozen=True)
class TrainingStatus:
    timesteps: int
    total_timesteps: int
    updates: int
    episodes: int
    recent: Summary  # of the last few training episodes
    seconds: Mapping[str, float]  # spent on each activity
    converged_at: int | None
    total_episodes: int | None = None
    metrics: Sequence[Metric] = ()  # how to show `recent`, and the validations

    @property
    def budget(self) -> tuple[int, int, str]:
        """The amount spent, the total and their unit."""
        if self.total_episodes is not None:
            return min(self.episodes, self.total_episodes), self.total_episodes, "episodes"
        return min(self.timesteps, self.total_timesteps), self.total_timesteps, "timesteps"


class Reporter:
    """Receives a run's events and ignores them. A display overrides those that it shows."""

    def note(self, message: str) -> None:
        """Something the user should read."""

    def stage(self, title: str) -> None:
        """One of several policies that a command trains in turn is about to begin."""

    def training(self, status: TrainingStatus) -> None:
        """Called at the start, several times a second, and at the end."""

    def validated(self, timesteps: int, summary: Summary, is_best: bool) -> None:
        """A periodic evaluation has finished."""

    def saved(self) -> None:
        """A checkpoint has been written, and every file agrees with it."""

    def testing(self, done: int, episodes: int) -> None:
        """Called after every step of the final evaluation."""


class Stopwatch:
    """Where the time goes."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def measure(self, activity: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[activity] += time.perf_counter() - start

    @property
    def total(self) -> float:
        return sum(self.seconds.values())
