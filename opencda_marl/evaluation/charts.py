"""A comparison's figures. They are drawn without pyplot, so no display is needed."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter, PercentFormatter

from opencda_marl.evaluation.comparison import Comparison, Entry, label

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
    "font.size": 9.5,
    "grid.color": "#e6e6e6",
}
_SWEPT_METRICS = {
    "rate_vph": ("success_rate", "collision_rate", "mean_delay_s", "throughput_vph"),
    "red": ("win_rate", "loss_rate"),
}
_UNITS = {"mean_delay_s": ", seconds", "throughput_vph": ", vehicles an hour"}


def charts(comparison: Comparison, file_format: str = "svg") -> Iterator[tuple[str, bytes]]:
    """Each one's title and file."""
    entries, key = comparison.charted, comparison.swept_key
    with mpl.rc_context(STYLE):
        figures = {}
        if key is not None:
            title = "Against demand" if key == "rate_vph" else "Against each Red"
            figures[title] = _sweep(entries, key)
        if any(entry.delay_by_movement for entry in entries):
            figures["Delay by movement"] = _movements(entries)
        if any(entry.curves for entry in entries):
            figures["Learning curves"] = _learning(entries, comparison.metrics)
        for title, figure in figures.items():
            figure.savefig(
                file := io.BytesIO(), format=file_format, metadata=_no_stamps(file_format)
            )
            yield title, file.getvalue()


def _no_stamps(file_format: str) -> dict[str, None]:
    return dict.fromkeys(("Date", "Creator", "Format", "Type") if file_format == "svg" else ())


def _look(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 4,
    }


def _panels(metrics: Sequence[str], named: dict[int, Entry]) -> tuple[Figure, list[Axes]]:
    rows = (len(metrics) + 1) // 2
    figure = Figure(figsize=(10, 0.6 + 3 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, 2, place + 1) for place in range(len(metrics))]
    for panel, metric in zip(panels, metrics, strict=True):
        panel.set_title(label(metric) + _UNITS.get(metric, ""))
        panel.grid(axis="y")
        if metric.endswith("_rate"):
            panel.yaxis.set_major_formatter(PercentFormatter(1))
    handles = [Line2D([], [], **_look(index)) for index in named]
    names = [entry.name for entry in named.values()]
    figure.legend(
        handles, names, loc="outside upper center", ncols=min(len(names), 4), frameon=False
    )
    return figure, panels


def _sweep(entries: Sequence[Entry], key: str) -> Figure:
    figure, panels = _panels(_SWEPT_METRICS[key], dict(enumerate(entries)))
    for panel, metric in zip(panels, _SWEPT_METRICS[key], strict=True):
        for index, entry in enumerate(entries):
            at, look = list(entry.swept), _look(index)
            value, low, high = np.array([found[metric] for found in entry.swept.values()], float).T
            if key == "red":
                width = 0.8 / len(entries)
                places = np.arange(len(at)) + width * (index + 0.5) - 0.4
                spans = np.abs([value - low, high - value])
                panel.bar(places, value, width, yerr=spans, color=look["color"])
                panel.set_xticks(range(len(at)), at)
            else:
                panel.plot(at, value, **look)
                panel.fill_between(at, low, high, color=look["color"], alpha=0.15, linewidth=0)
                panel.set_xlabel("Demand, vehicles an hour in each lane")
        if metric == "mean_delay_s":
            panel.set_yscale("log")
            panel.yaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
            panel.yaxis.set_minor_formatter(NullFormatter())
    return figure


def _movements(entries: Sequence[Entry]) -> Figure:
    movements = sorted({name for entry in entries for name in entry.delay_by_movement})
    delays = np.array([[e.delay_by_movement.get(m, np.nan) for m in movements] for e in entries])
    figure = Figure(figsize=(10, 1 + 0.38 * len(entries)), layout="constrained")
    panel, shade = figure.add_subplot(), LogNorm(0.2, max(30, np.nanmax(delays)), clip=True)
    edges = np.arange(len(movements) + 1) - 0.5, np.arange(len(entries) + 1) - 0.5
    panel.pcolormesh(*edges, delays.clip(min=0.2), cmap="YlOrRd", norm=shade, edgecolor="white")
    for (row, column), delay in np.ndenumerate(delays):
        colour = "white" if delay > 0 and shade(delay) > 0.7 else "black"
        text = "" if np.isnan(delay) else f"{delay:.1f}"
        panel.text(column, row, text, ha="center", va="center", color=colour)
    panel.set_xticks(range(len(movements)), [name.replace(" ", "\n") for name in movements])
    panel.set_yticks(range(len(entries)), [entry.name for entry in entries])
    panel.set_title("Mean delay, seconds")
    panel.invert_yaxis()
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0)
    return figure


def _learning(entries: Sequence[Entry], shown: Sequence[str]) -> Figure:
    metrics = list(dict.fromkeys([shown[0], "mean_return"]))
    trained = {index: entry for index, entry in enumerate(entries) if entry.curves}
    figure, panels = _panels(metrics, trained)
    for panel, metric in zip(panels, metrics, strict=True):
        for index, entry in trained.items():
            look = _look(index)
            for training, validation in entry.curves:
                panel.plot(training["timesteps"], training[metric], color=look["color"], alpha=0.45)
                panel.plot(validation["timesteps"], validation[metric], **look, linestyle="none")
        panel.set_xlabel("Timesteps")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure
