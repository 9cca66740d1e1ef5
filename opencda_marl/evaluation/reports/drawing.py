"""From a chart's numbers to a figure. There is no pyplot here, so no display is needed."""

import io
import textwrap
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    EngFormatter,
    FuncFormatter,
    LogLocator,
    NullFormatter,
    PercentFormatter,
)
from rich.cells import cell_len

from opencda_marl.contracts.reports import COLUMN_WIDTH_IN, PAGE_WIDTH_IN, Breakdown, Chart
from opencda_marl.contracts.spec import Metric
from opencda_marl.evaluation.reports.fonts import fonts_for, missing_letters, replace_words

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
MARKERS = "osD^vP<>X"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names are text, whatever they hold
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "font.size": 9.5,
    "grid.color": "#e6e6e6",
}
IN_A_COLUMN: dict[Any, Any] = {"font.size": 8, "axes.titlesize": 9, "lines.linewidth": 1.2}
# How a row of numbers is drawn.
POINT, CURVE, MARK = "point", "curve", "mark"
LOGARITHMIC_FROM = 50  # the x axis is logarithmic if its ends differ by this factor

_LETTERS_IN_A_COLUMN, _LETTERS_ON_A_PAGE = 44, 130
_NO_STAMPS = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",)}
_DRAWING = threading.Lock()  # the style is matplotlib's global state


def drawn(chart: Chart, file_format: str) -> bytes:
    return _file(chart, chart.numbers, False, file_format)


def column_pdfs(chart: Chart) -> Iterator[tuple[str, bytes]]:
    """For each panel, its name and a file as wide as a paper's column."""
    by = chart.panels_by
    for name, rows in chart.numbers.groupby(by, sort=False) if by else [("", chart.numbers)]:
        yield str(name), _file(chart, rows, True, "pdf")


def _file(chart: Chart, numbers: pd.DataFrame, narrow: bool, file_format: str) -> bytes:
    file, unstamped = io.BytesIO(), dict.fromkeys(_NO_STAMPS.get(file_format, ()))
    with _DRAWING, mpl.rc_context(STYLE | (IN_A_COLUMN if narrow else {})):
        figure = chart.draw(numbers, narrow)
        if missing := missing_letters(figure):
            families, undrawn, are_truetype = fonts_for(missing)
            mpl.rcParams["font.family"] = [*mpl.rcParams["font.family"], *families]
            if not are_truetype:  # embedded as TrueType, they would fail in some viewers
                mpl.rcParams["pdf.fonttype"] = 3
            figure = chart.draw(numbers, narrow)
            if undrawn and file_format != "svg":
                replace_words(figure, undrawn)
        with warnings.catch_warnings():  # in an SVG file, the reader's browser draws the text
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
            figure.savefig(file, format=file_format, metadata=unstamped)
    return file.getvalue()


