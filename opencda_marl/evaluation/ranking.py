"""What makes one validation better than another."""

import sys
from collections.abc import Mapping

from opencda_marl.contracts.progress import Summary
from opencda_marl.contracts.spec import Metric, WorldSpec
from opencda_marl.contracts.world import MEAN_RETURN
from opencda_marl.evaluation.teams import mean_against_random


def ranking_score(spec: WorldSpec, summary: Summary) -> list[float]:
    """What ranks checkpoints: the world's measure of success, and then the return.

    Teams that oppose each other are ranked by their returns against random play. Such a score
    ranks above that of any validation in which the teams still looked like allies.
    """
    if spec.teams and spec.success_metric is None:
        score = mean_against_random(spec, summary)
        return [0, summary[MEAN_RETURN.name] or 0] if score is None else [1, score]
    ranking = [*(m for m in spec.metrics if m.name == spec.success_metric), MEAN_RETURN]
    return [merit(metric, summary[metric.name]) for metric in ranking]


def excess_cost(limits: Mapping[str, float], summary: Summary) -> float:
    """How far the costs are over their limits, each as a share of its limit."""
    shares = ((summary.get(f"costs.{name}") or 0) / limit for name, limit in limits.items())
    return sum(max(share - 1, 0) for share in shares)


def main_score(spec: WorldSpec, summary: Summary) -> float:
    """The one number that matters most in that ranking. Higher is better."""
    return ranking_score(spec, summary)[main_place(spec)]


def main_place(spec: WorldSpec) -> int:
    """The index of the main score within `ranking_score`."""
    return int(bool(spec.teams) and spec.success_metric is None)


def merit(metric: Metric, value: float | None) -> float:
    """The value, with its sign such that higher is better."""
    if metric.better == "lower":
        return -(sys.float_info.max if value is None else value)
    return value or 0.0
