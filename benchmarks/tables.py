"""Measured figures, and the Markdown tables that show them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from statistics import median
from typing import Any

PER_CENT, WINS, DELAY, TIME = "{:.2%}", "{:.1%}", "{:.2f} s", "{:,.0f} s"
_A_FIGURE = re.compile(r"[-+]?[\d.,]*(%| s| mL| GB| MB|$| [(\[]| to |, |<br>)")


def spread(values: Iterable[float | None], form: str) -> str:
    """The median and its range. An undefined value, such as the delay of no cars, is left out."""
    if not (known := [value for value in values if value is not None]):
        return "-"
    bare = form[: form.rindex("}") + 1]
    low, high = (bare.format(end(known)).rstrip("%") for end in (min, max))
    return form.format(median(known)) + f" ({low} to {high})" * (low != high)


class Figures:
    """The results of one job: by name, a value for each seed.

    It notes which names are `read`, so that a table's probe holds what the table shows.
    """

    def __init__(self, by_seed: Sequence[Mapping[str, Any]]) -> None:
        self.by_seed = by_seed
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> list[Any]:
        """A dotted name, such as `people.mean_delay_s`, is None where its group is absent."""
        self.read.add(name)
        group, _, own = name.partition(".")
        if own:
            return [found.get(group, {}).get(own) for found in self.by_seed]
        return [found[name] for found in self.by_seed]

    def spread(self, name: str, form: str) -> str:
        return spread(self[name], form)

    def median(self, name: str) -> float:
        """NaN, which meets no goal, if the figure is undefined for any seed."""
        return nan if None in self[name] else median(self[name])

    def over(self, other: "Figures", name: str) -> list[float | None]:
        pairs = zip(self[name], other[name], strict=True)
        return [above / below if above and below else None for above, below in pairs]

    @property
    def memory(self) -> str:
        return f"{max(self['gigabytes']):.2f} GB"

    @property
    def cost(self) -> list[str]:
        return [self.spread("seconds", TIME), self.memory]


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Each goal is a statement, with whether it holds.
    goals: Mapping[str, bool] = field(default_factory=dict)
    # For a file in docs/pictures, the function that draws it.
    pictures: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)

    @property
    def missed(self) -> list[str]:
        return [goal for goal, met in self.goals.items() if not met]

    def markdown(self) -> str:
        columns = zip(self.headings, *self.rows, strict=True)
        rules = ("--:" if all(map(_A_FIGURE.match, cells)) else "---" for _, *cells in columns)
        head, *body = (f"| {' | '.join(row)} |" for row in (self.headings, *self.rows))
        return "\n".join([head, f"|{'|'.join(rules)}|", *body])
