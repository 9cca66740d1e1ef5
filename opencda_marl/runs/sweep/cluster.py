"""A sweep's runs on a Ray cluster. Files travel with the calls, so no disk need be shared."""

import logging
import math
import os
import queue
import socket
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from opencda_marl import __version__
from opencda_marl.config.stages import stage_configs
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError
from opencda_marl.extras import import_extra
from opencda_marl.runs.sweep.jobs import Job, Outcomes
from opencda_marl.runs.sweep.scheduler import OnEnd, schedule
from opencda_marl.runs.sweep.sync import Changes, Watcher
from opencda_marl.runs.sweep.worker import (
    DONE,
    FAILED,
    LOST,
    NOTE,
    THREAD_LIMITS,
    Message,
    PackedJob,
    WorkerReporter,
    attempt,
)
from opencda_marl.storage.folders import locked
from opencda_marl.support.files import STAND_INS
from opencda_marl.support.plugins import describe_failure

FILES, QUIET = "files", "quiet"
CONNECT_S, POLL_S = 10, 2.0
GPU_PARTS = 10_000  # Ray counts a resource in ten-thousandths


class RemoteRun(WorkerReporter):
    """A Ray actor. It trains in a folder of its own, and sends back what changes at each save."""

    def __init__(self) -> None:
        self._outbox: queue.Queue[Message] = queue.Queue(maxsize=4)
        super().__init__(self._outbox.put)

    def start(
        self,
        packed: PackedJob,
        files: Changes,
        inputs: dict[str, bytes],
        version: str,
        has_gpu: bool,
    ) -> Message:
        if version != __version__:
            return FAILED, f"its worker has opencda-marl {__version__}, and the sweep {version}"
        os.environ |= dict.fromkeys(THREAD_LIMITS, "1")
        if not has_gpu:  # Ray would let this run see the GPUs that it has given to others
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        threading.Thread(target=self._run, args=(packed, files, inputs), daemon=True).start()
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

    def _run(self, job: PackedJob, files: Changes, inputs: dict[str, bytes]) -> None:
        try:
            with TemporaryDirectory(prefix="opencda-marl-") as folder:
                self._out, self._real_out = Path(folder, "out"), str(job.out)
                for name, content in inputs.items():
                    # The copies keep their places, since SUMO's files name each other by them.
                    copy = Path("in", *Path(name).resolve().parts[1:]).as_posix()
                    Changes({copy: content}, []).apply(Path(folder))
                    STAND_INS[name] = Path(folder, copy)
                files.apply(self._out)
                self._watcher = Watcher(self._out, [self._out])
                self._watcher.changes()
                outcome = attempt(job.under(self._out), self)
                self.saved()
        except Exception as error:  # without a message, the sweep would wait forever
            outcome = FAILED, f"its worker failed: {describe_failure(error)}"
        self._send(outcome)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Connects to a cluster that is already running, and never starts one."""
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


def run_on_ray(
    ray: Any,
    jobs: Iterable[Job],
    at_once: int | None,
    reporter: Reporter,
    on_end: OnEnd | None = None,
) -> Outcomes:
    with ExitStack() as locks:

        def claimed(job: Job) -> Job:
            if any(Path(root).expanduser().is_absolute() for root in job.request.paths.roots):
                raise InputError("with --ray, folders.* must lie under --out")
            if job.wants_gpu and not ray.cluster_resources().get("GPU"):
                raise InputError("training.device asks for a GPU, and the Ray cluster has none")
            locks.enter_context(locked(job.request.paths))
            return job

        # Jobs that are known in advance are all checked before the first starts.
        each = map(claimed, jobs)
        checked = list(each) if isinstance(jobs, Sequence) else each
        return schedule(checked, _Actors(ray, at_once), reporter, on_end)


class _Actors:
    def __init__(self, ray: Any, at_once: int | None) -> None:
        self._ray, self._at_once = ray, at_once
        self._running: dict[Any, tuple[Job, Any]] = {}  # by the answer that is awaited
        self._gpu_share, self._gpu_places = _gpu_shares(ray, self.capacity)
        self._sharing: set[str] = set()  # the running jobs that hold such a share

    @property
    def capacity(self) -> int:
        return self._at_once or max(1, int(self._ray.cluster_resources().get("CPU", 0)))

    def start(self, job: Job) -> None:
        gpus = float(job.wants_gpu)
        if not gpus and job.takes_any_gpu and len(self._sharing) < self._gpu_places:
            self._sharing.add(job.name)
            gpus = self._gpu_share
        actor = self._ray.remote(num_cpus=1, num_gpus=gpus)(RemoteRun).remote()
        answer = actor.start.remote(PackedJob.of(job), *_files_for(job), __version__, gpus > 0)
        self._running[answer] = job, actor

    def messages(self) -> Iterator[tuple[Job, Message]]:
        for answer in self._ray.wait(list(self._running), timeout=POLL_S)[0]:
            job, actor = self._running.pop(answer)
            try:
                kind, content = self._ray.get(answer)
            except self._ray.exceptions.RayError as error:
                kind, content = LOST, str(error).strip().splitlines()[-1]
            if kind == FILES:
                content.apply(job.request.out)
            if kind in (DONE, FAILED, LOST):
                self._ray.kill(actor)
                self._sharing.discard(job.name)
            else:
                self._running[actor.poll.remote()] = job, actor
            if kind not in (FILES, QUIET):
                yield job, (kind, content)

    def stop(self) -> None:
        """Nothing is lost but the time since each run's last save, whose files are here."""
        for _, actor in self._running.values():
            self._ray.kill(actor)


def _gpu_shares(ray: Any, at_once: int) -> tuple[float, int]:
    """The share of a GPU that spreads runs evenly over the free ones, and how many runs get it.

    Further runs go to the nodes without a GPU.
    """
    if not (free := int(ray.available_resources().get("GPU", 0))):
        return 0, 0
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    places = min(at_once, int(sum(node.get("CPU", 0) for node in nodes if node.get("GPU"))))
    return (GPU_PARTS // math.ceil(places / free) / GPU_PARTS, places) if places else (0, 0)


def _files_for(job: Job) -> tuple[Changes, dict[str, bytes]]:
    """What the run has saved so far, and the files that its config names."""
    request, config = job.request, job.request.config
    runs = [config, *stage_configs(config)]
    folders = [folder for run in runs for folder in run.paths(request.out).folders]
    named = request.input_files | replace(request, config=job.common).input_files
    inputs = {name: file.read_bytes() for name, file in named.items()}
    return Watcher(request.out, folders).changes(), inputs
