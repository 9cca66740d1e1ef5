"""Runs the jobs behind the tables, and keeps each result so that nothing is measured twice."""

import hashlib
import json
import multiprocessing
import os
import shlex
import signal
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import opencda_marl as marl
from benchmarks import commands
from benchmarks.tables import Figures

Key = TypeVar("Key", bound=Hashable)
Job = Callable[..., Mapping[str, Any]]

THREAD_LIMITS = "OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"
TRIAL_TEST = ["evaluation={episodes: 2, validation_episodes: 2}"]
TRIAL_TRAINING = [*TRIAL_TEST, "training.total_timesteps=200", "env.num_worlds=2"]


class Cores(Enum):
    ONE_EACH = auto()  # as many jobs at a time as there are cores
    ONE_ALONE = auto()
    ALL = auto()


@dataclass(frozen=True)
class Bench:
    """A *recipe* is what follows `-t` on a command line, such as `mappo env.cues=raw`."""

    folder: Path
    seeds: Sequence[int]
    cores: int
    trial: bool = False

    def run(
        self,
        job: Job,
        cases: Mapping[Key, tuple],
        cores: Cores = Cores.ONE_EACH,
        *,
        once: bool = False,
    ) -> dict[Key, Figures]:
        """`job(*case, seed)` for each case and each seed, or `once` with the first seed.

        The cases take turns, so that a machine whose speed drifts favours none of them.
        """
        seeds = self.seeds[:1] if once else self.seeds
        calls = {(key, seed): (*case, seed) for seed in seeds for key, case in cases.items()}
        files = {
            at: self.folder / "results" / f"{job.__name__}-{_digest(job.__module__, call)}.json"
            for at, call in calls.items()
        }
        self._work(job, {file: calls[at] for at, file in files.items() if not file.exists()}, cores)
        return {
            key: Figures.of([json.loads(files[key, seed].read_text()) for seed in seeds])
            for key in cases
        }

    def train(self, *recipes: str) -> dict[str, Figures]:
        """Each run's cost, and the result of its own test."""
        brief = TRIAL_TRAINING * self.trial
        words = {each: [*shlex.split(each), *brief, "--name", run_name(each)] for each in recipes}
        cases = {each: (words[each], self.runs, not self.trial) for each in recipes}
        return self.run(commands.train, cases)

    def test(self, cases: Mapping[Key, tuple[str, str]]) -> dict[Key, Figures]:
        """Each case is a recipe or a driver's preset, and the overrides to test it with."""
        self.train(*filter(_trains, dict.fromkeys(policy for policy, _ in cases.values())))
        tests = {
            key: (run_name(policy), self.overrides(text), self.runs)
            for key, (policy, text) in cases.items()
        }
        return self.run(evaluation, tests)

    def test_each(
        self, policies: Sequence[str], scenarios: Mapping[Any, str]
    ) -> dict[tuple[str, Any], Figures]:
        return self.test({(p, key): (p, text) for p in policies for key, text in scenarios.items()})

    def overrides(self, text: str) -> list[str]:
        return [*shlex.split(text), *TRIAL_TEST * self.trial]

    def size(self, usual: Any, in_a_trial: Any) -> Any:
        return in_a_trial if self.trial else usual

    @property
    def runs(self) -> Path:
        """It has a folder for each seed, which is the `--out` of that seed's runs."""
        return self.folder / "runs"

    @property
    def first_out(self) -> Path:
        return self.runs / str(self.seeds[0])

    def _work(self, job: Job, calls: Mapping[Path, tuple], cores: Cores) -> None:
        threads = str(self.cores if cores is Cores.ALL else 1)
        pool = ProcessPoolExecutor(
            self.cores if cores is Cores.ONE_EACH else 1,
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


def run_name(recipe: str) -> str:
    preset, *overrides = shlex.split(recipe)
    return f"{preset}-{_digest(*overrides)}" if overrides else preset


def config_of(recipe: str) -> Any:
    from opencda_marl.config import resolve

    preset, *overrides = shlex.split(recipe)
    return resolve(preset, overrides)


def evaluation(name: str, overrides: list[str], runs: Path, seed: int) -> dict[str, Any]:
    from opencda_marl.contracts.formats import ungrouped

    return ungrouped(marl.evaluate(name, overrides, seed=seed, out=runs / str(seed)))


def _trains(recipe: str) -> bool:
    return config_of(recipe).trains


def _keep(file: Path, job: Job, call: tuple) -> None:
    found = json.dumps(job(*call))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.with_suffix(".partial").write_text(found)
    file.with_suffix(".partial").replace(file)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
