"""A trial as a job for the sweep's workers. It never plays a test episode."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from opencda_marl.contracts.progress import Reporter, Summary
from opencda_marl.evaluation.ranking import main_score
from opencda_marl.runs.request import Request
from opencda_marl.runs.resuming import finished_as_configured
from opencda_marl.runs.sweep.jobs import Job
from opencda_marl.runs.training import train
from opencda_marl.runs.tune.sampling import should_prune
from opencda_marl.runs.tune.trials import Trial


class _PrunedError(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class TrialJob(Job):
    trial: Trial
    others: Sequence[Trial]  # the search's trials when this one began

    def finish(self, reporter: Reporter) -> Trial:
        state = "complete"
        try:
            if not finished_as_configured(self.request):
                train(self.request, _Pruner(self, reporter), tested=False)
        except _PrunedError:
            state = "pruned"
        return self.trial.model_copy(update={"state": state, "scores": _scores(self.request)})


class _Pruner(Reporter):
    """Keeps quiet, and ends the training when a validation is too poor."""

    def __init__(self, job: TrialJob, reporter: Reporter) -> None:
        self._job, self._reporter = job, reporter

    def saved(self) -> None:
        self._reporter.saved()

    def validated(self, timesteps: int, summary: Summary, is_best: bool) -> None:
        request, training = self._job.request, self._job.request.config.training
        spent = training.total_episodes is None and timesteps >= training.total_timesteps
        # There are no scores yet while the lower stages of a chain of command are training.
        if not spent and (scores := _scores(request)) and should_prune(scores, self._job.others):
            raise _PrunedError


def _scores(request: Request) -> list[float]:
    """Read from the run's file, which also holds the validations before an interruption."""
    if not (file := request.paths.metrics / "evaluations.csv").exists():
        return []
    rows = pd.read_csv(file).query("kind == 'validation'").astype(object)
    summaries = rows.where(rows.notna(), None).to_dict("records")
    return [main_score(request.config.kind.spec, summary) for summary in summaries]
