"""A worker's side of a sweep: what it is sent, what it does, and what it says."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from opencda_marl.config import Config
from opencda_marl.contracts.formats import progress_line
from opencda_marl.contracts.progress import Reporter, Summary, TrainingStatus
from opencda_marl.contracts.spec import Metric
from opencda_marl.errors import InputError, RunError
from opencda_marl.runs.request import Request
from opencda_marl.runs.sweep.jobs import Job
from opencda_marl.support.plugins import describe_failure
from opencda_marl.support.signals import Stopped
from opencda_marl.worlds.external.supplied import supplied, supplying

NOTE, DONE, FAILED, LOST = "note", "done", "failed", "lost"
THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS")

Message = tuple[str, Any]


@dataclass(frozen=True)
class PackedJob:
    """A job that can be pickled. Its configs are dicts, as their classes may be the user's."""

    configs: tuple[dict[str, Any], dict[str, Any]]
    request: dict[str, Any]  # its other fields
    factory: bytes  # of the environment that a Python caller passed, if any
    job_type: type[Job]
    others: dict[str, Any]  # the job's other fields

    @classmethod
    def of(cls, job: Job) -> "PackedJob":
        try:
            factory = cloudpickle.dumps(supplied())
        except (pickle.PicklingError, TypeError, ValueError) as error:
            raise InputError(
                f"env cannot be sent to a worker ({describe_failure(error)}); pass a function "
                "that makes the environment from plain values"
            ) from error
        fields = {key: value for key, value in vars(job.request).items() if key != "config"}
        others = {k: value for k, value in vars(job).items() if k not in ("request", "common")}
        configs = job.request.config.plain(), job.common.plain()
        return cls(configs, fields, factory, type(job), others)

    @property
    def out(self) -> Path:
        return self.request["out"]

    def under(self, out: Path) -> "PackedJob":
        return replace(self, request=self.request | {"out": out})

    def finish(self, reporter: Reporter) -> Any:
        with supplying(pickle.loads(self.factory)):
            config, common = map(Config.model_validate, self.configs)
            return self.job_type(Request(config, **self.request), common, **self.others).finish(
                reporter
            )


class WorkerReporter(Reporter):
    """Sends a run's notes to the sweep, which shows them."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._metrics: Sequence[Metric] = ()

    def note(self, message: str) -> None:
        self._send((NOTE, message))

    def training(self, status: TrainingStatus) -> None:
        self._metrics = status.metrics

    def validated(self, timesteps: int, summary: Summary, is_best: bool) -> None:
        figures = progress_line(self._metrics, summary)
        self.note(f"Validation at {timesteps:,}: {figures}")


def attempt(job: PackedJob, reporter: Reporter) -> Message:
    """Turns any exception into a message, so that the other runs go on."""
    try:
        return DONE, job.finish(reporter)
    except (InputError, RunError, OSError, Stopped) as error:
        return FAILED, str(error)
    except Exception as error:
        return FAILED, describe_failure(error)
