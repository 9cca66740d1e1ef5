"""The end of a run: its result, and what to try next."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from opencda_marl.cli.suggestions import next_commands
from opencda_marl.contracts.contest import against_script
from opencda_marl.contracts.formats import (
    by_group,
    clock,
    interval_text,
    scenario_text,
    shown,
    ungrouped,
)
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.contracts.teams import against_random
from opencda_marl.contracts.world import metrics_of
from opencda_marl.runs.naming import Invocation
from opencda_marl.runs.request import Request, Result

CRASHES_SHOWN = 5


def show_result(
    request: Request, result: Result, wall_s: float, replay: Path | None, invocation: Invocation
) -> None:
    console = Console(markup=False, highlight=False, soft_wrap=True)
    figures = ungrouped(result.evaluation)
    teams = [against_random(team) for team in result.evaluation.get("teams", ())]
    scripts = [against_script(name) for name in result.evaluation.get("against", ())]
    every = (*metrics_of(request.config.kind.spec), *teams, *scripts)
    groups = by_group(m for m in shown(every, Shown.AFTER_A_RUN) if m.name in figures)
    headings = (
        Column(group.replace("_", " ").capitalize() or "Test result", justify="right")
        for group in groups
    )
    table = Table("Metric", *headings, box=box.SIMPLE_HEAD)
    columns = [{(own, m.label): m for own, m in members.items()} for members in groups.values()]
    for key in dict.fromkeys(key for column in columns for key in column):
        cells = (_cell(column[key], figures) if key in column else "" for column in columns)
        table.add_row(key[1], *cells)
    table.add_row("Episodes", f"{result.evaluation['episodes']:,}")
    console.print(f"\n{result.name}", style="bold")
    if result.mode == "train":
        episode = result.converged_at_episode
        console.print(
            f"Trained:  {result.timesteps:,} timesteps, {result.updates:,} updates, {clock(wall_s)}"
            + ("" if episode is None else f"; converged at episode {episode}")
        )
    console.print(f"Policy:   {result.policy}")
    console.print(f"Scenario: {scenario_text(result.scenario)}")
    if replay is not None:
        console.print(f"Replay:   {replay}")
    console.print(table)
    if crashes := result.evaluation.get("crashes"):
        console.print(_crash_table(crashes))
        if len(crashes) > CRASHES_SHOWN:
            file = request.paths.metrics / "crashes.csv"
            console.print(f"All {len(crashes):,} crashes are in {file}\n")
    for note in result.evaluation.get("notes", ()):
        console.print(f"{note}\n", style="bold")
    console.print("Next:", style="bold")
    for purpose, command in next_commands(request, invocation, crashed=bool(crashes)).items():
        console.print(f"  # {purpose}", style="dim")
        console.print(f"  {command}")


def _cell(metric: Metric, figures: Mapping[str, Any]) -> str:
    estimate = [figures.get(metric.name + end) for end in ("", "_low", "_high")]
    interval = interval_text(metric, estimate)
    return metric.text(estimate[0]) + f" (95%: {interval})" * bool(interval)


def _crash_table(crashes: Sequence[Mapping[str, Any]]) -> Table:
    numbers = (Column(name, justify="right") for name in ("Crash", "Episode", "Time", "x, y"))
    table = Table(*numbers, "Vehicles", box=box.SIMPLE_HEAD, collapse_padding=True)
    for place, each in enumerate(crashes[:CRASHES_SHOWN]):
        who = f"{each['vehicle']} ({each['movement']})"
        if each["crashed_with"] is not None:
            who += f" and {each['crashed_with']} ({each['other_movement']})"
        when, where = f"{each['time_s']:.1f} s", f"{each['x']:.0f}, {each['y']:.0f}"
        table.add_row(str(place), str(each["episode"]), when, where, who)
    return table
