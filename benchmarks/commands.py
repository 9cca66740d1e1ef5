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
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def program() -> list[str]:
    return [sys.executable, str(ROOT / "opencda.py")]


def timed(command: Iterable[object], kernels: Path | str | None = None) -> dict[str, Any]:
    """The JSON that it prints, with its `seconds` and `gigabytes` unless it has its own."""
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


def command_line(words: Iterable[object], out: Path | str, **options: Any) -> dict[str, Any]:
    return timed([*program(), *words, "--out", out, "--json"], **options)


def train(words: list[str], runs: Path, cold: bool, seed: int) -> dict[str, Any]:
    """A whole run, which starts anew if it was stopped. A `cold` one compiles its kernels."""
    out, seeded = runs / str(seed), ["--seed", seed, f"evaluation.seed={seed}", "--fresh"]
    with TemporaryDirectory() as kernels:
        result = command_line(["-t", *words, *seeded], out, kernels=kernels if cold else None)
    return result | result.pop("evaluation") | seconds_spent(out, result["name"])


def seconds_spent(out: Path | str, name: str) -> dict[str, float]:
    """By activity, with `in_all`, and `training` for all but validating and saving."""
    metadata = json.loads(Path(out, "checkpoints", name, "metadata.json").read_text())
    spent: Mapping[str, float] = metadata["seconds"]
    in_all = sum(spent.values())
    return {**spent, "in_all": in_all, "training": in_all - spent["validating"] - spent["saving"]}


def in_own_process(module: str, function: str, variant: str, seed: int) -> dict[str, Any]:
    """So that the memory and the time of the imports are that function's alone."""
    return timed([sys.executable, "-m", module, function, variant, seed])
