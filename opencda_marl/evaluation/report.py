"""A comparison as one HTML file that needs nothing else."""

import base64
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from opencda_marl.contracts.formats import by_group
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.evaluation.charts import captioned_charts
from opencda_marl.evaluation.comparison import Comparison
from opencda_marl.evaluation.pages import render
from opencda_marl.evaluation.ratings import DUELS_WON, ELO
from opencda_marl.evaluation.statistics import interval_text

MOST_COLUMNS = 7  # beside the policy's name; more than these make another table


def report(comparison: Comparison) -> str:
    charts = [
        (title, caption, base64.b64encode(svg).decode())
        for title, caption, svg in captioned_charts(comparison)
    ]
    groups = by_group(comparison.shown(Shown.IN_REPORTS))
    metrics = list(groups.pop("").values())
    return render(
        "report.html",
        comparison=comparison,
        tables=_tables(comparison, metrics),
        groups={
            name: members for name, members in groups.items() if _has_members(comparison, members)
        },
        charts=charts,
        spans=_spans,
        interval=interval_text,
        elo=ELO,
        duels_won=DUELS_WON,
    )


def _tables(comparison: Comparison, metrics: Sequence[Metric]) -> list[Sequence[Metric]]:
    """The metrics of each table. The first also holds the policies' settings."""
    first = comparison.entries[0]
    settings = len(first.knowledge) + (first.shield is not None)
    count = -(-(settings + len(metrics)) // MOST_COLUMNS)
    width = -(-(settings + len(metrics)) // count)
    starts = [0, *range(max(1, width - settings), len(metrics), width)]
    return [metrics[start:stop] for start, stop in pairwise([*starts, len(metrics)])]


def _has_members(comparison: Comparison, metrics: Mapping[str, Metric]) -> bool:
    """A group's first metric is its size."""
    size = next(iter(metrics.values())).name
    return any(entry.estimates[size].value for entry in comparison.rows)


def _spans(headings: Sequence[tuple[str, str]]) -> list[tuple[str, int]]:
    return [(upper, len(list(run))) for upper, run in groupby(upper for upper, _ in headings)]
