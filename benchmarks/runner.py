"""Runs the command line as a user would, and measures it. Linux or macOS."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

COMMAND = [sys.executable, str(Path(__file__).resolve().parents[1] / "opencda.py")]


class Run(NamedTuple):
    evaluation: dict[str, Any]
    seconds: float
    gigabytes: float  # at the peak
    saving_share: float  # of the training time


def options_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, nargs="+", default=[301, 302, 303])
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--threads", type=int, help="for each run; by default one for each core")
    parser.add_argument("--keep", type=Path, help="keep the runs under this folder")
    return parser


def saving_share(out: Path, preset: str) -> float:
    seconds = json.loads((out / "checkpoints" / preset / "metadata.json").read_text())["seconds"]
    return seconds["saving"] / sum(seconds.values())


def run(preset: str, seed: int, out: Path, threads: int | None, *overrides: str) -> Run:
    """Each seed has its own test episodes, and each `out` its own kernel cache."""
    arguments = ["-t", preset, "--seed", str(seed), f"evaluation.seed={seed}", *overrides]
    result, seconds, gigabytes = measured(arguments, out, threads)
    saving = saving_share(out, result["name"]) if result["mode"] == "train" else 0.0
    return Run(result["evaluation"], seconds, gigabytes, saving)


def measured(
    arguments: list[str], out: Path | None, threads: int | None, own_cache: bool = True
) -> tuple[dict[str, Any], float, float]:
    """A command's JSON, its seconds and its peak gigabytes."""
    cache = {"NUMBA_CACHE_DIR": str(out / "kernels")} if own_cache and out else {}
    where = ["--out", str(out)] if out else []
    return measured_command([*COMMAND, *arguments, *where, "--json"], threads, cache)


def measured_command(
    command: list[str], threads: int | None, variables: dict[str, str] | None = None
) -> tuple[dict[str, Any], float, float]:
    environment = os.environ | (variables or {})
    if threads:
        limits = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        environment |= dict.fromkeys(limits, str(threads))
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"the run failed: {' '.join(command)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return json.loads(output), time.perf_counter() - started, peak / 1e9
