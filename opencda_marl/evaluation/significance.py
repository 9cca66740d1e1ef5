"""Tests of a difference between two policies: on shared episodes, and over training seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from opencda_marl.evaluation.rare_events import CONFIDENCE
from opencda_marl.evaluation.statistics import RESAMPLES, Estimate, central

ALPHA = 1 - CONFIDENCE


class Tested(NamedTuple):
    estimate: Estimate
    p_value: float


def paired_difference(first: np.ndarray, second: np.ndarray) -> Tested:
    """Test the difference of two ratios of sums. Each is [2, episodes]: amounts, then bases.

    It is a paired t-test on what each episode adds to the ratios (the delta method).
    """
    (ratio, influence), (other_ratio, other_influence) = _linearised(*first), _linearised(*second)
    difference, episodes = ratio - other_ratio, len(influence)
    if episodes < 2:
        return Tested(Estimate(difference), 1.0)
    error = float(stats.sem(influence - other_influence))
    margin = error * float(stats.t.ppf(1 - ALPHA / 2, episodes - 1))
    p_value = 2 * stats.t.sf(abs(difference) / error, episodes - 1) if error else not difference
    # The t-test overrates rare events, so p is at least that of a sign test in which all the
    # episodes that differ favour one policy.
    differing = int((first[0] * second[1] != second[0] * first[1]).sum())
    least = min(1.0, 0.5 ** (differing - 1)) if differing < episodes or not error else 0.0
    estimate = Estimate(difference, difference - margin, difference + margin)
    return Tested(estimate, max(float(p_value), least))


def _linearised(amounts: np.ndarray, bases: np.ndarray) -> tuple[float, np.ndarray]:
    ratio = float(amounts.sum() / bases.sum())
    return ratio, (amounts - ratio * bases) / bases.mean()


def probability_of_improvement(first: Sequence[float], second: Sequence[float]) -> Tested:
    """The probability that a run of the first scores above one of the second; a tie is half.

    The interval resamples runs (Agarwal et al., 2021). The test is Mann and Whitney's, or a sign
    test where one side is a single policy.
    """
    wins = (np.sign(np.subtract.outer(first, second)) + 1) / 2
    rng = np.random.default_rng(0)
    rows, columns = (rng.multinomial(n, [1 / n] * n, RESAMPLES) / n for n in wins.shape)
    estimate = Estimate(float(wins.mean()), *central(((rows @ wins) * columns).sum(axis=1)))
    if not (decided := int((wins != 0.5).sum())):
        return Tested(estimate, 1.0)
    if 1 in wins.shape:
        return Tested(estimate, float(stats.binomtest(int((wins == 1).sum()), decided).pvalue))
    orders = stats.PermutationMethod(rng=rng)  # exact for few runs, even with ties
    return Tested(estimate, float(stats.mannwhitneyu(first, second, method=orders).pvalue))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding among them stays at ALPHA."""
    order = np.argsort(p_values)
    rising = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(rising, 1)[order.argsort()].tolist()
