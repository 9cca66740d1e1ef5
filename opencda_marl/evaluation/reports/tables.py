"""A comparison's tables as text, for the HTML report and for LaTeX alike."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

from opencda_marl.contracts.formats import by_group, interval_text
from opencda_marl.contracts.reports import Cell, Table
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.evaluation.comparison import Comparison
from opencda_marl.evaluation.differences import Difference
from opencda_marl.evaluation.entries import Entry
from opencda_marl.evaluation.ratings import DUELS_WON, ELO, Tournament
from opencda_marl.evaluation.statistics import Estimate
from opencda_marl.support.run_paths import public_name

MOST_COLUMNS = 7  # beside the policy's name; more than these make another table
MAIN_METRICS = 4  # above an appendix that leads, these stay together in the first table
RESULTS = "Results"

_PAIRED = (
    "The first policy's figure minus the second's, on the same episodes. A "
    "difference is established if a paired t-test gives p under 0.05 after Holm's correction for "
    "the {} tests here. One that is not established may be due to chance, which does not show that "
    "the policies are equal. This is about these very policies, and not about training them again."
)
_OVER_SEEDS = (
    "The probability that a run of the first is better than a run of the second, with a bootstrap "
    "over the seeds. An improvement is established if a rank test gives p under 0.05 after Holm's "
    "correction for the {} tests here. That takes at least four seeds on each side."
)


def tables(comparison: Comparison) -> Iterator[Table]:
    groups = by_group(comparison.shown(Shown.IN_REPORTS))
    is_brief = comparison.appendix is not None and comparison.appendix.leads
    yield from _results(comparison, [*groups.pop("").values()], is_brief)
    if comparison.appendix is not None:
        yield from comparison.appendix.tables
    of_groups = [_of_group(comparison, name, [*own.values()]) for name, own in groups.items()]
    of_groups = [table for table in of_groups if table.rows]
    if comparison.appendix is None or len(of_groups) > 1:
        yield from of_groups
    # One episode can establish no difference.
    if (found := comparison.differences) and not (is_brief and comparison.episodes == 1):
        yield _differences("Differences on the same episodes", _PAIRED, found, _signed)
    if found := comparison.improvements:
        yield _differences("Probability of improvement over seeds", _OVER_SEEDS, found, _chance)
    if comparison.tournament is not None:
        yield _duels(comparison.tournament)


def _results(comparison: Comparison, metrics: Sequence[Metric], is_brief: bool) -> Iterator[Table]:
    """The results, split into tables. The first also has the settings, and the last the note."""
    keys = list({key: None for entry in comparison.entries for key in _settings(entry)})
    if is_brief and not any(entry.shield for entry in comparison.entries):
        keys = [key for key in keys if key != "shield"]
    count = -(-(len(keys) + len(metrics)) // MOST_COLUMNS)
    width = -(-(len(keys) + len(metrics)) // count)
    starts = [
        0,
        *range(max(MAIN_METRICS if is_brief else 1, width - len(keys)), len(metrics), width),
    ]
    for start, stop in pairwise([*starts, len(metrics)]):
        some, own = metrics[start:stop], [] if start else keys
        headings = ["Policy", *(key.replace("_", " ").capitalize() for key in own)]
        rows = [
            [
                (entry.name, "" if start else _source_beside(entry)),
                *(_settings(entry).get(key, "") for key in own),
                *(_cell(metric, entry.estimates[metric.name]) for metric in some),
            ]
            for entry in comparison.rows
        ]
        note = _note(comparison) if stop == len(metrics) else ""
        yield _table(RESULTS, note, [*headings, *map(_heading, some)], rows)


def _settings(entry: Entry) -> dict[str, str]:
    shield = {} if entry.shield is None else {"shield": "on" if entry.shield else "off"}
    return {**entry.knowledge, **shield}


def _note(comparison: Comparison) -> str:
    sentences = [
        "Small figures, bands and whiskers are 95% intervals over episodes."
        if comparison.episodes > 1
        else "One episode is one sample, so differences may be due to chance.",
        "Runs that differ only in their seed also have a row together: their interquartile mean, "
        "with a bootstrap over the seeds, which is rough for fewer than five."
        * bool(comparison.groups),
        comparison.note,
        *comparison.notes,
    ]
    return " ".join(filter(None, sentences))


def _of_group(comparison: Comparison, name: str, metrics: Sequence[Metric]) -> Table:
    """A group's first metric is its size."""
    rows = [
        [entry.name, *(_cell(metric, entry.estimates[metric.name]) for metric in metrics)]
        for entry in comparison.rows
        if entry.estimates[metrics[0].name].value
    ]
    return _table(name.capitalize(), "", ["Policy", *(metric.label for metric in metrics)], rows)


def _differences(
    title: str, note: str, found: Sequence[Difference], figure: Callable[[Difference], list[str]]
) -> Table:
    """A row for each test. Each pair of policies is named only in its first row."""
    rows = []
    for (first, second), of_pair in groupby(found, lambda each: (each.first, each.second)):
        for place, each in enumerate(of_pair):
            pair = "" if place else f"{first} against {second}"
            rows.append([pair, each.metric.label, *figure(each), _p(each), each.verdict])
    headings = ["Policies", "Metric", "Estimate", "95% interval", "Corrected p", "Verdict"]
    return _table(title, note.format(len(found)), headings, rows, dense=True)


def _signed(difference: Difference) -> list[str]:
    metric, (value, *ends) = difference.metric, difference.estimate
    span = " to ".join(metric.text(end) for end in ends if end is not None)
    return ["+" * ((value or 0) > 0) + metric.text(value), span]


def _chance(difference: Difference) -> list[str]:
    value, low, high = difference.estimate
    return [f"{value:.2f}", f"{low:.2f} to {high:.2f}"]


def _p(difference: Difference) -> str:
    value = difference.adjusted_p_value
    return "under 0.001" if value < 0.001 else f"{value:.3f}"


def _duels(tournament: Tournament) -> Table:
    note = (
        f"How often each row beat each column, in {tournament.battles} battles: once on each side "
        "of the same fields. The rest were losses or draws. Elo ratings average 1500, count a draw "
        "as half a win, and compare only these policies."
    )
    rates = tournament.win_rates
    rows: list[list[Cell]] = [
        [name, _cell(ELO, tournament.elo[name]), *map(DUELS_WON.text, own)]
        for name, own in zip(tournament.names, rates, strict=True)
    ]
    shades = {(r, 2 + c): rate for r, own in enumerate(rates) for c, rate in enumerate(own) if rate}
    headings = ["Policy", "Elo", *tournament.names]
    return _table("Against one another", note, headings, rows, shades=shades)


def _table(
    title: str, note: str, headings: Sequence[Cell], rows: Sequence[Sequence[Cell]], **look: Any
) -> Table:
    return Table(title, note, [("", heading) for heading in headings], rows, **look)


def _heading(metric: Metric) -> Cell:
    return metric.label, f"{metric.better} is better" if metric.better else ""


def _cell(metric: Metric, estimate: Estimate) -> Cell:
    return metric.text(estimate.value), interval_text(metric, estimate)


def _source_beside(entry: Entry) -> str:
    return "" if (source := public_name(entry.source)) == entry.name else source
