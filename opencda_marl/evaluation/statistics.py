"""95% intervals: over one run's episodes, or over the seeds of several runs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from opencda_marl.contracts.spec import Metric, Shown, WorldSpec
from opencda_marl.contracts.world import COMMON_METRICS
from opencda_marl.evaluation.evaluator import Evaluation
from opencda_marl.evaluation.rare_events import CONFIDENCE, never_seen_bound, rate_interval

RESAMPLES = 2000
VALUES_IN_A_BATCH = 200_000  # this bounds the memory that resampling needs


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
        metric.name: _estimate(metric, totals, evaluation)
        for metric in (*COMMON_METRICS, *spec.metrics)
        if metric.per is not None or metric.shown >= Shown.IN_REPORTS
    }


def _estimate(metric: Metric, totals: Mapping[str, np.ndarray], evaluation: Evaluation) -> Estimate:
    value = evaluation.summary[metric.name]
    if value is None or metric.per is None:
        return Estimate(value)
    if metric.rare:
        return Estimate(value, *rate_interval(metric, evaluation.episodes))
    amounts, bases = totals[metric.total], totals[metric.per]
    if metric.is_share and metric.per == "episodes" and np.isin(amounts, (0, 1)).all():
        exact = stats.binomtest(int(amounts.sum()), len(amounts)).proportion_ci(CONFIDENCE)
        return Estimate(value, exact.low, exact.high)
    if metric.is_share and metric.per.endswith("agents") and value in (0, 1):
        bound = never_seen_bound(int(bases.sum()))
        return Estimate(value, 1 - bound, 1) if value else Estimate(value, 0, bound)
    if len(amounts) < 2:
        return Estimate(value)
    sums, base = _resampled(np.sum, np.array([amounts, bases]))
    return Estimate(value, *central(metric.scale * sums[base > 0] / base[base > 0]))


def over_seeds(runs: Sequence[Estimates]) -> Estimates:
    """The interquartile mean, with a bootstrap over the runs (Agarwal et al., 2021)."""
    return {name: _of_runs([run[name] for run in runs]) for name in runs[0]}


def _of_runs(estimates: Sequence[Estimate]) -> Estimate:
    values = np.array([estimate.value for estimate in estimates if estimate.value is not None])
    if not len(values):
        return Estimate(None)
    if not np.ptp(values):  # the runs agree and met the same episodes, so one's interval holds
        return next(each for each in estimates if each.value is not None)
    return Estimate(*interquartile_mean(values).tolist())


def interquartile_mean(by_run: np.ndarray) -> np.ndarray:
    """Reduce the first axis to three entries: the mean, and the two ends of its interval."""
    mean = partial(stats.trim_mean, proportiontocut=0.25)
    return np.array([mean(by_run), *central(_resampled(mean, by_run.T).T)])


def _resampled(statistic: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
    """The bootstrap distribution of a statistic over the last axis, in place of that axis."""
    return stats.bootstrap(
        [values],
        statistic,
        n_resamples=RESAMPLES,
        batch=1 + VALUES_IN_A_BATCH // values.size,
        axis=-1,
        method="percentile",
        rng=0,
    ).bootstrap_distribution


def central(values: np.ndarray) -> list[Any]:
    """The two ends of the central 95% of the values, along the first axis."""
    return np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0).tolist()
