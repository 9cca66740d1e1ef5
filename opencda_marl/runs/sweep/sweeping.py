"""A planned sweep, from its jobs to their comparison."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from opencda_marl.contracts.formats import scenario_text
from opencda_marl.contracts.progress import Reporter
from opencda_marl.runs.sweep.jobs import Job, Outcomes, on_cpu, on_first_scenario, try_out
from opencda_marl.runs.sweep.local import cores
from opencda_marl.runs.sweep.pool import open_pool
from opencda_marl.runs.trained import remember_code

if TYPE_CHECKING:
    from opencda_marl.evaluation.comparison import Comparison, TrainedOver
    from opencda_marl.evaluation.entries import Entry
    from opencda_marl.evaluation.reports.table import ResultTable


def run_jobs(
    jobs: Sequence[Job], at_once: int | None, address: str | None, reporter: Reporter
) -> Outcomes:
    """On the Ray cluster at `address`, or else on this machine."""
    exclusive = any(job.exclusive for job in jobs)
    with open_pool(address, at_once, reporter, exclusive=exclusive) as pool:
        refused = try_out(jobs, elsewhere=pool.is_remote)
        jobs = on_first_scenario([job for job in jobs if job.name not in refused])
        if pool.is_remote:
            reporter.note(f"{len(jobs)} runs on the cluster at {address}")
        else:
            reporter.note(f"{len(jobs)} runs, {min(len(jobs), pool.at_once or cores())} at a time")
        outcomes = _on_a_scenario_that_works(jobs, pool.run)
    return Outcomes(outcomes.entries, refused | dict(outcomes.failures))


def _on_a_scenario_that_works(
    jobs: Sequence[Job], run: Callable[[Sequence[Job]], Outcomes]
) -> Outcomes:
    """All are tested on the first values' scenario. If those fail, the next values take over."""
    outcomes, failures = run(jobs), dict[str, str]()
    while others := [job for job in jobs if job.values != jobs[0].values]:
        first = [job.name for job in jobs if job.values == jobs[0].values]
        if outcomes.entries.keys() & first:
            break
        failures |= {name: outcomes.failures[name] for name in first}
        if (jobs := on_first_scenario(others)) != others:
            outcomes = run(jobs)  # those that are trained are only tested
    return Outcomes(outcomes.entries, {**failures, **outcomes.failures})


def table_of(
    jobs: Sequence[Job], outcomes: Outcomes, reporter: Reporter, command: str = ""
) -> "ResultTable | None":
    """Compare the runs that finished, if any did, and write their report."""
    from opencda_marl.evaluation.reports.table import result_table
    from opencda_marl.runs.compare.report_files import write_report

    if not (finished := [job for job in jobs if job.name in outcomes.entries]):
        return None
    finished = on_first_scenario(finished)
    for job in finished:
        remember_code(job.request)
    comparison = replace(comparison_of_sweep(finished, outcomes.entries, reporter), command=command)
    page, csv, *_ = write_report(comparison, finished[0].request.out)
    return result_table(comparison, page, csv, {job.name: job.settings for job in finished})


def comparison_of_sweep(
    jobs: Sequence[Job], entries: Mapping[str, "Entry"], reporter: Reporter
) -> "Comparison":
    """Of entries that the workers have played. Their files are now here."""
    from opencda_marl.runs.compare.comparing import comparison_of
    from opencda_marl.runs.testing import Contestant

    contestants = {job.name: Contestant(on_cpu(job.tested)) for job in jobs}
    here = [replace(entries[name], source=each.source) for name, each in contestants.items()]
    over = [_trained_over(key, jobs, entries) for key in jobs[0].chosen if key != "training.seed"]
    return replace(comparison_of(here, contestants, reporter), trained_over=over)


def _trained_over(key: str, jobs: Sequence[Job], entries: Mapping[str, "Entry"]) -> "TrainedOver":
    from opencda_marl.evaluation.comparison import TrainedOver
    from opencda_marl.evaluation.statistics import over_seeds

    runs: dict[str, dict[Any, list[Any]]] = {}
    for job in jobs:
        others = {k.rpartition(".")[2]: v for k, v in job.chosen.items() if k != key}
        line = runs.setdefault(scenario_text(others) or "All runs", {})
        line.setdefault(job.chosen[key], []).append(entries[job.name].estimates)
    lines = {name: {x: over_seeds(at) for x, at in line.items()} for name, line in runs.items()}
    return TrainedOver(key, lines)
