"""A sweep's runs on a Ray cluster. Files travel with the calls, so no disk need be shared."""

import logging
import os
import queue
import socket
import sys
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from opencda_marl import __version__
from opencda_marl.config.loader import ENV_FILES
from opencda_marl.config.stages import stage_configs
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError
from opencda_marl.extras import import_extra
from opencda_marl.run.folders import locked
from opencda_marl.run.sweep.jobs import RETRIES, Job, Outcomes
from opencda_marl.run.sweep.local import (
    DONE,
    FAILED,
    NOTE,
    THREAD_LIMITS,
    Message,
    Messenger,
    attempt,
)
from opencda_marl.run.sweep.sync import Changes, Watcher
from opencda_marl.support.files import STAND_INS, located
from opencda_marl.support.plugins import describe_failure

FILES, QUIET = "files", "quiet"
CONNECT_S, POLL_S = 10, 2.0


class RemoteRun(Messenger):
    """A Ray actor. It trains in a folder of its own, and sends back what changes at each save."""

    def __init__(self) -> None:
        self._outbox: queue.Queue[Message] = queue.Queue(maxsize=4)
        super().__init__(self._outbox.put)

    def start(self, job: Job, files: Changes, inputs: dict[str, bytes], version: str) -> Message:
        if version != __version__:
            return FAILED, f"its worker has opencda-marl {__version__}, and the sweep {version}"
        os.environ |= dict.fromkeys(THREAD_LIMITS, "1")
        threading.Thread(target=self._run, args=(job, files, inputs), daemon=True).start()
        return NOTE, f"Started on {socket.gethostname()}, in process {os.getpid()}"

    def poll(self) -> Message:
        try:
            return self._outbox.get(timeout=POLL_S)
        except queue.Empty:
            return QUIET, None

    def note(self, message: str) -> None:
        super().note(message.replace(str(self._out), self._real_out))

    def saved(self) -> None:
        self._send((FILES, self._watcher.changes()))

    def _run(self, job: Job, files: Changes, inputs: dict[str, bytes]) -> None:
        try:
            with TemporaryDirectory(prefix="opencda-marl-") as folder:
                self._out, self._real_out = Path(folder, "out"), str(job.request.out)
                for number, (name, content) in enumerate(inputs.items()):
                    copy = f"{number}/{Path(name).name}"
                    Changes({copy: content}, []).apply(Path(folder))
                    STAND_INS[name] = Path(folder, copy)
                files.apply(self._out)
                self._watcher = Watcher(self._out, [self._out])
                self._watcher.changes()
                outcome = attempt(replace(job, request=replace(job.request, out=self._out)), self)
                self.saved()
        except Exception as error:  # or the sweep would wait for good
            outcome = FAILED, f"its worker failed: {describe_failure(error)}"
        self._send(outcome)


@dataclass
class _Running:
    job: Job
    actor: Any


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """To a cluster that is already running; this never starts one."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    for name, value in (("py_gcs_connect_timeout_s", CONNECT_S), ("NUM_REDIS_GET_RETRIES", 1)):
        os.environ.setdefault(f"RAY_{name}", str(value))
    ray = import_extra("ray", "ray", "--ray")
    try:
        if address != "auto":  # Ray itself would keep trying for minutes
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("the address must be HOST:PORT, or auto")
            socket.create_connection((parts.hostname, parts.port), CONNECT_S).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"no Ray cluster answers at {address} ({error}); start one with `ray start --head`, "
            "and run the sweep on one of its nodes"
        ) from error
    try:
        if not ray.cluster_resources().get("CPU"):
            raise InputError(f"the Ray cluster at {address} has no CPUs; add a node that has")
        with redirect_stdout(sys.stderr):  # Ray reports a lost worker on stdout
            yield ray
    finally:
        ray.shutdown()


def run_on_ray(ray: Any, jobs: Sequence[Job], at_once: int | None, reporter: Reporter) -> Outcomes:
    for job in jobs:
        if any(Path(root).expanduser().is_absolute() for root in job.request.paths.roots):
            raise InputError("with --ray, folders.* must lie under --out")
    waiting, tries = deque(jobs), Counter[str]()
    running: dict[Any, _Running] = {}  # by the answer that is awaited
    ended: dict[str, dict[str, Any]] = {DONE: {}, FAILED: {}}
    with ExitStack() as locks:
        for job in jobs:
            locks.enter_context(locked(job.request.paths))
        while running or waiting:
            room = at_once or max(1, int(ray.cluster_resources().get("CPU", 0)))
            while waiting and len(running) < room:
                job = waiting.popleft()
                actor = ray.remote(num_cpus=1)(RemoteRun).remote()
                running[actor.start.remote(job, *_luggage(job), __version__)] = _Running(job, actor)
            for answer in ray.wait(list(running), timeout=POLL_S)[0]:
                run = running.pop(answer)
                name = run.job.name
                try:
                    kind, content = ray.get(answer)
                except ray.exceptions.RayError as error:
                    ray.kill(run.actor)
                    tries[name] += 1
                    if tries[name] > RETRIES:
                        ended[FAILED][name] = (
                            f"its worker kept being lost: {str(error).strip().splitlines()[-1]}"
                        )
                    else:
                        reporter.note(
                            f"{name}: its worker was lost; carrying on from its checkpoint"
                        )
                        waiting.appendleft(run.job)
                    continue
                if kind in ended:
                    ray.kill(run.actor)
                    ended[kind][name] = content
                    continue
                if kind == FILES:
                    content.apply(run.job.request.out)
                elif kind == NOTE:
                    reporter.note(f"{name}: {content}")
                running[run.actor.poll.remote()] = run
    return Outcomes(ended[DONE], ended[FAILED])


def _luggage(job: Job) -> tuple[Changes, dict[str, bytes]]:
    """What the run has saved so far, and the files that its config names."""
    request, config = job.request, job.request.config
    runs = [config, *stage_configs(config)]
    folders = [folder for run in runs for folder in run.paths(request.out).folders]
    named = [getattr(each.env, key, None) for each in (config, job.common) for key in ENV_FILES]
    named += [request.checkpoint, *request.trusted_code]
    inputs = {
        str(Path(name)): located(name).read_bytes()
        for name in named
        if name and located(name).is_file()
    }
    return Watcher(request.out, folders).changes(), inputs
