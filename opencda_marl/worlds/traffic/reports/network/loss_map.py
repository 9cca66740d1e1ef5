"""Draws where each policy lost time and crashed, side by side and on one scale."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure

from opencda_marl.contracts.reports import COLUMN_WIDTH_IN, PAGE_WIDTH_IN
from opencda_marl.worlds.traffic.reports.network.plan import LANE_M, Plan, round_length
from opencda_marl.worlds.traffic.reports.replay.colours import NETWORK_CRASH

LOST, CRASH = "lost_s", "crashed_vehicles"  # what a row's value is
# The scale spans this factor or more, so that it also shows each policy's own worst squares.
LEAST_SPAN, SPAN_OF_EACH = 100, 10
LEAST_S, LEAST_TOP_S = 1.0, 60.0  # so that a few lost seconds do not look like a jam
CELLS_ACROSS = 60
_SHADES = ListedColormap(colormaps["YlOrRd"](np.linspace(0.2, 1, 64)))
_ROAD = "#c3c8d0"
_DURATIONS = {1: "1 s", 3: "3 s", 10: "10 s", 30: "30 s", 60: "1 min", 180: "3 min"}
_DURATIONS |= {600: "10 min", 1800: "30 min"} | {3600 * h: f"{h} h" for h in (1, 3, 10, 30, 100)}
_LETTERS_AN_INCH, _POINTS_AN_INCH = 12, 72


def cell_for(plan: Plan) -> int:
    """The side of a square in metres, which is at least a car's length."""
    return 5 * max(round(plan.longest_m / CELLS_ACROSS / 5), 1)


def scale_for(numbers: pd.DataFrame) -> tuple[float, float]:
    """The least time in a square that is drawn, and the top of the scale."""
    worst = numbers[numbers["what"] == LOST].groupby("name")["value"].max()
    most_s = max([LEAST_TOP_S, *worst])
    return max(min([most_s / LEAST_SPAN, *worst / SPAN_OF_EACH]), LEAST_S), most_s


@dataclass(frozen=True)
class LossMap:
    """Draws the columns `name`, `what`, `x_m`, `y_m` and `value`."""

    plan: Plan
    summaries: Mapping[str, str]  # a line under each policy's name
    scale_s: tuple[float, float]

    def __call__(self, numbers: pd.DataFrame, narrow: bool) -> Figure:
        names = list(dict.fromkeys(numbers["name"]) if narrow else self.summaries)
        shape = float(np.clip(self.plan.size.imag / self.plan.size.real, 0.3, 1.3))
        columns = 1 if shape < 0.5 else min(len(names), 2)
        rows, width = -(-len(names) // columns), COLUMN_WIDTH_IN if narrow else PAGE_WIDTH_IN
        panel_in = min(width / columns - 0.15, 7 / shape)
        figure = Figure(
            figsize=(width, 0.8 + rows * (panel_in * shape + 0.55)), layout="constrained"
        )
        scale = ScalarMappable(LogNorm(*self.scale_s), _SHADES)
        for place, name in enumerate(names, 1):
            panel = figure.add_subplot(rows, columns, place)
            lines = textwrap.wrap(name, int(panel_in * _LETTERS_AN_INCH))
            panel.set_title("\n".join([*lines, self.summaries[name]]))
            points_a_metre = self._frame(panel, shape) * panel_in * _POINTS_AN_INCH
            self._draw(panel, numbers[numbers["name"] == name], scale, points_a_metre)
        bar = figure.colorbar(
            scale,
            ax=figure.axes,
            location="bottom",
            shrink=1 if narrow else 0.6,
            aspect=40,
            pad=0.02,
        )
        ticks = [s for s in _DURATIONS if self.scale_s[0] <= s <= self.scale_s[1]]
        ticks = ticks[:: 1 + len(ticks) // (6 if narrow else 11)]
        bar.set_ticks(ticks, labels=[_DURATIONS[seconds] for seconds in ticks])
        bar.minorticks_off()
        bar.set_label(f"Time lost by all vehicles in a square of {cell_for(self.plan)} m")
        return figure

    def _frame(self, panel: Axes, shape: float) -> float:
        """Centre the plan in a panel of that shape. Returns the share of its width in a metre."""
        corner, size = self.plan.corner, self.plan.size
        middle, across = corner + size / 2, 1.04 * max(size.real, size.imag / shape)
        panel.set_xlim(middle.real - across / 2, middle.real + across / 2)
        panel.set_ylim(middle.imag - across * shape / 2, middle.imag + across * shape / 2)
        panel.set(aspect="equal", xticks=[], yticks=[])
        panel.spines[:].set(visible=True, color="#e3e5e9")
        bar_m, on_panel = round_length(across / 5), panel.transAxes
        panel.plot([0.03, 0.03 + bar_m / across], [0.03, 0.03], "#333333", transform=on_panel)
        panel.text(0.03, 0.045, f"{bar_m:,} m", transform=on_panel, va="bottom")
        return 1 / across

    def _draw(
        self, panel: Axes, rows: pd.DataFrame, scale: ScalarMappable, points_a_metre: float
    ) -> None:
        gap = [complex(np.nan, np.nan)]
        roads = np.concatenate([np.r_[line, gap] for line in self.plan.lanes + self.plan.ways])
        width = max(LANE_M * points_a_metre, 0.7)
        panel.plot(roads.real, roads.imag, _ROAD, linewidth=width, solid_capstyle="round", zorder=1)
        lost = rows[(rows["what"] == LOST) & (rows["value"] >= self.scale_s[0])]
        lost = lost.sort_values("value")
        shares = np.asarray(scale.norm(lost["value"].to_numpy(float)))
        diameters = cell_for(self.plan) * points_a_metre * (0.5 + 1.3 * shares)
        panel.scatter(lost["x_m"], lost["y_m"], diameters**2, _SHADES(shares), linewidths=0)
        crashed = rows[rows["what"] == CRASH]
        square = [crashed[axis] // cell_for(self.plan) for axis in ("x_m", "y_m")]
        crashed = crashed.groupby(square).agg({"x_m": "mean", "y_m": "mean", "value": "size"})
        areas = 55 * np.sqrt(crashed["value"].to_numpy(float)).clip(max=5)
        for colour, line_width in (("white", 3.8), (NETWORK_CRASH, 2)):
            look: dict[str, Any] = {"color": colour, "linewidths": line_width, "zorder": 3}
            panel.scatter(crashed["x_m"], crashed["y_m"], areas, marker="x", **look)
