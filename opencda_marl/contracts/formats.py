"""Figures as people read them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opencda_marl.contracts.spec import Metric, Shown


def shown(metrics: Iterable[Metric], where: Shown) -> list[Metric]:
    return [metric for metric in metrics if metric.shown >= where]


def progress_line(metrics: Iterable[Metric], summary: Mapping[str, float | None]) -> str:
    known = (m for m in shown(metrics, Shown.WHILE_TRAINING) if m.name in summary)
    return ", ".join(f"{m.label[0].lower()}{m.label[1:]} {m.text(summary[m.name])}" for m in known)


def clock(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole_seconds:02}" if hours else f"{minutes}:{whole_seconds:02}"


def scenario_text(scenario: Mapping[str, object]) -> str:
    """The scenario as `key=value` words."""
    spelt = (str(v).lower() if isinstance(v, bool) else v for v in scenario.values())
    return " ".join(f"{key}={value}" for key, value in zip(scenario, spelt, strict=True))


def grouped(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Nests figures with names like `people.vehicles` or `teams.red.mean_return` in dicts."""
    found: dict[str, Any] = {}
    for name, value in summary.items():
        outer, _, own = name.rpartition(".")
        level = found
        for key in filter(None, outer.split(".", 1)):  # a team's own name may hold dots
            level = level.setdefault(key, {})
        level[own] = value
    return found


def ungrouped(figures: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `grouped`."""
    flat: dict[str, Any] = {}
    for name, value in figures.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{own}": each for own, each in ungrouped(value).items()}
        else:
            flat[name] = value
    return flat


def by_group(metrics: Iterable[Metric]) -> dict[str, dict[str, Metric]]:
    """Metrics by group, and then by name. Ungrouped metrics and a team's are in the group ""."""
    groups: dict[str, dict[str, Metric]] = {"": {}}
    for metric in metrics:
        group, own = metric.name.split(".") if metric.name.count(".") == 1 else ("", metric.name)
        groups.setdefault(group, {})[own] = metric
    return groups


def interval_text(metric: Metric, estimate: Sequence[float | None]) -> str:
    """The interval of a value, low and high as text. It has no unit, as it stands by its value."""
    value, low, high = estimate
    if low is None or high is None or low == high:
        return ""
    if value == low == 0:
        return f"under {metric.text(high)}"
    if value == high == 1 and metric.is_share:
        return f"over {metric.text(low)}"
    unit = metric.format[metric.format.rindex("}") + 1 :]
    return " to ".join(metric.text(end).removesuffix(unit).rstrip("%") for end in (low, high))
