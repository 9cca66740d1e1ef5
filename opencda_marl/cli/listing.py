"""The commands that only read: `list` and `check`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from rich.console import Console
from rich.table import Table

from opencda_marl.config import load_config
from opencda_marl.config.presets import presets
from opencda_marl.config.stages import stage_configs
from opencda_marl.config.stored import code_named_in
from opencda_marl.config.yaml_reader import read_file
from opencda_marl.contracts.formats import figure
from opencda_marl.envs.adapters.config import ExternalConfig
from opencda_marl.envs.battle.config import FROM_STAGES, BattleConfig, CommanderConfig
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.errors import CheckpointError, ConfigError
from opencda_marl.support.run_paths import RunPaths


def show_config(name: str, overrides: Sequence[str], as_json: bool) -> None:
    loaded = load_config(name, overrides)
    config = loaded.with_default_features().plain()
    if isinstance(loaded.env, CommanderConfig) and loaded.env.subordinates:
        for stage in stage_configs(loaded):
            budget = stage.training.total_timesteps
            print(f"ok: the stage '{stage.name}', of {budget:,} timesteps", file=sys.stderr)
        if loaded.env.subordinates != FROM_STAGES:
            from opencda_marl.core.marl.frozen.chain import subordinates_for

            subordinates_for(loaded.env, None)
    frozen = isinstance(loaded.env, BattleConfig) and loaded.env.frozen_red
    if isinstance(loaded.env, ExternalConfig) or frozen or code_named_in(config):
        from opencda_marl.run.checking import check_contracts

        for contract in check_contracts(loaded):
            print(f"ok: {contract}", file=sys.stderr)
    if isinstance(loaded.env, IntersectionConfig) and loaded.env.map:
        from opencda_marl.envs.traffic.maps import road_of

        print(f"ok: {road_of(loaded.env).description}", file=sys.stderr)
    print(json.dumps(config) if as_json else yaml.safe_dump(config, sort_keys=False).rstrip())


def show_listing(out: Path, as_json: bool) -> None:
    known = [{"name": name, "description": _description(file)} for name, file in presets().items()]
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
    table = Table(
        "Run", "State", "Timesteps", "Test success", "Test return", box=None, pad_edge=False
    )
    for run in runs:
        evaluation = run["evaluation"]
        success = "win_rate" if "win_rate" in evaluation else "success_rate"
        scores = (figure(key, evaluation.get(key)) for key in (success, "mean_return"))
        table.add_row(
            run["name"],
            run["state"] + ", with the shield" * run["shield"],
            f"{run['timesteps']:,}",
            *scores,
        )
    console.print(table)


def _description(preset: Path) -> str:
    """Without loading the config, which would open its world."""
    try:
        return str(read_file(preset).values.get("description", "")).strip().partition("\n")[0]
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
        "shield": metadata.get("config", {}).get("env", {}).get("shield", False),
        "evaluation": metadata.get("evaluation", {}) if state == "finished" else {},
    }
