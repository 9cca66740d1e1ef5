"""The commands that only read: `list` and `check`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from rich.console import Console
from rich.table import Table

from opencda_marl.cli.formats import figure
from opencda_marl.config import load_config
from opencda_marl.config.presets import presets
from opencda_marl.core.run_paths import RunPaths
from opencda_marl.errors import CheckpointError, ConfigError


def show_config(name: str, overrides: Sequence[str], as_json: bool) -> None:
    config = load_config(name, overrides).with_default_features().plain()
    print(json.dumps(config) if as_json else yaml.safe_dump(config, sort_keys=False).rstrip())


def show_listing(out: Path, as_json: bool) -> None:
    known = [{"name": name, "description": _description(name)} for name in presets()]
    runs = [_describe_run(paths) for paths in RunPaths.all_under(out)]
    if as_json:
        print(json.dumps({"presets": known, "runs": runs}))
        return
    console = Console(markup=False, highlight=False)
    table = Table("Preset", "", box=None, pad_edge=False)
    for preset in known:
        table.add_row(*preset.values())
    console.print(table, "")
    if not runs:
        console.print(f"No runs under {out.resolve()}", soft_wrap=True)
        return
    table = Table("Run", "State", "Timesteps", "Test success", box=None, pad_edge=False)
    for run in runs:
        success = figure("success_rate", run["evaluation"].get("success_rate"))
        table.add_row(run["name"], run["state"], f"{run['timesteps']:,}", success)
    console.print(table)


def _description(preset: str) -> str:
    try:
        return load_config(preset).description.strip().partition("\n")[0]
    except ConfigError as error:
        return f"Invalid: {error}"


def _describe_run(paths: RunPaths) -> dict[str, Any]:
    try:
        metadata = paths.read_metadata()
        state = "finished" if metadata.get("finished") else "unfinished"
    except CheckpointError as error:
        metadata, state = {}, str(error)
    return {
        "name": paths.name,
        "state": state,
        "timesteps": metadata.get("latest", {}).get("timesteps", 0),
        "evaluation": metadata.get("evaluation", {}) if state == "finished" else {},
    }
