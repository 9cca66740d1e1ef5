"""A planned sweep, from its jobs to their comparison."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from opencda_marl.contracts.progress import Reporter
from opencda_marl.run.sweep.cluster import connected, run_on_ray
from opencda_marl.run.sweep.jobs import Job, Outcomes, try_out
from opencda_marl.run.sweep.local import cores, run_locally
from opencda_marl.run.trained import remember_code

if TYPE_CHECKING:
    from opencda_marl.evaluation.comparison import Comparison, Entry
    from opencda_marl.evaluation.table import ResultTable


def run_jobs(
    jobs: Sequence[Job], at_once: int | None, address: str | None, reporter: Reporter
) -> Outcomes:
    """On the Ray cluster at `address`, or else on this machine."""
    at_once = 1 if any(job.exclusive for job in jobs) else at_once
    with ExitStack() as stack:
        ray = None if address is None else stack.enter_context(connected(address))
        try_out(jobs)
        if ray is not None:
            reporter.note(f"{len(jobs)} runs on the cluster at {address}")
            return run_on_ray(ray, jobs, at_once, reporter)
        at_once = min(len(jobs), at_once or cores())
        reporter.note(f"{len(jobs)} runs, {at_once} at a time")
        return run_locally(jobs, at_once, reporter)


def table_of(jobs: Sequence[Job], outcomes: Outcomes, reporter: Reporter) -> "ResultTable | None":
    """Compare the runs that finished, if any did, and write their report."""
    from opencda_marl.evaluation.table import result_table
    from opencda_marl.run.comparing import write_report

    if not (finished := [job for job in jobs if job.name in outcomes.entries]):
        return None
    for job in finished:
        remember_code(job.request)
    comparison = comparison_of_sweep(finished, outcomes.entries, reporter)
    page, csv = write_report(comparison, finished[0].request.out)
    return result_table(comparison, page, csv, {job.name: job.settings for job in finished})


def comparison_of_sweep(
    jobs: Sequence[Job], entries: Mapping[str, "Entry"], reporter: Reporter
) -> "Comparison":
    """Of entries that the workers have played. Their files are now here."""
    from opencda_marl.run.comparing import comparison_of
    from opencda_marl.run.testing import Contestant

    contestants = {job.name: Contestant(job.tested) for job in jobs}
    here = [replace(entries[name], source=each.source) for name, each in contestants.items()]
    return comparison_of(here, contestants, reporter)
