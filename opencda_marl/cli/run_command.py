"""The default command: from its arguments to a run, and from the run to a result."""

import json
import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from opencda_marl.cli.display import open_display
from opencda_marl.cli.summary import next_commands, show_result
from opencda_marl.config import Config, load_config
from opencda_marl.config.presets import presets
from opencda_marl.config.stored import adopt, code_named_by, read_stored
from opencda_marl.core.files import is_file
from opencda_marl.core.run_paths import RunPaths
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.run.request import Request

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Invocation:
    scenario: str | None
    overrides: list[str]
    out: Path
    name: str | None
    checkpoint: Path | None
    resume: bool
    fresh: bool
    plugins: tuple[str, ...]


def run_command(invocation: Invocation, as_json: bool) -> None:
    started = time.perf_counter()
    request = _request(invocation)
    level = request.config.logging.level
    if level == "debug":
        logging.getLogger("opencda_marl").setLevel(logging.DEBUG)
    log.debug("config: %s", json.dumps(request.config.plain()))
    with open_display(quiet=level not in ("debug", "info")) as display:
        if request.config.trains:
            from opencda_marl.run.training import train as job
        else:
            from opencda_marl.run.testing import evaluate_only as job
        result = job(request, display)
    wall_s = time.perf_counter() - started
    if as_json:
        print(json.dumps({**vars(result), "wall_s": round(wall_s, 3)}, allow_nan=False))
    else:
        show_result(result, wall_s, next_commands(request))


def _request(invocation: Invocation) -> Request:
    out = invocation.out.expanduser()
    checkpoint = invocation.checkpoint and invocation.checkpoint.expanduser()
    if invocation.resume and invocation.fresh:
        raise InputError("give --resume or --fresh, not both")
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is not a folder")
    if checkpoint is not None and not checkpoint.is_file() and not invocation.resume:
        raise CheckpointError(f"{checkpoint}: no such checkpoint file")
    config = _config(invocation, out, checkpoint)
    return Request(config, out, checkpoint, invocation.resume, invocation.fresh, invocation.plugins)


def _config(invocation: Invocation, out: Path, checkpoint: Path | None) -> Config:
    """A run or a lone checkpoint brings its own config, and is evaluated unless told otherwise."""
    scenario, overrides, name = invocation.scenario, invocation.overrides, invocation.name
    stored: dict[str, Any]
    if scenario is None:
        if checkpoint is None:
            raise InputError("name a config, as in -t td3_simple_v4; 'list' shows the presets")
        from opencda_marl.core.marl.checkpoint_file import Checkpoint

        stored, source = Checkpoint.read(checkpoint).config, checkpoint
        # A file from elsewhere does not decide where results are written or sent.
        stored = {key: stored[key] for key in stored.keys() - {"folders", "wandb"}}
    elif scenario in presets() or is_file(scenario) or not (paths := _run_named(scenario, out)):
        return load_config(scenario, overrides, name=name)
    else:
        source, name = paths.metadata, name or scenario
        try:
            stored = read_stored(paths.read_metadata()["config"])
        except (KeyError, ValidationError) as error:
            raise CheckpointError(f"{source} holds no valid config") from error
    stored = adopt(stored, [*code_named_by(overrides), *invocation.plugins], source)
    trains = invocation.resume or invocation.fresh
    if not trains:
        stored["training"] = stored["training"] | {"load_checkpoint": None}
    return load_config(stored, [f"training={trains}", *overrides], name=name)


def _run_named(name: str, out: Path) -> RunPaths | None:
    return next((run for run in RunPaths.all_under(out) if run.name == name), None)
