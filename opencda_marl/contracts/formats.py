"""Figures as people read them."""

from collections.abc import Iterable, Mapping
from typing import Any

from opencda_marl.contracts.spec import Metric, Shown


def shown(metrics: Iterable[Metric], where: Shown) -> list[Metric]:
    return [metric for metric in metrics if metric.shown >= where]


def undeclared(names: Iterable[str]) -> list[Metric]:
    """Stand-ins for metrics of which a caller has given only the values."""
    return [Metric(name, name) for name in names]


def progress_line(metrics: Iterable[Metric], summary: Mapping[str, float | None]) -> str:
    known = (m for m in shown(metrics, Shown.WHILE_TRAINING) if m.name in summary)
    return ", ".join(f"{m.label.lower()} {m.text(summary[m.name])}" for m in known)


def clock(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole_seconds:02}" if hours else f"{minutes}:{whole_seconds:02}"


def scenario_text(scenario: Mapping[str, object]) -> str:
    """As overrides would spell it."""
    spelt = (str(v).lower() if isinstance(v, bool) else v for v in scenario.values())
    return " ".join(f"{key}={value}" for key, value in zip(scenario, spelt, strict=True))


def grouped(summary: Mapping[str, Any]) -> dict[str, Any]:
    """With a figure named like `people.vehicles` in a dict for its group."""
    found: dict[str, Any] = {}
    for name, value in summary.items():
        group, _, own = name.rpartition(".")
        (found.setdefault(group, {}) if group else found)[own] = value
    return found


def ungrouped(figures: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `grouped`."""
    flat: dict[str, Any] = {}
    for name, value in figures.items():
        is_group = isinstance(value, Mapping)
        flat |= (
            {f"{name}.{own}": each for own, each in value.items()} if is_group else {name: value}
        )
    return flat


def by_group(metrics: Iterable[Metric]) -> dict[str, dict[str, Metric]]:
    """By their group and their own name. Those of no group are under the empty name."""
    groups: dict[str, dict[str, Metric]] = {"": {}}
    for metric in metrics:
        group, _, own = metric.name.rpartition(".")
        groups.setdefault(group, {})[own] = metric
    return groups
