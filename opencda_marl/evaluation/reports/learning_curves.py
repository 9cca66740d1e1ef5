"""Charts of training, with one line and one band for each group of seeds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from opencda_marl.contracts.reports import Chart
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.contracts.world import MEAN_RETURN
from opencda_marl.evaluation.comparison import Comparison
from opencda_marl.evaluation.entries import Curve, Entry
from opencda_marl.evaluation.reports.drawing import CURVE, MARK, Lines
from opencda_marl.evaluation.statistics import interquartile_mean

TIMESTEPS, SECONDS = "timesteps", "wall_s"
_X_LABELS = {TIMESTEPS: "Timesteps", SECONDS: "Seconds of training"}
_OF_SEEDS = "A group of seeds is its interquartile mean, with a 95% band over the seeds."


def learning_charts(comparison: Comparison) -> Iterator[Chart]:
    entries, metrics = comparison.charted, comparison.shown(Shown.IN_REPORTS)
    of_teams = [metric for metric in metrics if metric.name.startswith("teams.")]
    main = of_teams or [*metrics[:1], *(m for m in metrics if m.name == MEAN_RETURN.name)]
    caption = (
        "Lines are from training, with exploration; marks are validations. Both are in each run's "
        f"own scenarios. {_OF_SEEDS}"
    )
    yield from _learning("Learning curves", caption, entries, main, TIMESTEPS)
    caption = (
        "The same against the time that each run took, on whatever machine trained it, and "
        "without any lower stages."
    )
    yield from _learning("Learning curves against time", caption, entries, main, SECONDS)
    for metric in metrics[:1]:
        caption = f"{metric.label} in training, with exploration. {_OF_SEEDS}"
        by_opponent = {entry.name: [c.by_opponent for c in entry.curves] for entry in entries}
        yield from _by_column("Training against each opponent", caption, by_opponent, metric.name)
    caption = f"The share of each order among all that were given in training. {_OF_SEEDS}"
    choices = {entry.name: [curve.choices for curve in entry.curves] for entry in entries}
    yield from _by_column("Orders chosen", caption, choices, "order_rate")


def across_seeds(runs: Sequence[pd.DataFrame], x: str, y: str) -> pd.DataFrame:
    """The runs' mean curve and its band, at the first run's points, as far as all runs reach."""
    # A run may lack a metric: one of whole episodes, or one added to its world since.
    lines = [run[[x, y]].dropna().to_numpy(float).T for run in runs if x in run and y in run]
    if not (lines := [line for line in lines if line.size]):
        return pd.DataFrame()
    end = min(xs[-1] for xs, _ in lines)
    at = np.unique(lines[0][0].clip(max=end))
    by_run = np.array([np.interp(at, *line) for line in lines])
    value, low, high = interquartile_mean(by_run) if len(lines) > 1 else (by_run[0], np.nan, np.nan)
    return pd.DataFrame({"x": at, "value": value, "low": low, "high": high, "seeds": len(lines)})


def _learning(
    title: str, caption: str, entries: Sequence[Entry], metrics: Sequence[Metric], x: str
) -> Iterator[Chart]:
    panels = {metric.name: metric for metric in metrics}
    parts = {
        (panel, entry.name, style): across_seeds(runs, x, panel)
        for panel in panels
        for entry in entries
        for style, runs in (
            (CURVE, [curve.training for curve in entry.curves]),
            (MARK, [_timed_validation(curve) for curve in entry.curves]),
        )
    }
    draw = Lines(panels, [entry.name for entry in entries], _X_LABELS[x])
    return _chart(title, caption, parts, draw)


def _by_column(
    title: str, caption: str, runs: Mapping[str, Sequence[pd.DataFrame | None]], metric: str
) -> Iterator[Chart]:
    """A panel for each policy, and a line for each column of its runs' tables."""
    known = {name: [run for run in own if run is not None] for name, own in runs.items()}
    columns = {column: None for own in known.values() for run in own for column in run}
    names = [column for column in columns if column != TIMESTEPS]
    parts = {
        (policy, name, CURVE): across_seeds(own, TIMESTEPS, name)
        for policy, own in known.items()
        for name in names
    }
    panels = {policy: Metric(metric, metric, label=policy) for policy in known}
    return _chart(title, caption, parts, Lines(panels, names, _X_LABELS[TIMESTEPS]))


def _chart(
    title: str, caption: str, parts: Mapping[tuple[str, str, str], pd.DataFrame], draw: Lines
) -> Iterator[Chart]:
    """Yield one chart, or none if no part has a point."""
    if filled := {key: part for key, part in parts.items() if len(part)}:
        keys = ["panel", "name", "style"]
        numbers = pd.concat(filled, names=[*keys, None]).reset_index(keys)
        yield Chart(title, caption, numbers.reset_index(drop=True), draw, "panel")


def _timed_validation(curve: Curve) -> pd.DataFrame:
    """A run's validations with their times, which are interpolated from the training log."""
    if SECONDS not in curve.training or curve.training.empty:
        return curve.validation
    clock = curve.training[TIMESTEPS], curve.training[SECONDS]
    return curve.validation.assign(**{SECONDS: np.interp(curve.validation[TIMESTEPS], *clock)})
