"""The `sweep` command: from values and seeds to runs, and on to their comparison."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from opencda_marl.cli.compare_command import show_comparison
from opencda_marl.cli.display import open_display
from opencda_marl.errors import InputError, RunError
from opencda_marl.run.request import Request
from opencda_marl.run.sweep.jobs import plan, try_out, uses_carla


def sweep_command(
    scenario: str,
    overrides: Sequence[str],
    seeds: int,
    out: Path,
    plugins: tuple[str, ...],
    *,
    name: str | None,
    at_once: int | None,
    address: str | None,
    as_json: bool,
) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is not a folder")
    jobs = plan(scenario, overrides, seeds, partial(Request, out=out, plugins=plugins), name)
    at_once = 1 if any(map(uses_carla, jobs)) else at_once  # a server serves one run at a time
    with open_display(quiet=True) as display, ExitStack() as stack:
        from opencda_marl.run.sweep.cluster import connected, run_on_ray
        from opencda_marl.run.sweep.local import cores, run_locally

        ray = None if address is None else stack.enter_context(connected(address))
        try_out(jobs)
        if ray is None:
            display.note(f"{len(jobs)} runs, {min(len(jobs), at_once or cores())} at a time")
            outcomes = run_locally(jobs, at_once or cores(), display)
        else:
            display.note(f"{len(jobs)} runs on the cluster at {address}")
            outcomes = run_on_ray(ray, jobs, at_once, display)
        stack.close()
        finished = [job for job in jobs if job.name in outcomes.entries]
        if finished:
            from opencda_marl.run.comparing import comparison_of_sweep, write_report

            comparison = comparison_of_sweep(finished, outcomes.entries, display)
            page, table = write_report(comparison, out)
            show_comparison(comparison, page, table, as_json, failed=outcomes.failures)
    for run, cause in outcomes.failures.items():
        print(f"{run} failed: {cause}", file=sys.stderr)
    if outcomes.failures:
        raise RunError(
            f"{len(outcomes.failures)} of {len(jobs)} runs failed; the same command tries "
            "them again"
        )
