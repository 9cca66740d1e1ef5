"""What comparing policies on the same episodes found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from opencda_marl.contracts.formats import HEADLINE, METRICS, figure
from opencda_marl.evaluation.ratings import Tournament
from opencda_marl.evaluation.statistics import Estimate, Estimates, over_seeds


class Curve(NamedTuple):
    training: pd.DataFrame
    validation: pd.DataFrame


@dataclass(frozen=True)
class Entry:
    """A policy, or several seeds of one config."""

    name: str
    source: str
    shield: bool | None  # None in a world that has none
    evaluation: Mapping[str, float | None]
    estimates: Estimates
    swept: Mapping[Any, Estimates]  # by the value of the comparison's swept key
    delay_by_movement: Mapping[str, float] = field(default_factory=dict)
    curves: Sequence[Curve] = ()  # one for each run
    seeds: int = 1

    @classmethod
    def of_seeds(cls, name: str, runs: Sequence["Entry"]) -> "Entry":
        estimates = over_seeds([run.estimates for run in runs])
        movements = dict.fromkeys(m for run in runs for m in run.delay_by_movement)
        return cls(
            name,
            ", ".join(run.name for run in runs),
            runs[0].shield,
            {metric: estimate.value for metric, estimate in estimates.items()},
            estimates,
            {value: over_seeds([run.swept[value] for run in runs]) for value in runs[0].swept},
            {
                m: fmean(run.delay_by_movement[m] for run in runs if m in run.delay_by_movement)
                for m in movements
            },
            [curve for run in runs for curve in run.curves],
            len(runs),
        )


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

    @property
    def rows(self) -> list[Entry]:
        return [*self.entries, *self.groups]

    @property
    def metrics(self) -> list[str]:
        """Those that the table shows."""
        shielded = ["intervention_rate"] * any(entry.shield for entry in self.entries)
        wanted = (*HEADLINE, "throughput_vph", *shielded)
        return [name for name in wanted if name in self.entries[0].estimates]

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
                for name, estimate in estimates.items():
                    row |= dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
                rows.append(row)
        return pd.DataFrame([*rows, *self._duels()])

    def _duels(self) -> Iterator[dict[str, Any]]:
        if (tournament := self.tournament) is None:
            return
        for name, rates in zip(tournament.names, tournament.win_rates, strict=True):
            shared = {"name": name, "kind": "duel", "seeds": 1, "episodes": tournament.battles}
            shared |= self.scenario
            shared |= dict(zip(("elo", "elo_low", "elo_high"), tournament.elo[name], strict=True))
            for rival, rate in zip(tournament.names, rates, strict=True):
                if rate is not None:
                    yield shared | {"red": rival, "win_rate": rate}


def interval(name: str, estimate: Estimate) -> str:
    """Without the unit, which the value beside it has."""
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return ""
    if estimate.value == estimate.low == 0:
        return f"under {figure(name, estimate.high)}"
    if estimate.value == estimate.high == 1 and name.endswith("_rate"):
        return f"over {figure(name, estimate.low)}"
    low, high = (figure(name, end).split()[0].rstrip("%") for end in estimate[1:])
    return f"{low} to {high}"


def label(metric: str) -> str:
    return METRICS[metric][0]
