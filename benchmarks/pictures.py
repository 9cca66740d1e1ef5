"""The pictures of the docs, drawn from the first seed's runs."""

import io
from collections.abc import Mapping, Sequence

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import opencda_marl as marl
from benchmarks.bench import Bench
from benchmarks.runs import run_name
from opencda_marl.evaluation.reports.charts import charts_of
from opencda_marl.evaluation.reports.drawing import COLOURS, MARKERS, STYLE, drawn

Lines = Mapping[str, Mapping[object, float]]


def replay(bench: Bench, recipe: str, overrides: str) -> bytes:
    settings, out = bench.runs.overrides(recipe, overrides), bench.runs.out(bench.seeds[0])
    return marl.watch(run_name(recipe), settings, gif=True, out=out).read_bytes()


def against_demand(bench: Bench, names: Sequence[str]) -> bytes:
    settings = bench.runs.overrides(names[0], "evaluation.episodes=16")
    table = marl.compare(names, settings, out=bench.runs.out(bench.seeds[0]), progress=False)
    (chart,) = (each for each in charts_of(table.comparison) if each.title == "Against demand")
    return drawn(chart, "png")


def line_chart(label: str, panels: Mapping[str, Lines]) -> bytes:
    """Each panel has its lines by name. A name keeps its colour in all of them."""
    names = list(dict.fromkeys(name for lines in panels.values() for name in lines))
    with mpl.rc_context(STYLE):
        figure, shown = Figure(figsize=(10, 3.8), layout="constrained"), {}
        axes = figure.subplots(1, len(panels))
        for panel, (title, lines) in zip(axes, panels.items(), strict=True):
            for name, line in lines.items():
                look = {"color": COLOURS[names.index(name)], "marker": MARKERS[names.index(name)]}
                (shown[name],) = panel.plot(list(line), list(line.values()), **look, markersize=4)
            panel.set(title=title, xlabel=label)
            panel.grid(axis="y")
            if title == "Success":
                panel.yaxis.set_major_formatter(PercentFormatter(1))
            else:
                panel.set_ylim(bottom=0)
        figure.legend(shown.values(), shown, loc="outside upper center", ncols=6, frameon=False)
        figure.savefig(file := io.BytesIO(), format="png", dpi=110)
    return file.getvalue()
