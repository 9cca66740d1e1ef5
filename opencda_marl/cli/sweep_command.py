"""The `sweep` command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from opencda_marl import api
from opencda_marl.cli.comparisons import show_comparison
from opencda_marl.cli.display import open_display, stdout_kept_free
from opencda_marl.errors import SweepError

if TYPE_CHECKING:
    from opencda_marl.evaluation.reports.table import ResultTable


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
    try:
        with stdout_kept_free(as_json), open_display(quiet=True) as display:
            table = api.sweep(
                scenario,
                overrides,
                seeds=seeds,
                out=out,
                name=name,
                jobs=at_once,
                ray=address,
                plugins=plugins,
                progress=display,
            )
    except SweepError as error:
        if error.table is not None:
            _show(error.table, error.failures, as_json)
        raise
    _show(table, {}, as_json)


def _show(table: "ResultTable", failures: Mapping[str, str], as_json: bool) -> None:
    show_comparison(table.comparison, table.report, table.csv, as_json, failed=failures)
