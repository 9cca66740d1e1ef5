"""Commands, run as a user would, with their time and memory.

A child's peak memory is never below its parent's, so this module imports nothing heavy.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def program() -> list[str]:
    return [sys.executable, str(ROOT / "opencda.py")]


def timed(command: Iterable[object], kernels: Path | str | None = None) -> dict[str, Any]:
    """The JSON that a command prints, with its `seconds` and `gigabytes` unless it prints those.

    `kernels` is a folder to use as the cache of compiled kernels.
    """
    words, started = list(map(str, command)), time.perf_counter()
    variables = os.environ | ({"NUMBA_CACHE_DIR": str(kernels)} if kernels else {})
    with NamedTemporaryFile() as log:
        with subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=log, env=variables, cwd=ROOT
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{' '.join(words)} failed:\n{Path(log.name).read_text()[-3000:]}")
    cost = {"seconds": time.perf_counter() - started, "gigabytes": usage.ru_maxrss * 1024 / 1e9}
    return cost | json.loads(output)


def command_line(
    words: Iterable[object], out: Path | str, kernels: Path | str | None = None
) -> dict[str, Any]:
    return timed([*program(), *words, "--out", out, "--json"], kernels)


def seconds_spent(out: Path | str, name: str) -> dict[str, float]:
    """A run's seconds by activity. `training` covers all but validating and saving."""
    metadata = json.loads(Path(out, "checkpoints", name, "metadata.json").read_text())
    spent: Mapping[str, float] = metadata["seconds"]
    in_all = sum(spent.values())
    return {**spent, "in_all": in_all, "training": in_all - spent["validating"] - spent["saving"]}


def in_own_process(module: str, function: str, variant: str, seed: int) -> dict[str, Any]:
    """Call a module's function in a new process, so that its memory and imports are its own."""
    return timed([sys.executable, "-m", module, function, variant, seed])
