"""Handing a sweep's jobs to workers, wherever those are, and retrying the ones that are lost."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from opencda_marl.contracts.progress import Reporter
from opencda_marl.run.signals import Stopped, deferred_signals
from opencda_marl.run.sweep.jobs import RETRIES, Job, Outcomes
from opencda_marl.run.sweep.worker import DONE, FAILED, LOST, NOTE, Message


class Workers(Protocol):
    @property
    def capacity(self) -> int: ...

    def start(self, job: Job) -> None: ...

    def messages(self) -> Iterable[tuple[Job, Message]]:
        """Waits only briefly. A job's last message is DONE, FAILED or LOST."""

    def stop(self) -> None:
        """End the running jobs, saving what can be saved. Each still gives its last message."""


def schedule(jobs: Sequence[Job], workers: Workers, reporter: Reporter) -> Outcomes:
    waiting, running, losses = deque(jobs), 0, Counter[str]()
    ended: dict[str, dict[str, Any]] = {DONE: {}, FAILED: {}}
    with deferred_signals() as signals:
        while running or (waiting and not signals):
            while waiting and running < workers.capacity and not signals:
                workers.start(waiting.popleft())
                running += 1
            if signals:
                workers.stop()
            for job, (kind, content) in workers.messages():
                if kind == NOTE:
                    reporter.note(f"{job.name}: {content}")
                    continue
                running -= 1
                losses[job.name] += kind == LOST
                if kind != LOST:
                    ended[kind][job.name] = content
                elif losses[job.name] > RETRIES:
                    ended[FAILED][job.name] = f"its worker kept being lost: {content}"
                elif not signals:
                    reporter.note(
                        f"{job.name}: its worker was lost; carrying on from its checkpoint"
                    )
                    waiting.appendleft(job)
    if signals:
        raise Stopped(
            signals[0], "Stopped. The same command carries on from each run's checkpoint."
        )
    return Outcomes(ended[DONE], ended[FAILED])
