"""How `compare`, `sweep` and `tune` label and print a comparison."""

import fnmatch
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from opencda_marl.contracts.formats import grouped, interval_text, scenario_text
from opencda_marl.contracts.reports import Section
from opencda_marl.contracts.reports import Table as TextTable
from opencda_marl.contracts.spec import INTERVENTIONS, Metric, Shown
from opencda_marl.contracts.world import MEAN_RETURN
from opencda_marl.errors import InputError

if TYPE_CHECKING:
    from opencda_marl.evaluation.comparison import Comparison
    from opencda_marl.evaluation.entries import Entry
    from opencda_marl.evaluation.ratings import Tournament
    from opencda_marl.evaluation.reports.table import ResultTable
    from opencda_marl.runs.tune.tuning import Tuned

_MOST_COLUMNS = 3  # these fit a terminal, and the report has the rest


def labelled(names: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Applies each `--label NAME=TEXT`, and returns the names by label.

    NAME may be a pattern, and if it matches several names, their labels are numbered.
    """
    texts = dict(zip(names, names, strict=True))
    for label in labels:
        # A name and a text may both hold `=`, so the longest name that fits is meant.
        splits = [(label[:at], label[at + 1 :]) for at, sign in enumerate(label) if sign == "="]
        exact = [([name], text) for name, text in splits if name in texts]
        matched = [(fnmatch.filter(texts, pattern), text) for pattern, text in splits]
        chosen, text = next((each for each in (*exact[::-1], *matched) if each[0]), ([], ""))
        if not text.strip():
            raise InputError(f"--label takes NAME=TEXT for one of {', '.join(texts)}; got {label}")
        texts |= {name: f"{text} {n}" if chosen[1:] else text for n, name in enumerate(chosen, 1)}
    for text, uses in Counter(texts.values()).items():
        if uses > 1:
            raise InputError(f"{uses} rows would have the label {text}")
    return {text: name for name, text in texts.items()}


def show_tuned(tuned: "Tuned", as_json: bool) -> None:
    table = tuned.table
    if as_json:
        found = {"best": tuned.best, "config": str(tuned.config), "evaluation": tuned.evaluation}
        more = {"runs": list(table["name"]), "report": str(table.report), "trials": tuned.trials}
        print(json.dumps(found | more, allow_nan=False))
        return
    show_comparison(table, as_json=False)
    print("Best:  ", *(f"{key}={value}" for key, value in tuned.best.items()))
    print(f"Config: {tuned.config}")


def show_comparison(table: "ResultTable", as_json: bool, **more: Any) -> None:
    """`more` holds further entries for the JSON."""
    comparison = table.comparison
    if not as_json:
        _show(comparison, table.report, table.csv)
        return
    rows, groups = (
        [
            {
                "name": entry.name,
                "evaluation": grouped(entry.evaluation) | dict(entry.details.figures),
                "shield": entry.shield,
                **entry.knowledge,
                "intervals": {name: found[1:] for name, found in entry.estimates.items()},
            }
            | _against(entry)
            for entry in entries
        ]
        for entries in (comparison.entries, comparison.groups)
    )
    found = {"rows": rows, "groups": groups, "scenario": comparison.scenario, **more}
    found["differences"] = [each.plain() for each in comparison.differences]
    found["improvements"] = [each.plain() for each in comparison.improvements]
    if (tournament := comparison.tournament) is not None:
        found["tournament"] = {
            "names": tournament.names,
            "battles": tournament.battles,
            "win_matrix": tournament.win_rates,
            "elo": {name: rating._asdict() for name, rating in tournament.elo.items()},
        }
    print(json.dumps(found | {"report": str(table.report), "csv": str(table.csv)}, allow_nan=False))


def _against(entry: "Entry") -> dict[str, Any]:
    points = [{"value": value, "evaluation": found} for value, found in entry.against.items()]
    return {"against": points} if points else {}


def _show(comparison: "Comparison", page: Path, csv: Path) -> None:
    console = Console(markup=False, highlight=False)
    if comparison.document:
        _show_opening(console, comparison.document[0])
    else:
        _show_results(console, comparison)
    console.print(f"Report: {page}\nCSV:    {csv}", soft_wrap=True)
    for name in comparison.appendix.sheets if comparison.appendix else ():
        console.print(f"        {csv.with_suffix(f'.{name}.csv')}", soft_wrap=True)
    if comparison.appendix and any(chart.replays for chart in comparison.appendix.charts):
        console.print(f"Replays: {page.parents[1] / 'replays'}", soft_wrap=True)
    has_folders = comparison.appendix and comparison.appendix.folders
    kinds = "PDF, LaTeX and scenarios" if has_folders else "PDF and LaTeX"
    console.print(f"{kinds}: {page.with_suffix('')}", soft_wrap=True)


def _show_opening(console: Console, section: Section) -> None:
    for part in section.parts:
        if isinstance(part, str | tuple):
            console.print(f"\n{part}" if isinstance(part, str) else "\n".join((*part, "")))
        elif isinstance(part, TextTable):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for place, (_, heading) in enumerate(part.headings):
                table.add_column(
                    Text(str(heading)),
                    justify="left" if place < part.labels else "right",
                    overflow="fold",
                )
            for row in part.rows:
                table.add_row(*(Text(c) if isinstance(c, str) else _two_lines(*c) for c in row))
            console.print(part.title, style="bold")
            console.print(table)


def _show_results(console: Console, comparison: "Comparison") -> None:
    main = {metric.name: metric for metric in (*comparison.shown(Shown.EVERYWHERE), MEAN_RETURN)}
    metrics = list(main.values())[:_MOST_COLUMNS]
    more = [m for m in comparison.shown(Shown.IN_REPORTS) if m.shown == Shown.IN_COMPARISONS]
    heading = f"\n{comparison.episodes:,} episodes each, with 95% intervals"
    heading = heading if comparison.episodes > 1 else "\nOne episode each, which is one sample"
    console.print(f"{heading}\nScenario: {scenario_text(comparison.scenario)}", soft_wrap=True)
    console.print(_results(comparison, metrics, with_settings=True))
    if more:
        console.print(_results(comparison, more, with_settings=False))
    for note in comparison.notes:
        console.print(note)
    traded = comparison.axis.metrics if comparison.axis and comparison.axis.trade_off else ()
    along = [m for m in comparison.shown(Shown.IN_REPORTS) if m.name in traded] or metrics[:1]
    for metric in along if comparison.entries[0].against else ():
        console.print(f"{metric.label} against {comparison.swept_key}")
        console.print(_against_table(comparison, metric))
    if (tournament := comparison.tournament) is not None:
        console.print(f"Wins over one another, in {tournament.battles} battles on both sides")
        console.print(_win_matrix(tournament))


def _results(comparison: "Comparison", metrics: Sequence[Metric], *, with_settings: bool) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=not with_settings)
    table.add_column("Policy", overflow="fold")
    for metric in metrics:
        table.add_column(Text(metric.label), justify="right", no_wrap=True)
    for entry in comparison.rows:
        found = [(metric, entry.estimates[metric.name]) for metric in metrics]
        cells = [(metric.text(e.value), interval_text(metric, e)) for metric, e in found]
        notes = (scenario_text(entry.knowledge), _shield(entry)) if with_settings else ()
        name = entry.name, "\n".join(filter(None, notes))
        table.add_row(*(_two_lines(*cell) for cell in [name, *cells]))
    return table


def _against_table(comparison: "Comparison", metric: Metric) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Policy", overflow="fold")
    for value in comparison.entries[0].swept:
        table.add_column(Text(str(value)), justify="right")
    for entry in comparison.rows:
        cells = (metric.text(found[metric.name].value) for found in entry.swept.values())
        table.add_row(Text(entry.name), *cells)
    return table


def _shield(entry: "Entry") -> str:
    if not entry.shield:
        return "" if entry.shield is None else "no shield"
    share = entry.evaluation.get(INTERVENTIONS)
    return "with the shield" if share is None else f"shield overrides {share:.2%}"


def _win_matrix(tournament: "Tournament") -> Table:
    from opencda_marl.evaluation.ratings import DUELS_WON, ELO

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Policy", overflow="fold")
    for heading in ("Elo", *(f"v {number + 1}" for number in range(len(tournament.names)))):
        table.add_column(heading, justify="right", no_wrap=True)
    for number, (name, rating) in enumerate(tournament.elo.items()):
        elo = _two_lines(ELO.text(rating.value), interval_text(ELO, rating))
        rates = map(DUELS_WON.text, tournament.win_rates[number])
        table.add_row(Text(f"{number + 1} {name}"), elo, *rates)
    return table


def _two_lines(top: str, below: str) -> Text:
    return Text.assemble(top, "\n", (below, "dim"))
