"""The default command, `watch` and `export`."""

import json
import logging
import time
import webbrowser
from dataclasses import replace
from pathlib import Path

from opencda_marl import api
from opencda_marl.cli.display import open_display, stdout_kept_free
from opencda_marl.cli.summary import next_commands, show_result
from opencda_marl.config import resolve
from opencda_marl.contracts.world import metrics_of
from opencda_marl.errors import InputError
from opencda_marl.runs.naming import Invocation, request_for
from opencda_marl.runs.traffic import export_roads
from opencda_marl.runs.watching import require_replayable, watch

_FORMATS = {".xodr": ("opendrive", "OpenDRIVE"), ".xml": ("sumo", "SUMO")}

log = logging.getLogger(__name__)


def run_command(
    invocation: Invocation, as_json: bool, *, record: bool = False, gui: bool = False
) -> None:
    started = time.perf_counter()
    with stdout_kept_free(as_json):
        request = request_for(invocation)
    if record or gui:
        require_replayable(request.config)
    level = request.config.logging.level
    if level == "debug":
        logging.getLogger("opencda_marl").setLevel(logging.DEBUG)
    log.debug("config: %s", json.dumps(request.config.plain()))
    with stdout_kept_free(as_json), open_display(quiet=level not in ("debug", "info")) as display:
        if request.config.trains:
            from opencda_marl.runs.training import train

            result = train(request, display)
        else:
            from opencda_marl.runs.testing import evaluate_only

            result = evaluate_only(request, display)
        tested = (
            replace(request, checkpoint=request.paths.best) if request.config.trains else request
        )
        replay = watch(tested) if record or gui else None
    wall_s = time.perf_counter() - started
    if as_json:
        extra = {"wall_s": round(wall_s, 3)} | ({"replay": str(replay)} if replay else {})
        print(json.dumps(vars(result) | extra, allow_nan=False))
    else:
        metrics = metrics_of(request.config.kind.spec)
        show_result(result, wall_s, next_commands(request), replay, metrics)
    if gui and replay:
        _open(replay)


def watch_command(
    name: str,
    overrides: list[str],
    out: Path,
    plugins: tuple[str, ...],
    *,
    episode: int,
    gif: bool,
    gui: bool,
    as_json: bool,
) -> None:
    with stdout_kept_free(as_json):
        replay = api.watch(name, overrides, episode=episode, gif=gif, out=out, plugins=plugins)
    print(json.dumps({"replay": str(replay)}) if as_json else f"Replay: {replay}")
    if gui:
        _open(replay)


def export_command(overrides: list[str], out: Path, as_json: bool) -> None:
    if names := [word for word in overrides if "=" not in word]:
        raise InputError(f"to export the policy {names[0]}, add --onnx")
    written = export_roads(resolve("vanilla", overrides), out)
    found = {"opendrive": None} | {_FORMATS[path.suffix][0]: str(path) for path in written}
    lines = (f"{_FORMATS[path.suffix][1] + ':':11}{path}" for path in written)
    print(json.dumps(found) if as_json else "\n".join(lines))


def onnx_command(
    words: list[str], out: Path, plugins: tuple[str, ...], as_json: bool, unshielded: bool
) -> None:
    if len(words) != 1:
        raise InputError("--onnx takes one trained run or checkpoint, as in: export mappo --onnx")
    with stdout_kept_free(as_json):
        written = api.export(words[0], out=out, plugins=plugins, unshielded=unshielded)
    if as_json:
        print(json.dumps(written, default=str))
        return
    for files in written.get("teams", {"": written}).values():
        print(f"Model:       {files['onnx']}\nDescription: {files['description']}")


def _open(replay: Path) -> None:
    if not webbrowser.open(replay.resolve().as_uri()):
        log.warning("found no browser; open %s yourself", replay)
