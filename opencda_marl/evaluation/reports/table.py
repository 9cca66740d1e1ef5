"""A comparison as Python callers get it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from opencda_marl.contracts.spec import Shown
from opencda_marl.evaluation.comparison import Comparison, as_columns
from opencda_marl.evaluation.entries import Entry
from opencda_marl.evaluation.statistics import Estimates


class ResultTable(pd.DataFrame):
    """A row for each policy. What is computed from it is a plain DataFrame."""

    _metadata: ClassVar[list[str]] = ["report", "csv", "comparison"]  # pandas' way to add these
    report: Path
    csv: Path
    comparison: Comparison


def result_table(
    comparison: Comparison, report: Path, csv: Path, settings: Mapping[str, Mapping[str, Any]]
) -> ResultTable:
    """`settings` holds further columns, by the name of the row."""
    table = ResultTable(
        {"name": entry.name, **settings.get(entry.name, {})}
        | as_columns(_in_order(comparison, entry))
        | dict(entry.evaluation)
        | ({} if entry.shield is None else {"shield": entry.shield})
        | dict(entry.knowledge)
        | entry.details.verdicts
        | {"source": entry.source}
        for entry in comparison.entries
    )
    table.report, table.csv, table.comparison = report, csv, comparison
    return table


def _in_order(comparison: Comparison, entry: Entry) -> Estimates:
    return {m.name: entry.estimates[m.name] for m in comparison.shown(Shown.IN_FILES)}
