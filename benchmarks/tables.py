"""Measured figures, and the Markdown tables that show them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from statistics import median
from typing import Any, Self

PER_CENT, WINS, DELAY, TIME = "{:.2%}", "{:.1%}", "{:.2f} s", "{:,.0f} s"
_A_FIGURE = re.compile(r"[-+]?[\d.,]*(%| s| mL| GB| MB|$| \(| to |, |<br>)")


def spread(values: Iterable[float | None], form: str) -> str:
    """The median and its range. An undefined value, such as the delay of no cars, is left out."""
    if not (known := [value for value in values if value is not None]):
        return "-"
    bare = form[: form.rindex("}") + 1]
    low, high = (bare.format(end(known)).rstrip("%") for end in (min, max))
    return form.format(median(known)) + f" ({low} to {high})" * (low != high)


class Figures(dict[str, list[Any]]):
    """By name, a value for each seed."""

    @classmethod
    def of(cls, by_seed: Sequence[Mapping[str, Any]]) -> Self:
        names = dict.fromkeys(name for found in by_seed for name in found)
        return cls({name: [found.get(name) for found in by_seed] for name in names})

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
    goals: Mapping[str, bool] = field(default_factory=dict)  # each as a statement, and if it holds
    pictures: Mapping[str, bytes] = field(default_factory=dict)  # by file in docs/pictures

    @property
    def missed(self) -> list[str]:
        return [goal for goal, met in self.goals.items() if not met]

    def markdown(self) -> str:
        columns = zip(self.headings, *self.rows, strict=True)
        rules = ("--:" if all(map(_A_FIGURE.match, cells)) else "---" for _, *cells in columns)
        head, *body = (f"| {' | '.join(row)} |" for row in (self.headings, *self.rows))
        return "\n".join([head, f"|{'|'.join(rules)}|", *body])
