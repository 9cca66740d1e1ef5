"""Which charts a comparison has, and the numbers of those that show its tests."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from opencda_marl.contracts.reports import Axis, Breakdown, Chart
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.evaluation.comparison import Comparison
from opencda_marl.evaluation.entries import Entry
from opencda_marl.evaluation.reports.drawing import POINT, Lines, heat_map
from opencda_marl.evaluation.reports.learning_curves import learning_charts
from opencda_marl.evaluation.statistics import Estimates

_MOST_PANELS = 4


def charts_of(comparison: Comparison) -> Iterator[Chart]:
    entries, appendix = comparison.charted, comparison.appendix
    if appendix is not None and (appendix.leads or comparison.document):
        yield from appendix.charts
    if comparison.document:
        return
    for key, lines in comparison.trained_over:
        axis = Axis(key, (), f"Trained with each {key}", metrics=_usual(comparison))
        caption = (
            "Each point is the runs that were trained with that value, on the episodes of the "
            "table. Its interval is over their seeds, or over episodes if there is one seed."
        )
        yield _along(comparison, axis, lines, caption)
    if (swept_key := comparison.swept_key) is not None:
        caption = f"The same {comparison.swept_episodes} episodes for every policy at each point."
        lines = {entry.name: entry.swept for entry in entries}
        axis = comparison.axis or Axis(swept_key, ())
        yield (chart := _along(comparison, axis, lines, caption))
        yield from _trade_off(comparison, axis, chart)
    if appendix is not None and not appendix.leads:
        yield from appendix.charts
        return
    if any(entry.breakdown for entry in entries):
        yield _broken_down(comparison.breakdown or Breakdown("", "", "Breakdown"), entries)
    yield from learning_charts(comparison)


def _usual(comparison: Comparison) -> Sequence[str]:
    return comparison.axis.metrics if comparison.axis else ()


def _along(
    comparison: Comparison, axis: Axis, lines: Mapping[str, Mapping[Any, Estimates]], caption: str
) -> Chart:
    measured = {metric.name: metric for metric in comparison.shown(Shown.IN_FILES)}
    first = [m for m in comparison.shown(Shown.IN_REPORTS) if m.name not in axis.unreported]
    metrics: list[Metric] = [measured[name] for name in axis.metrics if name in measured]
    panels = {metric.name: metric for metric in metrics or first[:_MOST_PANELS]}
    numbers = pd.DataFrame(
        {"panel": panel, "name": name, "style": POINT, "x": x} | found[panel]._asdict()
        for panel in panels
        for name, line in lines.items()
        for x, found in line.items()
        if panel in found
    ).astype(dict.fromkeys(("value", "low", "high"), float))
    draw = Lines(panels, list(lines), axis.label or axis.key, axis.logarithmic)
    return Chart(axis.title or f"Against {axis.key}", caption, numbers, draw, "panel")


def _trade_off(comparison: Comparison, axis: Axis, along: Chart) -> Iterator[Chart]:
    """The same points, with one of the metrics in place of the key on the x axis."""
    numbers, metrics = along.numbers, {m.name: m for m in comparison.shown(Shown.IN_FILES)}
    is_x = numbers["panel"] == axis.trade_off
    if not is_x.any():
        return
    across = numbers.loc[is_x, ["name", "x", "value"]].set_axis(["name", "setting", "x"], axis=1)
    points = numbers[~is_x].rename(columns={"x": "setting"}).merge(across).dropna(subset="x")
    panels = list(dict.fromkeys(points["panel"]))[:2]
    x = metrics[str(axis.trade_off)]
    names = list(dict.fromkeys(numbers["name"]))
    draw = Lines({panel: metrics[panel] for panel in panels}, names, f"{x.label}, {x.unit}")
    caption = f"A point for each value of env.{axis.key}. Lower and further left is better."
    yield Chart("The trade-off", caption, points[points["panel"].isin(panels)], draw, "panel")


def _broken_down(breakdown: Breakdown, entries: Sequence[Entry]) -> Chart:
    numbers = pd.DataFrame(
        {"name": entry.name, "part": part, "value": mean}
        for entry in entries
        for part, mean in entry.breakdown.items()
    )
    caption = f"On the episodes of the table. {breakdown.note}"
    return Chart(breakdown.title, caption, numbers, partial(heat_map, breakdown))
