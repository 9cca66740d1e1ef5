"""The 95% interval on the rate of an event that may be seen only a few times, such as a crash.

Resampling episodes fails there: with one crash in a test, it says that there might be none.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import gammaincinv

from opencda_marl.contracts.spec import Metric, WorldSpec
from opencda_marl.contracts.world import Episode
from opencda_marl.evaluation.evaluator import Evaluation

CONFIDENCE = 0.95
AGENTS_IN_AN_EVENT = 2  # a collision, for example, takes out two agents at once


def never_seen_bound(agents: int) -> float:
    """The upper bound on the rate of an event that none of that many agents met."""
    return min(1.0, AGENTS_IN_AN_EVENT * (1 - (1 - CONFIDENCE) ** (1 / agents)))


def rate_interval(metric: Metric, episodes: Sequence[Episode]) -> tuple[float, float]:
    """Poisson's exact interval (Garwood, 1936), on clusters of agents in place of single ones.

    A cluster has two agents, or more if the episodes differ more than pairs would explain.
    """
    counts, bases = (
        np.array([episode.totals[key] for episode in episodes], float)
        for key in (metric.total, str(metric.per))
    )
    count, base = counts.sum(), bases.sum()
    if not count:
        return 0.0, metric.scale * never_seen_bound(int(base))
    variance = (
        np.square(counts - bases * count / base).sum() * len(counts) / max(len(counts) - 1, 1)
    )
    cluster, tail = max(AGENTS_IN_AN_EVENT, variance / count), (1 - CONFIDENCE) / 2
    ends = gammaincinv([count / cluster, count / cluster + 1], [tail, 1 - tail]) * cluster / base
    low, high = (metric.scale * ends.clip(max=1)).tolist()
    return low, high


def with_rare_intervals(evaluation: Evaluation, spec: WorldSpec) -> Evaluation:
    """A count in a million means little without its interval, so a test's summary has both."""
    summary = dict(evaluation.summary)
    for metric in spec.metrics:
        if metric.rare and not metric.is_share and summary[metric.name] is not None:
            ends = rate_interval(metric, evaluation.episodes)
            summary[f"{metric.name}_low"], summary[f"{metric.name}_high"] = ends
    return replace(evaluation, summary=summary)
