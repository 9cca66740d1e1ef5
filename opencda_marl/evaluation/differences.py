"""Which differences between a comparison's policies are established."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import Metric
from opencda_marl.evaluation.entries import Entry
from opencda_marl.evaluation.ranking import merit
from opencda_marl.evaluation.significance import (
    ALPHA,
    Tested,
    holm,
    paired_difference,
    probability_of_improvement,
)
from opencda_marl.evaluation.statistics import Estimate

EVERY_PAIR_UP_TO = 5  # with more policies than this, each is tested only against the first

Pair = tuple[Entry, Entry]


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    metric: Metric
    estimate: Estimate
    p_value: float
    adjusted_p_value: float
    first_leads: bool

    @property
    def established(self) -> bool:
        return self.adjusted_p_value < ALPHA

    @property
    def verdict(self) -> str:
        if not self.established:
            return "not established"
        return f"the {'first' if self.first_leads else 'second'} is better"

    def plain(self) -> dict[str, Any]:
        names = {"first": self.first, "second": self.second, "metric": self.metric.name}
        chances = {"p_value": self.p_value, "adjusted_p_value": self.adjusted_p_value}
        return names | self.estimate._asdict() | chances | {"established": self.established}


def on_shared_episodes(entries: Sequence[Entry], metrics: Sequence[Metric]) -> list[Difference]:
    """For each pair, the first policy's figure minus the second's."""

    def test(first: Entry, second: Entry, metric: Metric) -> Tested:
        ratios = (
            np.array([metric.scale * entry.totals[metric.total], entry.totals[str(metric.per)]])
            for entry in (first, second)
        )
        return paired_difference(*ratios)

    pairs = list(_pairs([entry for entry in entries if entry.totals]))
    return _test_all(metrics, pairs, test, lambda metric, value: merit(metric, value) > 0)


def over_training_seeds(entries: Sequence[Entry], metrics: Sequence[Metric]) -> list[Difference]:
    """The probability that a run of the first is better than one of the second."""

    def merits(entry: Entry, metric: Metric) -> list[float]:
        values = (run.evaluation[metric.name] for run in entry.runs or [entry])
        return [merit(metric, value) for value in values if value is not None]

    def test(first: Entry, second: Entry, metric: Metric) -> Tested:
        return probability_of_improvement(merits(first, metric), merits(second, metric))

    pairs = [pair for pair in _pairs(entries) if any(entry.runs for entry in pair)]
    return _test_all(metrics, pairs, test, lambda _, value: value > 0.5)


def _pairs(entries: Sequence[Entry]) -> Iterator[Pair]:
    every = combinations(entries, 2)
    return (pair for pair in every if len(entries) <= EVERY_PAIR_UP_TO or pair[0] is entries[0])


def _test_all(
    metrics: Sequence[Metric],
    pairs: Sequence[Pair],
    test: Callable[[Entry, Entry, Metric], Tested],
    leads: Callable[[Metric, float], bool],
) -> list[Difference]:
    """Test each pair on each main metric, and correct for the number of tests."""
    metrics = [m for m in metrics if m.better and m.per]
    cases = [
        (*pair, metric)
        for pair in pairs
        for metric in metrics
        if all(entry.estimates[metric.name].value is not None for entry in pair)
    ]
    tests = [test(*case) for case in cases]
    adjusted = holm([each.p_value for each in tests]) if tests else []
    return [
        Difference(first.name, second.name, m, *found, p, leads(m, found.estimate.value or 0))
        for (first, second, m), found, p in zip(cases, tests, adjusted, strict=True)
    ]
