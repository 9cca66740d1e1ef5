"""The default command, which trains and tests, and `export`."""

import json
import logging
import time
import webbrowser
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opencda_marl import api
from opencda_marl.cli.display import open_display
from opencda_marl.cli.exits import stdout_to_stderr
from opencda_marl.cli.summary import show_result
from opencda_marl.config import resolve
from opencda_marl.errors import InputError
from opencda_marl.runs.naming import Invocation, request_for
from opencda_marl.runs.traffic.outputs import export_roads
from opencda_marl.runs.watching import require_replayable, watch

_FORMATS = {".xodr": ("opendrive", "OpenDRIVE"), ".xml": ("sumo", "SUMO")}

log = logging.getLogger(__name__)


def run_command(
    invocation: Invocation, as_json: bool, *, record: bool = False, gui: bool = False
) -> None:
    started = time.perf_counter()
    with stdout_to_stderr(as_json):
        request = request_for(invocation)
    if record or gui:
        require_replayable(request.config)
    level = request.config.logging.level
    if level == "debug":
        logging.getLogger("opencda_marl").setLevel(logging.DEBUG)
    log.debug("config: %s", json.dumps(request.config.plain()))
    with open_display(as_json, quiet=level not in ("debug", "info")) as display:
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
        show_result(request, result, wall_s, replay, invocation)
    if gui and replay:
        open_in_browser(replay)


def export_junction(overrides: list[str], out: Path, as_json: bool) -> None:
    if names := [word for word in overrides if "=" not in word]:
        raise InputError(f"to export the policy {names[0]}, add --onnx")
    written = export_roads(resolve("vanilla", overrides), out)
    found = {"opendrive": None} | {_FORMATS[path.suffix][0]: str(path) for path in written}
    lines = (f"{_FORMATS[path.suffix][1] + ':':11}{path}" for path in written)
    print(json.dumps(found) if as_json else "\n".join(lines))


def export_policy(
    words: list[str], out: Path, plugins: Sequence[str], as_json: bool, unshielded: bool
) -> None:
    if len(words) != 1:
        raise InputError("--onnx takes one trained run or checkpoint, as in: export mappo --onnx")
    with stdout_to_stderr(as_json):
        written = api.export(words[0], out=out, plugins=plugins, unshielded=unshielded)
    if as_json:
        print(json.dumps(written, default=str))
        return
    for files in written.get("teams", {"": written}).values():
        print(f"Model:       {files['onnx']}\nDescription: {files['description']}")


def open_in_browser(replay: Path) -> None:
    if not webbrowser.open(replay.resolve().as_uri()):
        log.warning("found no browser; open %s yourself", replay)
