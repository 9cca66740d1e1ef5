"""A study's diagram of turning volumes, and its chart of queues."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from opencda_marl.contracts.reports import COLUMN_WIDTH_IN, PAGE_WIDTH_IN
from opencda_marl.worlds.traffic.demand.counts.times import clock_text
from opencda_marl.worlds.traffic.demand.schedule import Schedule
from opencda_marl.worlds.traffic.reports.study.service import in_order
from opencda_marl.worlds.traffic.road.road_map import RoadMap

LANE = 0.2  # a lane's width, as a share of the diagram's radius
WIDEST_PT = 15


def turning_diagram(road: RoadMap, counts: pd.DataFrame, narrow: bool) -> Figure:
    """Each arm points the way that it does on the map, and an arrow is as wide as its volume."""
    size, reach = ((COLUMN_WIDTH_IN, 2.8), 1.9) if narrow else ((PAGE_WIDTH_IN, 5.6), 2.6)
    figure = Figure(figsize=size, layout="constrained")
    panel = figure.add_subplot(aspect="equal", xlim=(-reach, reach), ylim=(-1.55, 1.55))
    panel.set_axis_off()
    table, points, _ = road.routes
    volumes = dict(zip(counts["movement"], counts["vehicles"], strict=True))
    arms: dict[str, list[str]] = {}
    for movement in sorted(volumes, key=in_order):
        arms.setdefault(movement.split()[0], []).append(movement)
    for number, (arm, movements) in enumerate(arms.items()):
        for movement in movements:
            route = np.flatnonzero(road.movements == movement)[0]
            # The page's y is the opposite of the map's.
            inwards, outwards = np.exp(
                -1j * points["heading"][route, [0, table["samples"][route] - 1]]
            )
            aside = LANE * (table["turn"][route] + 1.6 * road.kerb)
            start, end = -inwards * (1 + 1j * aside), outwards * (0.95 - 1j * aside)
            width = 0.6 + WIDEST_PT * volumes[movement] / max(volumes.values())
            _arrow(panel, start, inwards, end, outwards, width, f"C{number}", size[1] / 5.6)
            # In a column, numbers that stand side by side would touch.
            turned = "vertical" if narrow and abs(inwards.imag) > 0.7 else "horizontal"
            place, text = start - (0.19 if narrow else 0.13) * inwards, f"{volumes[movement]:,.0f}"
            _label(panel, place, text, color=f"C{number}", rotation=turned)
        total = sum(volumes[movement] for movement in movements)
        beyond = 1.4 + max(0.25 * abs(inwards.real), 0.15 * narrow)
        _label(
            panel,
            -inwards * (beyond + 0.3j * road.kerb),
            f"{arm.capitalize()}\n{total:,.0f}",
            weight="bold",
        )
    return figure


def _arrow(
    panel: Axes,
    start: complex,
    inwards: complex,
    end: complex,
    outwards: complex,
    width: float,
    colour: str,
    scale: float,
) -> None:
    reach = 0.45 * abs(end - start)
    curve = np.array([start, start + reach * inwards, end - reach * outwards, end])
    path = Path(np.c_[curve.real, curve.imag], [Path.MOVETO, *[Path.CURVE4] * 3])
    panel.add_patch(
        PathPatch(
            path, fill=False, color=colour, linewidth=scale * width, alpha=0.7, capstyle="butt"
        )
    )
    head = end + outwards * (0.03 + 0.0045 * width) * np.array([1j, 1.4, -1j])
    panel.add_patch(Polygon(np.c_[head.real, head.imag], color=colour, alpha=0.7, linewidth=0))


def _label(panel: Axes, place: complex, text: str, **look: str) -> None:
    panel.text(place.real, place.imag, text, {"ha": "center", "va": "center", **look})


def queue_chart(schedule: Schedule, queues: pd.DataFrame, narrow: bool) -> Figure:
    """A panel for each policy, with a scale of its own, as their queues differ so much."""
    policies = queues.groupby("name", sort=False)
    rows = (len(policies) + 1) // 2
    size = (COLUMN_WIDTH_IN, 2.6) if narrow else (PAGE_WIDTH_IN, 0.5 + 2.6 * rows)
    figure, columns = Figure(figsize=size, layout="constrained"), 1 if narrow else 2
    for place, (name, own) in enumerate(policies):
        panel = figure.add_subplot(rows, columns, place + 1, title=f"{name}: metres")
        for arm, line in own.groupby("arm", sort=False):
            panel.plot(line["minute"] + 0.5, line["queue_m"], label=f"From the {arm}")
        panel.set_ylim(0, max(1.05 * own["queue_m"].max(), 10))
        panel.grid(axis="y")
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 1.5, 3, 5, 10], integer=True))
        panel.xaxis.set_major_formatter(
            FuncFormatter(lambda at, _: clock_text(schedule.start_s + 60 * at))
        )
    figure.legend(
        *panel.get_legend_handles_labels(),
        loc="outside upper center",
        ncols=2 * columns,
        frameon=False,
    )
    return figure
