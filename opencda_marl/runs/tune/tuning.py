"""A search from its first trial to the test of its best config."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from opencda_marl.config import Config
from opencda_marl.config.overrides import Override
from opencda_marl.contracts.formats import grouped, scenario_text
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError, RunError, SweepError
from opencda_marl.evaluation.reports.table import ResultTable
from opencda_marl.evaluation.statistics import Estimate, over_seeds
from opencda_marl.runs.request import Request
from opencda_marl.runs.sweep.jobs import LONGEST_NAME, Job, plan, try_out
from opencda_marl.runs.sweep.pool import open_pool
from opencda_marl.runs.sweep.sweeping import run_jobs, table_of
from opencda_marl.runs.sweep.worker import DONE, FAILED, Message
from opencda_marl.runs.tune.advice import next_values
from opencda_marl.runs.tune.opening import open_search, trial_request
from opencda_marl.runs.tune.space import Space
from opencda_marl.runs.tune.trial_job import TrialJob
from opencda_marl.runs.tune.trials import Trial, TrialLog, best_of
from opencda_marl.storage.folders import locked
from opencda_marl.support.files import atomic_write
from opencda_marl.support.run_paths import Roots, RunPaths

_TUNED = "-tuned"


class Found(NamedTuple):
    best: dict[str, Any]
    config: Config
    file: Path
    trials: Sequence[Trial]


@dataclass(frozen=True)
class Tuned:
    """What `tune` returns."""

    best: dict[str, Any]  # the value of each key that was searched
    config: Path
    evaluation: dict[str, Any]  # the interquartile mean over the new seeds
    table: ResultTable  # with a row for each of them
    trials: list[dict[str, Any]]


def search(
    space: Space,
    trials: int,
    base: Request,
    at_once: int | None,
    address: str | None,
    reporter: Reporter,
) -> Found:
    """The trials are runs under `tuning/NAME`, all with the config's own seed."""
    folder = base.out / "tuning" / base.config.name
    exclusive = base.config.kind.resources.exclusive
    with open_pool(address, at_once, reporter, exclusive=exclusive) as pool, ExitStack() as stack:
        try_out([Job(replace(base, out=folder), base.config)], elsewhere=pool.is_remote)
        stack.enter_context(locked(RunPaths(folder.parent, folder.name, Roots(".", ".", "."))))
        space, log = open_search(space, replace(base, out=folder), reporter)
        study = _Study(space, log, replace(base, out=folder), reporter)
        pool.run(study.jobs(trials), study.record)
    if (best := best_of(log.trials)) is None:
        raise RunError(f"no trial finished; the first failed with: {log.trials[0].cause}")
    name = base.config.name[: LONGEST_NAME - len(_TUNED)] + _TUNED
    config = space.config(best.values).model_copy(update={"name": name})
    with atomic_write(file := folder / f"{name}.yaml") as stream:
        yaml.safe_dump(
            config.plain(), stream, sort_keys=False, allow_unicode=True, encoding="utf-8"
        )
    reporter.note(f"The best is trial {best.number}, and its config is {file}")
    return Found(space.typed(best.values), config, file, log.trials)


@dataclass(frozen=True)
class _Study:
    space: Space
    log: TrialLog
    base: Request
    reporter: Reporter

    def jobs(self, trials: int) -> Iterator[Job]:
        """Those that were interrupted, and then new ones."""
        interrupted = [trial for trial in self.log.trials if trial.state == "running"]
        if self.space.size < trials:
            self.reporter.note(f"There are only {self.space.size} combinations to try")
        done = len(self.log.trials) - len(interrupted)
        self.reporter.note(f"{done} of {min(trials, self.space.size)} trials are done")
        while interrupted or (len(self.log.trials) < trials and self._has_untried_values):
            trial = interrupted.pop(0) if interrupted else self._new_trial()
            try:
                request = trial_request(self.space, trial, self.base)
            except InputError as error:  # values that are valid apart need not be so together
                self._ended(trial, (FAILED, str(error)))
                continue
            yield TrialJob(request, request.config, trial=trial, rivals=tuple(self.log.trials))

    @property
    def _has_untried_values(self) -> bool:
        tried = {frozenset(trial.values.items()) for trial in self.log.trials}
        return len(tried) < self.space.size

    def record(self, job: Job, message: Message) -> None:
        assert isinstance(job, TrialJob)
        self._ended(job.trial, message)

    def _new_trial(self) -> Trial:
        trials = self.log.trials
        self.log.keep(trial := Trial(number=len(trials), values=next_values(self.space, trials)))
        return trial

    def _ended(self, trial: Trial, message: Message) -> None:
        kind, content = message
        failed = {"state": "failed", "cause": content}
        self.log.keep(trial := content if kind == DONE else trial.model_copy(update=failed))
        result = trial.cause or f"best validation {max(trial.scores):.4g}"
        values = scenario_text(trial.values)
        self.reporter.note(f"Trial {trial.number} ({values}): {trial.state}, {result}")


def trained_anew(
    found: Found,
    seeds: int,
    template: Callable[[Config], Request],
    at_once: int | None,
    address: str | None,
    reporter: Reporter,
    command: str,
) -> Tuned:
    """On seeds that no trial had. The best trial's own score is flattered by its selection."""
    next_seed = Override.of("training.seed", found.config.training.seed + 1)
    jobs = plan(found.config, [[next_seed]], seeds, template)
    outcomes = run_jobs(jobs, at_once, address, reporter)
    table = table_of(jobs, outcomes, reporter, command)
    if table is None or outcomes.failures:
        message = (
            f"the best config, {found.file}, failed on {len(outcomes.failures)} of {seeds} seeds"
        )
        raise SweepError(message, outcomes.failures, table)
    evaluation = _over_seeds([entry.evaluation for entry in table.comparison.entries])
    trials = [trial.model_dump() for trial in found.trials]
    return Tuned(found.best, found.file, grouped(evaluation), table, trials)


def _over_seeds(runs: Sequence[Mapping[str, float | None]]) -> dict[str, float | None]:
    found = over_seeds([{name: Estimate(value) for name, value in run.items()} for run in runs])
    return {name: estimate.value for name, estimate in found.items()}
