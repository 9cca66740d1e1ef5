"""A worker's side of a sweep: what it is sent, what it does, and what it says."""

import os
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cloudpickle

from opencda_marl.config import Config
from opencda_marl.contracts.formats import progress_line, undeclared
from opencda_marl.contracts.progress import Reporter, Summary, TrainingStatus
from opencda_marl.contracts.spec import Metric
from opencda_marl.errors import InputError, RunError
from opencda_marl.runs.request import Request
from opencda_marl.runs.signals import Stopped
from opencda_marl.runs.sweep.jobs import Job
from opencda_marl.support.plugins import describe_failure
from opencda_marl.worlds.external.supplied import supplied, supplying

NOTE, DONE, FAILED, LOST = "note", "done", "failed", "lost"
THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS")

Message = tuple[str, Any]


@dataclass(frozen=True)
class PackedJob:
    """A job that can travel. Its configs are plain, since their classes may be in a user's file."""

    configs: tuple[dict[str, Any], dict[str, Any]]
    request: dict[str, Any]  # its other fields
    factory: bytes  # of the environment that a Python caller passed, if any
    kind: type[Job] = Job
    own: dict[str, Any] = field(default_factory=dict)  # the job's other fields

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
        own = {key: value for key, value in vars(job).items() if key not in ("request", "common")}
        return cls(
            (job.request.config.plain(), job.common.plain()), fields, factory, type(job), own
        )

    @property
    def out(self) -> Path:
        return self.request["out"]

    def under(self, out: Path) -> "PackedJob":
        return replace(self, request=self.request | {"out": out})

    def finish(self, reporter: Reporter) -> Any:
        with supplying(pickle.loads(self.factory)):
            config, common = map(Config.model_validate, self.configs)
            return self.kind(Request(config, **self.request), common, **self.own).finish(reporter)


class Messenger(Reporter):
    """A worker's side of the display."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._metrics: Sequence[Metric] = ()

    def note(self, message: str) -> None:
        self._send((NOTE, message))

    def training(self, status: TrainingStatus) -> None:
        self._metrics = status.metrics

    def validated(self, timesteps: int, summary: Summary, is_best: bool) -> None:
        figures = progress_line(self._metrics or undeclared(summary), summary)
        self.note(f"Validation at {timesteps:,}: {figures}")


def attempt(job: Job | PackedJob, reporter: Reporter) -> Message:
    """Whatever goes wrong is this run's failure, and no other's."""
    try:
        return DONE, job.finish(reporter)
    except (InputError, RunError, OSError, Stopped) as error:
        return FAILED, str(error)
    except Exception as error:
        return FAILED, describe_failure(error)


def one_thread_each() -> dict[str, str]:
    """So that a run's result does not depend on how many run beside it. The user's limits stand."""
    return {name: os.environ.get(name, "1") for name in THREAD_LIMITS}
