"""A comparison's figures. They are drawn without pyplot, so no display is needed."""

import io
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter, PercentFormatter

from opencda_marl.contracts.reports import Axis, Breakdown
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.contracts.world import MEAN_RETURN
from opencda_marl.evaluation.comparison import Comparison, Entry

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
MARKERS = "osD^vP<>X"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names are text, whatever they hold
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "font.size": 9.5,
    "grid.color": "#e6e6e6",
}
_MOST_PANELS = 4
_DRAWING = threading.Lock()  # the style is matplotlib's global state


def charts(comparison: Comparison, file_format: str = "svg") -> Iterator[tuple[str, bytes]]:
    """Each one's title and file."""
    return ((title, file) for title, _, file in captioned_charts(comparison, file_format))


def captioned_charts(
    comparison: Comparison, file_format: str = "svg"
) -> list[tuple[str, str, bytes]]:
    drawn = []
    with _DRAWING, mpl.rc_context(STYLE):
        for title, caption, figure in _figures(comparison):
            file = io.BytesIO()
            figure.savefig(file, format=file_format, metadata=_no_stamps(file_format))
            drawn.append((title, caption, file.getvalue()))
    return drawn


def _figures(comparison: Comparison) -> Iterator[tuple[str, str, Figure]]:
    entries, metrics = comparison.charted, comparison.shown(Shown.IN_REPORTS)
    if (key := comparison.swept_key) is not None:
        axis = comparison.axis or Axis(key, list(entries[0].swept))
        measured = {m.name: m for m in comparison.shown(Shown.IN_FILES)}
        usual = [m for m in metrics if m.name not in axis.unreported][:_MOST_PANELS]
        charted = [measured[name] for name in axis.metrics if name in measured] or usual
        caption = f"The same {comparison.swept_episodes} episodes for every policy at each point."
        yield axis.title or f"Against {key}", caption, _along(axis, entries, charted)
    if comparison.appendix is not None:
        yield from comparison.appendix.charts()
        return
    if any(entry.breakdown for entry in entries):
        breakdown = comparison.breakdown or Breakdown("", "", "Breakdown")
        caption = f"On the episodes of the table. {breakdown.note}"
        yield breakdown.title, caption, _heat_map(breakdown, entries)
    if any(entry.curves for entry in entries):
        caption = (
            "Lines are from training, with exploration; marks are validations. "
            "Both are in each run's own scenarios."
        )
        of_teams = [metric for metric in metrics if metric.name.startswith("teams.")]
        main = of_teams or [*metrics[:1], *(m for m in metrics if m.name == MEAN_RETURN.name)]
        learnt = {metric.name: metric for metric in main}
        yield "Learning curves", caption, _learning(entries, list(learnt.values()))


def _no_stamps(file_format: str) -> dict[str, None]:
    return dict.fromkeys(("Date", "Creator", "Format", "Type") if file_format == "svg" else ())


def _look(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 4,
    }


def _panels(metrics: Sequence[Metric], named: dict[int, Entry]) -> tuple[Figure, list[Axes]]:
    rows = (len(metrics) + 1) // 2
    figure = Figure(figsize=(10, 0.6 + 3 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, 2, place + 1) for place in range(len(metrics))]
    for panel, metric in zip(panels, metrics, strict=True):
        panel.set_title(", ".join(filter(None, [metric.label, metric.unit])))
        panel.grid(axis="y")
        if metric.is_share:
            panel.yaxis.set_major_formatter(PercentFormatter(1))
    handles = [Line2D([], [], **_look(index)) for index in named]
    names = [entry.name for entry in named.values()]
    figure.legend(
        handles, names, loc="outside upper center", ncols=min(len(names), 4), frameon=False
    )
    return figure, panels


def _along(axis: Axis, entries: Sequence[Entry], metrics: Sequence[Metric]) -> Figure:
    figure, panels = _panels(metrics, dict(enumerate(entries)))
    named = any(isinstance(value, str | bool) for value in axis.values)
    for panel, metric in zip(panels, metrics, strict=True):
        for index, entry in enumerate(entries):
            at, look = list(entry.swept), _look(index)
            estimates = [found[metric.name] for found in entry.swept.values()]
            value, low, high = np.array(estimates, float).T
            if named:
                width = 0.8 / len(entries)
                places = np.arange(len(at)) + width * (index + 0.5) - 0.4
                spans = np.abs([value - low, high - value])
                panel.bar(places, value, width, yerr=spans, color=look["color"])
                panel.set_xticks(range(len(at)), at)
            else:
                panel.plot(at, value, **look)
                panel.fill_between(at, low, high, color=look["color"], alpha=0.15, linewidth=0)
                panel.set_xlabel(axis.label or axis.key)
        if metric.name in axis.logarithmic:
            panel.set_yscale("log")
            panel.yaxis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:g}"))
            panel.yaxis.set_minor_formatter(NullFormatter())
    return figure


def _heat_map(breakdown: Breakdown, entries: Sequence[Entry]) -> Figure:
    parts = sorted({part for entry in entries for part in entry.breakdown})
    means = np.array([[entry.breakdown.get(part, np.nan) for part in parts] for entry in entries])
    shade, shaded = Normalize(np.nanmin(means), np.nanmax(means)), means
    if breakdown.log_range is not None:
        least, most = breakdown.log_range
        shade = LogNorm(least, max(most, np.nanmax(means)), clip=True)
        shaded = means.clip(min=least)
    figure = Figure(figsize=(10, 1 + 0.38 * len(entries)), layout="constrained")
    panel = figure.add_subplot()
    edges = np.arange(len(parts) + 1) - 0.5, np.arange(len(entries) + 1) - 0.5
    panel.pcolormesh(*edges, shaded, cmap="YlOrRd", norm=shade, edgecolor="white")
    for (row, column), mean in np.ndenumerate(means):
        if not np.isnan(mean):
            colour = "white" if shade(shaded[row, column]) > 0.7 else "black"
            panel.text(column, row, f"{mean:.1f}", ha="center", va="center", color=colour)
    panel.set_xticks(range(len(parts)), [str(part).replace(" ", "\n") for part in parts])
    panel.set_yticks(range(len(entries)), [entry.name for entry in entries])
    panel.set_title(breakdown.label or f"Mean {breakdown.of}")
    panel.invert_yaxis()
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0)
    return figure


def _learning(entries: Sequence[Entry], metrics: Sequence[Metric]) -> Figure:
    trained = {index: entry for index, entry in enumerate(entries) if entry.curves}
    figure, panels = _panels(metrics, trained)
    for panel, metric in zip(panels, metrics, strict=True):
        for index, entry in trained.items():
            look, name = _look(index), metric.name
            for training, validation in entry.curves:
                # A run may lack a metric: one of whole episodes, or one added to its world since.
                if name in training:
                    line = training["timesteps"], training[name]
                    panel.plot(*line, color=look["color"], alpha=0.45)
                if name in validation:
                    panel.plot(validation["timesteps"], validation[name], **look, linestyle="none")
        panel.set_xlabel("Timesteps")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure
