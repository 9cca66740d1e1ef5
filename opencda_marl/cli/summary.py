"""The end of a run: its result, and what to try next."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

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
from opencda_marl.runs.request import Request, Result
from opencda_marl.worlds import DEFAULT_WORLD


def show_result(request: Request, result: Result, wall_s: float, replay: Path | None) -> None:
    console = Console(markup=False, highlight=False, soft_wrap=True)
    figures = ungrouped(result.evaluation)
    teams = [against_random(team) for team in result.evaluation.get("teams", ())]
    scripts = [against_script(name) for name in result.evaluation.get("against", ())]
    every = (*metrics_of(request.config.kind.spec), *teams, *scripts)
    groups = by_group(m for m in shown(every, Shown.AFTER_A_RUN) if m.name in figures)
    headings = (Column(group.capitalize() or "Test result", justify="right") for group in groups)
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
    for note in result.evaluation.get("notes", ()):
        console.print(f"{note}\n", style="bold")
    console.print("Next:", style="bold")
    for purpose, command in _next_commands(request).items():
        console.print(f"  # {purpose}", style="dim")
        console.print(f"  {command}")


def _cell(metric: Metric, figures: Mapping[str, Any]) -> str:
    estimate = [figures.get(metric.name + end) for end in ("", "_low", "_high")]
    interval = interval_text(metric, estimate)
    return metric.text(estimate[0]) + f" (95%: {interval})" * bool(interval)


def _next_commands(request: Request) -> dict[str, str]:
    program, config = _program(), request.config
    out = [] if request.out == Path() else ["--out", str(request.out)]
    commands = {purpose: [*program, *words, *out] for purpose, words in _suggested(request)}
    if config.driver is None and request.paths.tensorboard.exists():
        logs = str(request.paths.tensorboard.parent)
        commands["The learning curves"] = [*_python(), "-m", "tensorboard.main", "--logdir", logs]
    return {purpose: shlex.join(words) for purpose, words in commands.items()}


def _suggested(request: Request) -> Iterator[tuple[str, list[str]]]:
    config, report = request.config, request.config.kind.report
    if config.driver is not None:
        if report.first_preset is not None:
            yield "Train a policy", ["-t", report.first_preset, "--marl"]
        return
    again = ["-t", config.name, "training=false"]
    if request.checkpoint is not None and not config.trains:
        again = ["--checkpoint", str(request.checkpoint)]
    elif config.env.name != DEFAULT_WORLD:  # a preset of the run's name may be for another world
        again = ["--checkpoint", str(request.paths.best)]
    code = [word for file in dict.fromkeys(request.trusted_code) for word in ("--plugin", file)]
    features = config.with_default_features().MARL.settings.features or ()
    for each in report.suggestions(features, request.paths.best if config.trains else None):
        start = ["-t", each.preset] if each.preset else [*again, *report.repeated, *code]
        yield each.purpose, [*start, *each.overrides]
    baselines = config.kind.drivers if report.baselines is None else report.baselines
    yield "Beside baselines", ["compare", again[1], *baselines, *report.repeated, *code]
    if config.kind.recording:
        yield "A replay", ["watch", again[1], *report.repeated, *code]


def _program() -> list[str]:
    script = sys.argv[0]
    if script.endswith(".py"):
        return [*_python(), script]
    return [Path(script).name if shutil.which(Path(script).name) == script else script]


def _python() -> list[str]:
    """The command for this interpreter, which under `make` is not the shell's `python`."""
    if shutil.which("python") == sys.executable:
        return ["python"]
    inside = Path(sys.executable).is_relative_to(Path.cwd())
    return [os.path.relpath(sys.executable) if inside else sys.executable]
