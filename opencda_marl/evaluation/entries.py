"""One row of a comparison: a policy, or several seeds of one config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from opencda_marl.contracts.formats import grouped
from opencda_marl.contracts.reports import Details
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
    breakdown: Mapping[str, float] = field(default_factory=dict)  # see `Report.breakdown`
    curves: Sequence[Curve] = ()  # one for each run
    seeds: int = 1
    knowledge: Mapping[str, str] = field(default_factory=dict)  # see `Report.knowledge`
    details: Details = field(default_factory=Details)
    totals: Mapping[str, np.ndarray] = field(default_factory=dict)  # by test episode
    runs: Sequence["Entry"] = ()  # the members, if this is a group of seeds
    # If the user chose the swept key, this holds the whole evaluation at each value.
    against: Mapping[Any, Mapping[str, Any]] = field(default_factory=dict)
    # `Details.verdicts` at each value of the swept key, and under None in the main test.
    verdicts: Mapping[Any, Mapping[str, bool | str]] = field(default_factory=dict)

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
            verdicts={  # a flag holds for the group if it does for any seed
                value: {key: max(run.verdicts[value][key] for run in runs) for key in found}
                for value, found in runs[0].verdicts.items()
            },
        )


def _values(estimates: Estimates) -> dict[str, float | None]:
    return {metric: estimate.value for metric, estimate in estimates.items()}
