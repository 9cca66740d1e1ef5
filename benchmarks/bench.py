"""Runs the jobs behind a table, and keeps each result so that nothing is measured twice."""

import json
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

from benchmarks import runs
from benchmarks.runs import Runs, config_of, digest
from benchmarks.tables import Figures

Key = TypeVar("Key", bound=Hashable)
Job = Callable[..., Mapping[str, Any]]

SEEDS = 701, 702, 703  # never use these to tune a preset
THREAD_LIMITS = "OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"


class Cores(Enum):
    ONE_EACH = auto()  # as many jobs at a time as there are cores
    ONE_ALONE = auto()  # one job at a time, on one thread
    ALL = auto()  # one job at a time, with a thread for each core


@dataclass(frozen=True)
class Bench:
    """The bench of one table. Benches with the same `folder` share their trainings and results.

    In a `trial`, every job is tiny and runs in this process.
    """

    folder: Path
    seeds: Sequence[int] = SEEDS
    trial: bool = False
    results: dict[str, Figures] = field(default_factory=dict)  # of every job so far, by its label
    full_sizes: list[Any] = field(default_factory=list)  # what `size` has been given so far

    def run(
        self,
        job: Job,
        cases: Mapping[Key, tuple],
        cores: Cores = Cores.ONE_EACH,
        *,
        once: bool = False,
    ) -> dict[Key, Figures]:
        """Call `job(*case, seed)` for each case and each seed, or `once` with the first seed.

        The cases take turns, so that a machine whose speed drifts favours none of them.
        """
        seeds = self.seeds[:1] if once else self.seeds
        calls = {
            self._file(job, case, seed): (*case, seed) for seed in seeds for case in cases.values()
        }
        self._work(job, {file: call for file, call in calls.items() if not file.exists()}, cores)
        found = {}
        for key, case in cases.items():
            by_seed = [json.loads(self._file(job, case, seed).read_text()) for seed in seeds]
            found[key] = self.results.setdefault(_label(job, case), Figures(by_seed))
        return found

    def train(self, *recipes: str, cores: Cores = Cores.ONE_EACH) -> dict[str, Figures]:
        """Each run's time and memory, and the result of its own test."""
        job = runs.train_briefly if self.trial else runs.train
        return self.run(job, {recipe: (recipe, self.runs) for recipe in recipes}, cores)

    def test(self, cases: Mapping[Key, tuple[str, str]]) -> dict[Key, Figures]:
        """Each case is a recipe or a driver's preset, and the overrides to test it with."""
        recipes = dict.fromkeys(recipe for recipe, _ in cases.values())
        self.train(*(recipe for recipe in recipes if config_of(recipe).trains))
        return self.run(runs.test, {key: (*case, self.runs) for key, case in cases.items()})

    def test_each(
        self, policies: Sequence[str], scenarios: Mapping[Any, str]
    ) -> dict[tuple[str, Any], Figures]:
        return self.test({(p, key): (p, text) for p in policies for key, text in scenarios.items()})

    def size(self, full: Any, in_a_trial: Any) -> Any:
        self.full_sizes.append(full)
        return in_a_trial if self.trial else full

    @property
    def runs(self) -> Runs:
        return Runs(self.folder / "runs", self.trial)

    def _file(self, job: Job, case: tuple, seed: int) -> Path:
        name = f"{job.__name__}-{digest(job.__module__, case, seed)}.json"
        return self.folder / "results" / name

    def _work(self, job: Job, calls: Mapping[Path, tuple], cores: Cores) -> None:
        if self.trial:
            for file, call in calls.items():
                _keep(file, job, call)
            return
        threads = str(core_count() if cores is Cores.ALL else 1)
        pool = ProcessPoolExecutor(
            core_count() if cores is Cores.ONE_EACH else 1,
            multiprocessing.get_context("spawn"),
            signal.signal,  # Ctrl-C ends a worker, which would otherwise take the next job
            (signal.SIGINT, signal.SIG_DFL),
        )
        try:
            with patch.dict(os.environ, dict.fromkeys(THREAD_LIMITS, threads)):
                started = [pool.submit(_keep, file, job, call) for file, call in calls.items()]
            for future in as_completed(started):
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def _label(job: Job, case: tuple) -> str:
    """Such as `test mappo env.v2x=harsh`. It names no folder, and so is the same everywhere."""
    words = [job.__name__, *(str(each) for each in case if not isinstance(each, Runs))]
    return " ".join(" ".join(words).split())


def _keep(file: Path, job: Job, call: tuple) -> None:
    started = time.perf_counter()
    found = {**job(*call), "job_seconds": time.perf_counter() - started}
    file.parent.mkdir(parents=True, exist_ok=True)
    file.with_suffix(".partial").write_text(json.dumps(found))
    file.with_suffix(".partial").replace(file)
