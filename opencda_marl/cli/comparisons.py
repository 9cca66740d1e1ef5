"""How `compare`, `sweep` and `tune` print a comparison."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from opencda_marl.contracts.formats import grouped, scenario_text
from opencda_marl.contracts.spec import INTERVENTIONS, Metric, Shown
from opencda_marl.contracts.world import MEAN_RETURN

if TYPE_CHECKING:
    from opencda_marl.evaluation.comparison import Comparison
    from opencda_marl.evaluation.entries import Entry
    from opencda_marl.evaluation.ratings import Tournament

_MOST_COLUMNS = 3  # these fit a terminal, and the report has the rest


def show_comparison(
    comparison: "Comparison", page: Path, table: Path, as_json: bool, **more: Any
) -> None:
    """`more` goes into the JSON."""
    if not as_json:
        _show(comparison, page, table)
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
    print(json.dumps({**found, "report": str(page), "csv": str(table)}, allow_nan=False))


def _against(entry: "Entry") -> dict[str, Any]:
    points = [{"value": value, "evaluation": found} for value, found in entry.against.items()]
    return {"against": points} if points else {}


def _show(comparison: "Comparison", page: Path, csv: Path) -> None:
    from opencda_marl.evaluation.statistics import interval_text

    main = {metric.name: metric for metric in (*comparison.shown(Shown.EVERYWHERE), MEAN_RETURN)}
    metrics = list(main.values())[:_MOST_COLUMNS]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Policy", overflow="fold")
    for metric in metrics:
        table.add_column(Text(metric.label), justify="right", no_wrap=True)
    for entry in comparison.rows:
        found = [(metric, entry.estimates[metric.name]) for metric in metrics]
        cells = [(metric.text(e.value), interval_text(metric, e)) for metric, e in found]
        notes = "\n".join(filter(None, (scenario_text(entry.knowledge), _shield(entry))))
        table.add_row(*(_two_lines(*cell) for cell in [(entry.name, notes), *cells]))
    console = Console(markup=False, highlight=False)
    heading = f"\n{comparison.episodes:,} episodes each, with 95% intervals"
    heading = heading if comparison.episodes > 1 else "\nOne episode each, which is one sample"
    console.print(f"{heading}\nScenario: {scenario_text(comparison.scenario)}", soft_wrap=True)
    console.print(table)
    for note in comparison.notes:
        console.print(note)
    if comparison.entries[0].against:
        console.print(f"{metrics[0].label} against {comparison.swept_key}")
        console.print(_along(comparison, metrics[0]))
    if (tournament := comparison.tournament) is not None:
        console.print(f"Wins over one another, in {tournament.battles} battles on both sides")
        console.print(_win_matrix(tournament))
    console.print(f"Report: {page}\nCSV:    {csv}", soft_wrap=True)
    for name in comparison.appendix.sheets if comparison.appendix else ():
        console.print(f"        {csv.with_suffix(f'.{name}.csv')}", soft_wrap=True)
    console.print(f"PDF and LaTeX: {page.with_suffix('')}", soft_wrap=True)


def _along(comparison: "Comparison", metric: Metric) -> Table:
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
    from opencda_marl.evaluation.statistics import interval_text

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
