"""Handing a sweep's jobs to workers, wherever those are, and retrying the ones that are lost."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from opencda_marl.contracts.progress import Reporter
from opencda_marl.runs.sweep.jobs import Job, Outcomes
from opencda_marl.runs.sweep.worker import DONE, FAILED, LOST, NOTE, Message
from opencda_marl.support.signals import Stopped, deferred_signals

RETRIES = 2  # of a run whose worker is lost


class Workers(Protocol):
    @property
    def capacity(self) -> int: ...

    def start(self, job: Job) -> None: ...

    def messages(self) -> Iterable[tuple[Job, Message]]:
        """Waits only briefly. A job's last message is DONE, FAILED or LOST."""

    def stop(self) -> None:
        """End the running jobs, saving what can be saved. Each still gives its last message."""


OnEnd = Callable[[Job, Message], None]


def schedule(
    jobs: Iterable[Job], workers: Workers, reporter: Reporter, on_end: OnEnd | None = None
) -> Outcomes:
    """Takes a job only when a worker is free, so a search can base it on earlier results."""
    unstarted, lost, running, losses = iter(jobs), deque[Job](), 0, Counter[str]()
    ended: dict[str, dict[str, Any]] = {DONE: {}, FAILED: {}}
    with deferred_signals() as signals:
        while True:
            while running < workers.capacity and not signals:
                if (following := lost.popleft() if lost else next(unstarted, None)) is None:
                    break
                workers.start(following)
                running += 1
            if not running:
                break
            if signals:
                workers.stop()
            for job, (kind, content) in workers.messages():
                if kind == NOTE:
                    reporter.note(f"{job.name}: {content}")
                    continue
                running -= 1
                if signals and kind != DONE:
                    continue
                losses[job.name] += kind == LOST
                if kind == LOST and losses[job.name] <= RETRIES:
                    reporter.note(
                        f"{job.name}: its worker was lost; carrying on from its checkpoint"
                    )
                    lost.append(job)
                    continue
                if kind == LOST:
                    kind, content = FAILED, f"its worker kept being lost: {content}"
                ended[kind][job.name] = content
                if on_end is not None:
                    on_end(job, (kind, content))
    if signals:
        raise Stopped(
            signals[0], "Stopped. The same command carries on from each run's checkpoint."
        )
    return Outcomes(ended[DONE], ended[FAILED])
