"""Where the jobs of a sweep or a search run: on a Ray cluster, or on this machine."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from opencda_marl.contracts.progress import Reporter
from opencda_marl.runs.sweep.cluster import connected, run_on_ray
from opencda_marl.runs.sweep.jobs import Job, Outcomes
from opencda_marl.runs.sweep.local import cores, run_locally
from opencda_marl.runs.sweep.scheduler import OnEnd


@dataclass(frozen=True)
class Pool:
    ray: Any  # None on this machine
    at_once: int | None  # on a cluster, None means one for each of its CPUs
    reporter: Reporter

    @property
    def is_remote(self) -> bool:
        return self.ray is not None

    def run(self, jobs: Iterable[Job], on_end: OnEnd | None = None) -> Outcomes:
        if self.is_remote:
            return run_on_ray(self.ray, jobs, self.at_once, self.reporter, on_end)
        return run_locally(jobs, self.at_once or cores(), self.reporter, on_end)


@contextmanager
def open_pool(
    address: str | None, at_once: int | None, reporter: Reporter, *, exclusive: bool
) -> Iterator[Pool]:
    """An `exclusive` world serves one run at a time."""
    with nullcontext() if address is None else connected(address) as ray:
        yield Pool(ray, 1 if exclusive else at_once, reporter)
