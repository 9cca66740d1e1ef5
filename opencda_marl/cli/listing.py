"""The commands that only read: `list` and `check`."""

import json
import sys
from pathlib import Path
from typing import Any

import yaml
from rich.console import Console
from rich.table import Table

from opencda_marl.cli.exits import stdout_to_stderr
from opencda_marl.config.presets import presets, shipped_policies
from opencda_marl.config.yaml_reader import read_file
from opencda_marl.contracts.spec import Metric
from opencda_marl.contracts.world import MEAN_RETURN
from opencda_marl.errors import CheckpointError, ConfigError
from opencda_marl.runs.naming import Invocation, request_for
from opencda_marl.storage.metadata import read_metadata
from opencda_marl.support.run_paths import RunPaths
from opencda_marl.worlds.kinds import built_in_successes


def show_config(invocation: Invocation, as_json: bool) -> None:
    with stdout_to_stderr():
        request = request_for(invocation)
        from opencda_marl.runs.checking import findings
        from opencda_marl.runs.preparing import dry_run

        for finding in findings(request.config):
            print(f"ok: {finding}", file=sys.stderr)
        dry_run(request)
    config = request.config.with_default_features().plain()
    if as_json:
        print(json.dumps(config, ensure_ascii=False))
    else:
        print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True).rstrip())


def show_listing(out: Path, as_json: bool) -> None:
    shipped = [
        {"name": name, "description": _description(file)} for name, file in presets().items()
    ]
    runs = [_describe_run(paths) for paths in RunPaths.all_under(out)]
    if as_json:
        print(json.dumps({"presets": shipped, "trained": list(shipped_policies()), "runs": runs}))
        return
    console = Console(markup=False, highlight=False)
    table = Table("Preset", "", box=None, pad_edge=False)
    for preset in shipped:
        table.add_row(*preset.values())
    console.print(table, "")
    console.print(f"Trained and ready to test: {', '.join(shipped_policies())}", end="\n\n")
    if not runs:
        console.print(f"No runs under {out.resolve()}", soft_wrap=True)
        return
    table = Table(
        "Run", "State", "Timesteps", "Test success", "Test return", box=None, pad_edge=False
    )
    known = {metric.name: metric for metric in built_in_successes()}
    for run in runs:
        evaluation = run["evaluation"]
        named = run["success_metric"] or ""
        success = known.get(named) or Metric(named, named)
        scores = (metric.text(evaluation.get(metric.name)) for metric in (success, MEAN_RETURN))
        table.add_row(
            run["name"],
            run["state"] + ", with the shield" * run["shield"],
            f"{run['timesteps']:,}",
            *scores,
        )
    console.print(table)


def _description(preset: Path) -> str:
    """Reads only the file, because resolving the config would open its world."""
    try:
        return str(read_file(preset).values.get("description", "")).strip().partition("\n")[0]
    except ConfigError as error:
        return f"Invalid: {error}"


def _describe_run(paths: RunPaths) -> dict[str, Any]:
    try:
        metadata = read_metadata(paths)
        state = "finished" if metadata.get("finished") else "unfinished"
    except CheckpointError as error:
        metadata, state = {}, str(error)
    return {
        "name": paths.name,
        "state": state,
        "timesteps": metadata.get("latest", {}).get("timesteps", 0),
        "shield": metadata.get("config", {}).get("env", {}).get("shield", False),
        "success_metric": metadata.get("success_metric"),
        "evaluation": metadata.get("evaluation", {}) if state == "finished" else {},
    }
