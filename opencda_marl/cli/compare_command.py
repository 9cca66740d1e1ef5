"""The `compare` command: from names to a table and a report."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from opencda_marl.cli.display import open_display
from opencda_marl.contracts.formats import figure, scenario_text
from opencda_marl.envs import BATTLE_DRIVERS
from opencda_marl.errors import InputError
from opencda_marl.run.naming import names_something, request_to_test
from opencda_marl.run.request import Request

if TYPE_CHECKING:
    from opencda_marl.evaluation.comparison import Comparison
    from opencda_marl.evaluation.ratings import Tournament

_IN_THE_TERMINAL = (
    "success_rate",
    "collision_rate",
    "mean_delay_s",
    "win_rate",
    "loss_rate",
    "draw_rate",
)


def compare_command(
    words: Sequence[str], out: Path, plugins: tuple[str, ...], as_json: bool
) -> None:
    requests = _requests(words, out, plugins)
    with open_display() as display:
        from opencda_marl.run.comparing import compare, write_report

        comparison = compare(requests, display)
        page, table = write_report(comparison, out)
    show_comparison(comparison, page, table, as_json)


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
                "evaluation": entry.evaluation,
                "shield": entry.shield,
                "intervals": {name: found[1:] for name, found in entry.estimates.items()},
            }
            for entry in entries
        ]
        for entries in (comparison.entries, comparison.groups)
    )
    found = {"rows": rows, "groups": groups, "scenario": comparison.scenario, **more}
    if (tournament := comparison.tournament) is not None:
        found["tournament"] = {
            "names": tournament.names,
            "battles": tournament.battles,
            "win_matrix": tournament.win_rates,
            "elo": {name: rating._asdict() for name, rating in tournament.elo.items()},
        }
    print(json.dumps({**found, "report": str(page), "csv": str(table)}, allow_nan=False))


def _requests(words: Sequence[str], out: Path, plugins: tuple[str, ...]) -> dict[str, Request]:
    """A run's name may hold `=` too, so a word is an override only if it names nothing."""
    overrides = [word for word in words if "=" in word and not names_something(word, out)]
    names = list(dict.fromkeys(word for word in words if word not in overrides))
    if not names:
        raise InputError("name what to compare, as in: compare mappo traffic_light reservation")
    orders = [n for n in names if n in BATTLE_DRIVERS and not names_something(n, out)]
    requests = {n: request_to_test(n, overrides, out, plugins) for n in names if n not in orders}
    # A battle's baselines have no presets: they play the echelon of the first other name.
    echelon = next(iter(requests), "experiment_brigade")
    for order in orders:
        requests[order] = request_to_test(echelon, [*overrides, f"driver={order}"], out, plugins)
    return {name: requests[name] for name in names}


def _show(comparison: "Comparison", page: Path, csv: Path) -> None:
    from opencda_marl.evaluation.comparison import interval, label

    # The report has the rest; these fit 80 columns.
    shown = [name for name in comparison.metrics if name in _IN_THE_TERMINAL]
    shown = shown if len(shown) > 1 else ["mean_return"]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Policy", overflow="fold")
    for name in shown:
        table.add_column(label(name), justify="right", no_wrap=True)
    for entry in comparison.rows:
        overrides = figure("intervention_rate", entry.evaluation.get("intervention_rate"))
        shield = {None: "", False: "no shield", True: f"shield overrides {overrides}"}[entry.shield]
        found = [(name, entry.estimates[name]) for name in shown]
        cells = [(entry.name, shield), *((figure(n, e.value), interval(n, e)) for n, e in found)]
        table.add_row(*(Text.assemble(top, "\n", (below, "dim")) for top, below in cells))
    console = Console(markup=False, highlight=False)
    heading = f"\n{comparison.episodes:,} episodes each, with 95% intervals"
    console.print(f"{heading}\nScenario: {scenario_text(comparison.scenario)}", soft_wrap=True)
    console.print(table)
    if (tournament := comparison.tournament) is not None:
        console.print(f"Wins over one another, in {tournament.battles} battles on both sides")
        console.print(_win_matrix(tournament))
    console.print(f"Report: {page}\nCSV:    {csv}", soft_wrap=True)


def _win_matrix(tournament: "Tournament") -> Table:
    from opencda_marl.evaluation.comparison import interval

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Policy", overflow="fold")
    for heading in ("Elo", *(f"v {number + 1}" for number in range(len(tournament.names)))):
        table.add_column(heading, justify="right", no_wrap=True)
    for number, (name, rating) in enumerate(tournament.elo.items()):
        elo = Text.assemble(figure("elo", rating.value), "\n", (interval("elo", rating), "dim"))
        rates = (figure("win_rate", rate) for rate in tournament.win_rates[number])
        table.add_row(Text(f"{number + 1} {name}"), elo, *rates)
    return table
