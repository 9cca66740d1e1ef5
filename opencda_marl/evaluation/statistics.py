"""95% intervals: over one run's episodes, or over the seeds of several runs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from opencda_marl.contracts.spec import Metric, WorldSpec
from opencda_marl.contracts.world import COMMON_METRICS
from opencda_marl.evaluation.evaluator import Evaluation

CONFIDENCE, RESAMPLES = 0.95, 2000
CARS_IN_A_CRASH = 2
_AT_ONCE = 100  # resamples, which bounds the memory


class Estimate(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None


Estimates = dict[str, Estimate]


def over_episodes(spec: WorldSpec, evaluation: Evaluation) -> Estimates:
    """Cars of one episode affect one another, so it is whole episodes that are resampled."""
    episodes = evaluation.episodes
    totals = {key: np.array([e.totals[key] for e in episodes], float) for key in episodes[0].totals}
    totals["episodes"] = np.ones(len(episodes))
    return {
        metric.name: _estimate(metric, totals, evaluation.summary[metric.name])
        for metric in (*COMMON_METRICS, *spec.metrics)
        if metric.per is not None
    }


def _estimate(metric: Metric, totals: Mapping[str, np.ndarray], value: float | None) -> Estimate:
    amounts, bases = totals[metric.total], totals[metric.per or ""]
    if value is None:
        return Estimate(None)
    if metric.name.endswith("_rate") and metric.per == "episodes":
        exact = stats.binomtest(int(amounts.sum()), len(amounts)).proportion_ci(CONFIDENCE)
        return Estimate(value, exact.low, exact.high)
    if metric.name.endswith("_rate") and metric.per == "agents" and value in (0, 1):
        bound = never_seen_bound(int(bases.sum()))
        return Estimate(value, 1 - bound, 1) if value else Estimate(value, 0, bound)
    if len(amounts) < 2:
        return Estimate(value)
    rng, ratios = np.random.default_rng(0), []
    for _ in range(RESAMPLES // _AT_ONCE):
        rows = rng.integers(len(amounts), size=(_AT_ONCE, len(amounts)))
        sums, base = amounts[rows].sum(axis=1), bases[rows].sum(axis=1)
        ratios += (sums[base > 0] / base[base > 0]).tolist()
    return Estimate(value, *_central(ratios))


def never_seen_bound(cars: int) -> float:
    """Above this share of cars, seeing no crash at all would have had a chance under 5%."""
    return min(1.0, CARS_IN_A_CRASH * (1 - (1 - CONFIDENCE) ** (1 / cars)))


def over_seeds(runs: Sequence[Estimates]) -> Estimates:
    """The interquartile mean, with a bootstrap over the runs (Agarwal et al., 2021)."""
    return {name: _of_runs([run[name] for run in runs]) for name in runs[0]}


def _of_runs(estimates: Sequence[Estimate]) -> Estimate:
    values = np.array([estimate.value for estimate in estimates if estimate.value is not None])
    if not len(values):
        return Estimate(None)
    if not np.ptp(values):  # such as no crash in any run; each met the same episodes
        return estimates[0]
    drawn = np.random.default_rng(0).choice(values, (RESAMPLES, len(values)))
    return Estimate(
        float(stats.trim_mean(values, 0.25)), *_central(stats.trim_mean(drawn, 0.25, 1))
    )


def _central(values: Sequence[float]) -> list[float]:
    return np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
