"""A sweep's runs in processes of their own on this machine."""

import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any

from opencda_marl.contracts.formats import headline
from opencda_marl.contracts.progress import Reporter, Summary
from opencda_marl.errors import InputError, RunError
from opencda_marl.run.signals import Stopped, deferred_signals
from opencda_marl.run.sweep.jobs import RETRIES, Job, Outcomes
from opencda_marl.support.plugins import describe_failure

THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS")
NOTE, DONE, FAILED = "note", "done", "failed"
POLL_S = 0.2

Message = tuple[str, Any]


class Messenger(Reporter):
    """A worker's side of the display."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send

    def note(self, message: str) -> None:
        self._send((NOTE, message))

    def validated(self, timesteps: int, summary: Summary, is_best: bool) -> None:
        self.note(f"Validation at {timesteps:,}: {headline(summary)}")


def attempt(job: Job, reporter: Reporter) -> Message:
    """Whatever goes wrong is this run's failure, and no other's."""
    try:
        return DONE, job.finish(reporter)
    except (InputError, RunError, OSError, Stopped) as error:
        return FAILED, str(error)
    except Exception as error:
        return FAILED, describe_failure(error)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(jobs: Sequence[Job], at_once: int, reporter: Reporter) -> Outcomes:
    """Each has one thread, so that its result does not depend on how many run beside it."""
    context, waiting, tries = multiprocessing.get_context("spawn"), deque(jobs), Counter[str]()
    running: dict[Any, tuple[Job, Any]] = {}
    ended: dict[str, dict[str, Any]] = {DONE: {}, FAILED: {}}
    with deferred_signals() as signals:
        stopping = False
        while running or (waiting and not signals):
            while waiting and len(running) < at_once and not signals:
                job, (ours, theirs) = waiting.popleft(), context.Pipe(duplex=False)
                running[ours] = job, context.Process(target=_work, args=(job, theirs))
                with _one_thread():
                    running[ours][1].start()
                theirs.close()
            if signals and not stopping:
                stopping = True
                for _, process in running.values():
                    process.terminate()  # it saves first
            for pipe in wait(list(running), POLL_S):
                job, process = running[pipe]
                kind, content = _next_message(pipe)
                if kind == NOTE:
                    reporter.note(f"{job.name}: {content}")
                    continue
                process.join()
                del running[pipe]
                tries[job.name] += 1
                if kind is not None:
                    ended[kind][job.name] = content
                elif tries[job.name] > RETRIES:
                    ended[FAILED][job.name] = (
                        f"its process kept dying, last with status {process.exitcode}"
                    )
                elif not signals:
                    reporter.note(f"{job.name}: its process died; carrying on from its checkpoint")
                    waiting.appendleft(job)
    if signals:
        raise Stopped(signals[0], "Stopped, and saved every run. Run the same command to carry on.")
    return Outcomes(ended[DONE], ended[FAILED])


def _next_message(pipe: Any) -> tuple[str | None, Any]:
    try:
        return pipe.recv()
    except (EOFError, OSError):  # the process has gone without a word
        return None, None


@contextmanager
def _one_thread() -> Iterator[None]:
    """For processes that start meanwhile, unless the user has set a number."""
    unset = [name for name in THREAD_LIMITS if name not in os.environ]
    os.environ |= dict.fromkeys(unset, "1")
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


def _work(job: Job, pipe: Connection) -> None:
    os.dup2(2, 1)  # stdout is the sweep's own
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep passes it on
    threading.Thread(target=_stop_with_the_sweep, daemon=True).start()
    pipe.send(attempt(job, Messenger(pipe.send)))


def _stop_with_the_sweep() -> None:
    if (sweep := multiprocessing.parent_process()) is not None:
        sweep.join()
        signal.raise_signal(signal.SIGTERM)
