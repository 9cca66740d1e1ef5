"""What comparing policies on the same episodes found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from opencda_marl.contracts.formats import grouped, shown, undeclared
from opencda_marl.contracts.reports import Appendix, Axis, Breakdown, Details
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.evaluation.ratings import Tournament
from opencda_marl.evaluation.statistics import Estimates, over_seeds


class Curve(NamedTuple):
    training: pd.DataFrame
    validation: pd.DataFrame
    # These have `timesteps`, and a column for each opponent or for each choice of an action.
    by_opponent: pd.DataFrame | None = None
    choices: pd.DataFrame | None = None


@dataclass(frozen=True)
class Entry:
    """A policy, or several seeds of one config."""

    name: str
    source: str
    shield: bool | None  # None in a world that has none
    evaluation: Mapping[str, float | None]
    estimates: Estimates
    swept: Mapping[Any, Estimates]  # by the value of the comparison's swept key
    delay_by_movement: Mapping[str, float] = field(default_factory=dict)  # read it as `breakdown`
    curves: Sequence[Curve] = ()  # one for each run
    seeds: int = 1
    knowledge: Mapping[str, str] = field(default_factory=dict)  # see `WorldKind.knowledge`
    details: Details = field(default_factory=Details)
    totals: Mapping[str, np.ndarray] = field(default_factory=dict)  # of each test episode
    runs: Sequence["Entry"] = ()  # of a group of seeds
    # Where the user chose the swept key, the whole evaluation at each value.
    against: Mapping[Any, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def breakdown(self) -> Mapping[str, float]:
        """The means that the world's `Breakdown` asks for, whatever they are of."""
        return self.delay_by_movement

    @classmethod
    def of_seeds(cls, name: str, runs: Sequence["Entry"]) -> "Entry":
        estimates = over_seeds([run.estimates for run in runs])
        parts = dict.fromkeys(part for run in runs for part in run.breakdown)
        swept = {value: over_seeds([run.swept[value] for run in runs]) for value in runs[0].swept}
        return cls(
            name,
            ", ".join(run.name for run in runs),
            runs[0].shield,
            _values(estimates),
            estimates,
            swept,
            {
                part: fmean(run.breakdown[part] for run in runs if part in run.breakdown)
                for part in parts
            },
            [curve for run in runs for curve in run.curves],
            len(runs),
            runs[0].knowledge,
            totals={key: np.sum([run.totals[key] for run in runs], 0) for key in runs[0].totals},
            runs=runs,
            against={value: grouped(_values(swept[value])) for value in runs[0].against},
        )


def _values(estimates: Estimates) -> dict[str, float | None]:
    return {metric: estimate.value for metric, estimate in estimates.items()}


class TrainedOver(NamedTuple):
    """A sweep's results over one of its keys."""

    key: str
    # By the values of the other keys, as text, and then by this key's value.
    lines: Mapping[str, Mapping[Any, Estimates]]


@dataclass(frozen=True)
class Comparison:
    entries: Sequence[Entry]  # one for each name, in order
    groups: Sequence[Entry]  # of runs that differ only in their seed
    charted: Sequence[Entry]  # the groups, and the entries that are in none
    scenario: Mapping[str, Any]
    episodes: int
    seed: int
    swept_key: str | None
    swept_episodes: int
    tournament: Tournament | None = None
    # How the world wants to be shown.
    declared: Sequence[Metric] = ()
    axis: Axis | None = None
    breakdown: Breakdown | None = None
    note: str = ""
    appendix: Appendix | None = None
    trained_over: Sequence[TrainedOver] = ()
    command: str = ""  # that makes it again
    sources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by entry: its configs

    @property
    def rows(self) -> list[Entry]:
        return [*self.entries, *self.groups]

    @property
    def metrics(self) -> list[str]:
        """The names of those that the report's table shows."""
        return [metric.name for metric in self.shown(Shown.IN_REPORTS)]

    def shown(self, where: Shown) -> list[Metric]:
        measured = self.entries[0].estimates
        return [
            m for m in shown(self.declared or undeclared(measured), where) if m.name in measured
        ]

    def table(self) -> pd.DataFrame:
        """A row for each policy in each scenario, with three columns for each metric."""
        rows = []
        for entry in self.rows:
            tests: list[tuple[str, dict, int, Estimates]] = [
                ("test", {}, self.episodes, entry.estimates)
            ]
            tests += [
                ("sweep", {self.swept_key: value}, self.swept_episodes, estimates)
                for value, estimates in entry.swept.items()
            ]
            for kind, changed, episodes, estimates in tests:
                row = {"name": entry.name, "kind": kind, "seeds": entry.seeds, "episodes": episodes}
                row |= {**self.scenario, **changed}
                row |= {} if entry.shield is None else {"shield": entry.shield}
                row |= entry.knowledge
                rows.append(row | as_columns(estimates))
        return pd.DataFrame([*rows, *self._duels()])

    def _duels(self) -> Iterator[dict[str, Any]]:
        if (tournament := self.tournament) is None:
            return
        for name, rates in zip(tournament.names, tournament.win_rates, strict=True):
            shared = {"name": name, "kind": "duel", "seeds": 1, "episodes": tournament.battles}
            shared |= self.scenario
            shared |= as_columns({"elo": tournament.elo[name]})
            for rival, rate in zip(tournament.names, rates, strict=True):
                if rate is not None:
                    yield shared | {"red": rival, "win_rate": rate}


def as_columns(estimates: Estimates) -> dict[str, float | None]:
    """Each value, with the two ends of its interval beside it."""
    return {
        name + suffix: number
        for name, estimate in estimates.items()
        for suffix, number in zip(("", "_low", "_high"), estimate, strict=True)
    }
