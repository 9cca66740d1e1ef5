"""The commands that the end of a run suggests."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from opencda_marl.config.overrides import read_overrides
from opencda_marl.runs.naming import Invocation
from opencda_marl.runs.request import Request
from opencda_marl.worlds import DEFAULT_WORLD


def next_commands(request: Request, invocation: Invocation, *, crashed: bool) -> dict[str, str]:
    """Each command by its purpose."""
    program, config = _program(), request.config
    code = [word for file in dict.fromkeys(request.trusted_code) for word in ("--plugin", file)]
    suggested = dict(_suggested(request, code))
    if crashed:
        watch = ["watch", *_same_test(request, invocation), *code, "--crash", "0"]
        suggested = {"The first crash": watch} | suggested
    out = [] if request.out == Path() else ["--out", str(request.out)]
    commands = {purpose: [*program, *words, *out] for purpose, words in suggested.items()}
    if config.driver is None and request.paths.tensorboard.exists():
        logs = str(request.paths.tensorboard.parent)
        commands["The learning curves"] = [*_python(), "-m", "tensorboard.main", "--logdir", logs]
    return {purpose: shlex.join(words) for purpose, words in commands.items()}


def _same_test(request: Request, invocation: Invocation) -> list[str]:
    """The name and the overrides with which `watch` plays the episodes of this test."""
    if request.config.trains:
        return [request.config.name]
    overrides = [
        str(o) for o in read_overrides(invocation.overrides) if o.key.split(".")[-1] != "training"
    ]
    name = str(invocation.scenario or invocation.checkpoint)
    if request.config.driver is None and (invocation.name or invocation.checkpoint):
        name = str(invocation.checkpoint or invocation.name)
    return [name, *overrides]


def _suggested(request: Request, code: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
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