def _wrapped(text: str, letters: int) -> str:
    """Wrap text into lines that are as wide as that many Latin letters."""
    return textwrap.fill(text, max(1, letters * len(text) // max(1, cell_len(text))))


@dataclass(frozen=True)
class Lines:
    """Draws the columns `panel`, `name`, `style`, `x`, `value`, `low` and `high`.

    Points whose x is not a number become bars.
    """

    panels: Mapping[str, Metric]
    names: Sequence[str]  # in the order of their colours
    x_label: str
    logarithmic: Sequence[str] = ()  # the panels whose y axis is logarithmic

    def __call__(self, numbers: pd.DataFrame, narrow: bool) -> Figure:
        panels = numbers.groupby("panel", sort=False)
        rows, columns = (len(panels) + 1) // 2, min(len(panels), 2)
        size = (COLUMN_WIDTH_IN, 2.2) if narrow else (PAGE_WIDTH_IN, 0.3 + 3 * rows)
        figure = Figure(figsize=size, layout="constrained")
        for place, (key, own) in enumerate(panels, 1):
            self._draw(figure.add_subplot(rows, columns, place), str(key), own, narrow)
        self._legend(figure, numbers, narrow)
        return figure

    def _look(self, name: str) -> dict[str, Any]:
        index = self.names.index(name)
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        return {"color": colour, "marker": marker, "markersize": 4}

    def _legend(self, figure: Figure, numbers: pd.DataFrame, narrow: bool) -> None:
        """Add a legend above the panels, and make the figure taller to hold it."""
        names = list(dict.fromkeys(numbers["name"]))
        unmarked: dict[str, Any] = {"marker": ""} if (numbers["style"] == CURVE).all() else {}
        letters = _LETTERS_IN_A_COLUMN if narrow else _LETTERS_ON_A_PAGE
        labels = [_wrapped(name, letters - 4) for name in names]
        columns = min(len(names), max(1, letters // (6 + max(map(cell_len, labels)))))
        lines = -(-sum(1 + label.count("\n") for label in labels) // columns)
        figure.set_figheight(figure.get_figheight() + 0.1 + (0.17 if narrow else 0.2) * lines)
        handles = [Line2D([], [], **self._look(name) | unmarked) for name in names]
        figure.legend(
            handles,
            labels,
            loc="outside upper center",
            ncols=columns,
            frameon=False,
            columnspacing=1.2,
            handlelength=1.6,
        )

    def _draw(self, panel: Axes, key: str, rows: pd.DataFrame, narrow: bool) -> None:
        metric = self.panels[key]
        title = ", ".join(filter(None, [metric.label, metric.unit]))
        panel.set_title(_wrapped(title, 34 if narrow else 52))
        panel.set_xlabel(self.x_label)
        panel.grid(axis="y")
        if metric.is_share:
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        if any(isinstance(x, str | bool) for x in rows["x"].tolist()):
            self._bars(panel, rows)
        else:
            self._lines(panel, rows.astype({"x": float}).sort_values("x", kind="stable"))
        if key in self.logarithmic:
            panel.set_yscale("log")
            _plain_numbers(panel.yaxis)

    def _bars(self, panel: Axes, rows: pd.DataFrame) -> None:
        values, by_name = list(dict.fromkeys(rows["x"])), rows.groupby("name", sort=False)
        width = 0.8 / len(by_name)
        for index, (name, own) in enumerate(by_name):
            places = own["x"].map(values.index).astype(float) + width * (index + 0.5) - 0.4
            spans = np.abs([own["value"] - own["low"], own["high"] - own["value"]])
            panel.bar(places, own["value"], width, yerr=spans, color=self._look(str(name))["color"])
        letters = _LETTERS_IN_A_COLUMN // len(values)
        panel.set_xticks(range(len(values)), [_wrapped(str(x), letters) for x in values])

    def _lines(self, panel: Axes, rows: pd.DataFrame) -> None:
        for (name, style), own in rows.groupby(["name", "style"], sort=False):
            look = self._look(name)
            look |= {CURVE: {"marker": ""}, MARK: {"linestyle": "none"}}.get(style, {})
            panel.plot(own["x"], own["value"], **look)
            if style != MARK:
                band = own["x"], own["low"], own["high"]
                panel.fill_between(*band, color=look["color"], alpha=0.18, linewidth=0)
        least, most = rows["x"].min(), rows["x"].max()
        if (rows["style"] == POINT).all() and 0 < least * LOGARITHMIC_FROM <= most:
            panel.set_xscale("log")
            _plain_numbers(panel.xaxis)
        elif most >= 10_000:
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))


def _plain_numbers(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, since STYLE turns mathematical text off."""
    axis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:g}"))
    axis.set_minor_formatter(NullFormatter())
    low, high = sorted(axis.get_view_interval())
    if high < 100 * low:  # such an axis would have only one or two ticks
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def heat_map(breakdown: Breakdown, numbers: pd.DataFrame, narrow: bool) -> Figure:
    """Draw the columns `name`, `part` and `value`. A narrow map is turned on its side."""
    table = numbers.pivot(index="name", columns="part", values="value")
    table = table.loc[list(dict.fromkeys(numbers["name"]))]
    means = (table := table.T if narrow else table).to_numpy()
    shade, shaded = Normalize(np.nanmin(means), np.nanmax(means)), means
    if breakdown.log_range is not None:
        least, most = breakdown.log_range
        shade = LogNorm(least, max(most, np.nanmax(means)), clip=True)
        shaded = means.clip(min=least)
    rows, columns = means.shape
    size = (COLUMN_WIDTH_IN, 1.4 + 0.2 * rows) if narrow else (PAGE_WIDTH_IN, 1 + 0.38 * rows)
    figure = Figure(figsize=size, layout="constrained")
    panel = figure.add_subplot()
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    panel.pcolormesh(*edges, shaded, cmap="YlOrRd", norm=shade, edgecolor="white")
    for (row, column), mean in np.ndenumerate(means):
        if not np.isnan(mean):
            colour = "white" if shade(shaded[row, column]) > 0.7 else "black"
            panel.text(column, row, f"{mean:.1f}", ha="center", va="center", color=colour)
    if narrow:
        panel.set_xticks(range(columns), [_wrapped(n, 16) for n in table], rotation=90)
    else:
        panel.set_xticks(range(columns), [str(part).replace(" ", "\n") for part in table])
    panel.set_yticks(range(rows), list(map(str, table.index)))
    panel.set_title(breakdown.label or f"Mean {breakdown.of}")
    panel.invert_yaxis()
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0)
    return figure
