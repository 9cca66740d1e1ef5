"""95% intervals: over one run's episodes, or over the seeds of several runs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from opencda_marl.contracts.spec import Metric, Shown, WorldSpec
from opencda_marl.contracts.world import COMMON_METRICS
from opencda_marl.evaluation.evaluator import Evaluation

CONFIDENCE, RESAMPLES = 0.95, 2000
AGENTS_IN_AN_EVENT = 2  # such as a collision, which takes two out at once
_AT_ONCE = 100  # resamples, which bounds the memory


class Estimate(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None


Estimates = dict[str, Estimate]


def totals_by_episode(evaluation: Evaluation) -> dict[str, np.ndarray]:
    episodes = evaluation.episodes
    totals = {key: np.array([e.totals[key] for e in episodes], float) for key in episodes[0].totals}
    return totals | {"episodes": np.ones(len(episodes))}


def over_episodes(spec: WorldSpec, evaluation: Evaluation) -> Estimates:
    """Agents of one episode affect one another, so it is whole episodes that are resampled."""
    totals = totals_by_episode(evaluation)
    return {
        metric.name: _estimate(metric, totals, evaluation.summary[metric.name])
        for metric in (*COMMON_METRICS, *spec.metrics)
        if metric.per is not None or metric.shown >= Shown.IN_REPORTS
    }


def _estimate(metric: Metric, totals: Mapping[str, np.ndarray], value: float | None) -> Estimate:
    if value is None or metric.per is None:
        return Estimate(value)
    amounts, bases = totals[metric.total], totals[metric.per]
    if metric.is_share and metric.per == "episodes" and np.isin(amounts, (0, 1)).all():
        exact = stats.binomtest(int(amounts.sum()), len(amounts)).proportion_ci(CONFIDENCE)
        return Estimate(value, exact.low, exact.high)
    if metric.is_share and metric.per.endswith("agents") and value in (0, 1):
        bound = never_seen_bound(int(bases.sum()))
        return Estimate(value, 1 - bound, 1) if value else Estimate(value, 0, bound)
    if len(amounts) < 2:
        return Estimate(value)
    rng, ratios = np.random.default_rng(0), []
    for _ in range(RESAMPLES // _AT_ONCE):
        rows = rng.integers(len(amounts), size=(_AT_ONCE, len(amounts)))
        sums, base = amounts[rows].sum(axis=1), bases[rows].sum(axis=1)
        ratios += (sums[base > 0] / base[base > 0]).tolist()
    return Estimate(value, *central(ratios))


def never_seen_bound(cars: int) -> float:
    """Above this share of that many agents, seeing no event would have had a chance under 5%."""
    return min(1.0, AGENTS_IN_AN_EVENT * (1 - (1 - CONFIDENCE) ** (1 / cars)))


def interval_text(metric: Metric, estimate: Estimate) -> str:
    """Without the unit, which the value beside it has."""
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return ""
    if estimate.value == estimate.low == 0:
        return f"under {metric.text(estimate.high)}"
    if estimate.value == estimate.high == 1 and metric.is_share:
        return f"over {metric.text(estimate.low)}"
    number = metric.format[: metric.format.rindex("}") + 1]
    return " to ".join(number.format(end).rstrip("%") for end in estimate[1:])


def over_seeds(runs: Sequence[Estimates]) -> Estimates:
    """The interquartile mean, with a bootstrap over the runs (Agarwal et al., 2021)."""
    return {name: _of_runs([run[name] for run in runs]) for name in runs[0]}


def _of_runs(estimates: Sequence[Estimate]) -> Estimate:
    values = np.array([estimate.value for estimate in estimates if estimate.value is not None])
    if not len(values):
        return Estimate(None)
    if not np.ptp(values):  # such as no crash in any run; each met the same episodes
        return next(each for each in estimates if each.value is not None)
    return Estimate(*interquartile_mean(values).tolist())


def interquartile_mean(by_run: np.ndarray) -> np.ndarray:
    """Over the first axis, which then holds the mean and the two ends of its interval."""
    drawn = np.random.default_rng(0).choice(by_run, (RESAMPLES, len(by_run)))
    ends = central(stats.trim_mean(drawn, 0.25, axis=1))
    return np.array([stats.trim_mean(by_run, 0.25), *ends])


def central(values: Sequence[float] | np.ndarray) -> list[Any]:
    return np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0).tolist()
