"""A search from its first trial to the test of its best config."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from opencda_marl.config.overrides import Override
from opencda_marl.contracts.formats import grouped, scenario_text
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError, RunError, SweepError
from opencda_marl.evaluation.reports.table import ResultTable
from opencda_marl.evaluation.statistics import Estimate, over_seeds
from opencda_marl.runs.request import Request
from opencda_marl.runs.sweep.jobs import LONGEST_NAME, Job, dry_run_jobs, plan
from opencda_marl.runs.sweep.pool import Pool
from opencda_marl.runs.sweep.sweeping import run_sweep
from opencda_marl.runs.sweep.worker import DONE, FAILED, Message
from opencda_marl.runs.tune.resuming import open_search, trial_request
from opencda_marl.runs.tune.sampling import next_values
from opencda_marl.runs.tune.space import Space
from opencda_marl.runs.tune.trial_job import TrialJob
from opencda_marl.runs.tune.trials import Trial, TrialLog, best_of
from opencda_marl.storage.folders import locked
from opencda_marl.support.files import atomic_write
from opencda_marl.support.run_paths import Roots, RunPaths

_TUNED = "-tuned"


@dataclass(frozen=True)
class Tuned:
    """What `tune` returns."""

    best: dict[str, Any]  # the value of each key that was searched
    config: Path
    evaluation: dict[str, Any]  # the interquartile mean over the new seeds
    table: ResultTable  # with a row for each of them
    trials: list[dict[str, Any]]


def tune(space: Space, trials: int, seeds: int, base: Request, pool: Pool, command: str) -> Tuned:
    """`base` holds the output folder and the plugins for all runs."""
    folder = base.out / "tuning" / base.config.name
    space, log = _search(space, trials, replace(base, out=folder), pool)
    if (best := best_of(log.trials)) is None:
        raise RunError(f"no trial finished; the first failed with: {log.trials[0].cause}")
    name = base.config.name[: LONGEST_NAME - len(_TUNED)] + _TUNED
    config = space.config(best.values).model_copy(update={"name": name})
    with atomic_write(file := folder / f"{name}.yaml") as stream:
        yaml.safe_dump(
            config.plain(), stream, sort_keys=False, allow_unicode=True, encoding="utf-8"
        )
    pool.reporter.note(f"The best is trial {best.number}, and its config is {file}")
    # The best trial was partly chosen for its luck, so its config is judged on new seeds.
    next_seed = Override.of("training.seed", config.training.seed + 1)
    template = partial(Request, out=base.out, plugins=base.plugins)
    table, failures = run_sweep(plan(config, [[next_seed]], seeds, template), pool, command)
    if table is None or failures:
        message = f"the best config, {file}, failed on {len(failures)} of {seeds} seeds"
        raise SweepError(message, failures, table)
    evaluation = _over_seeds([entry.evaluation for entry in table.comparison.entries])
    every_trial = [trial.model_dump() for trial in log.trials]
    return Tuned(space.typed(best.values), file, grouped(evaluation), table, every_trial)


def _search(space: Space, trials: int, base: Request, pool: Pool) -> tuple[Space, TrialLog]:
    """Each trial is a run under `base.out`, and all have the config's own seed."""
    with pool.limited_for([base.config]).opened() as run:
        dry_run_jobs([Job(base, base.config)], on_cluster=pool.address is not None)
        with locked(RunPaths(base.out.parent, base.out.name, Roots(".", ".", "."))):
            space, log = open_search(space, base, pool.reporter)
            study = _Study(space, log, base, pool.reporter)
            run(study.jobs(trials), on_end=study.record)
    return space, log


@dataclass(frozen=True)
class _Study:
    space: Space
    log: TrialLog
    base: Request
    reporter: Reporter

    def jobs(self, trials: int) -> Iterator[Job]:
        """The trials that were interrupted, and then new ones."""
        interrupted = [trial for trial in self.log.trials if trial.state == "running"]
        if self.space.size < trials:
            self.reporter.note(f"There are only {self.space.size} combinations to try")
        done = len(self.log.trials) - len(interrupted)
        self.reporter.note(f"{done} of {min(trials, self.space.size)} trials are done")
        while interrupted or (len(self.log.trials) < trials and self._has_untried_values):
            trial = interrupted.pop(0) if interrupted else self._new_trial()
            try:
                request = trial_request(self.space, trial, self.base)
            except InputError as error:  # values may be valid one by one, and not together
                self._ended(trial, (FAILED, str(error)))
                continue
            yield TrialJob(request, request.config, trial=trial, others=tuple(self.log.trials))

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


def _over_seeds(runs: Sequence[Mapping[str, float | None]]) -> dict[str, float | None]:
    found = over_seeds([{name: Estimate(value) for name, value in run.items()} for run in runs])
    return {name: estimate.value for name, estimate in found.items()}
