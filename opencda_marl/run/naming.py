"""From what the user named (a preset, a file, a run or a checkpoint) to a request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from opencda_marl import __version__
from opencda_marl.config import Config, load_config
from opencda_marl.config.presets import presets
from opencda_marl.config.stored import adopt, code_named_by, read_stored
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.run.request import Request
from opencda_marl.support.files import is_file
from opencda_marl.support.run_paths import RunPaths

WITH_SHIELD = "+shield"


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


def names_something(name: str, out: Path) -> bool:
    name = name.removesuffix(WITH_SHIELD)
    return is_file(name) or _run_named(name, out) is not None


def request_to_test(
    name: str, overrides: Sequence[str], out: Path, plugins: tuple[str, ...]
) -> Request:
    """Here a trained policy is meant, so a run comes before the preset of the same name."""
    plain = name if _run_named(name, out) else name.removesuffix(WITH_SHIELD)
    settings = [*overrides, "training=false", *["env.shield=true"] * (plain != name)]
    invocation = Invocation(plain, settings, out, None, None, False, False, plugins)
    if plain.endswith(".pth"):
        invocation = replace(invocation, scenario=None, checkpoint=Path(plain))
    request = request_for(invocation, runs_first=True)
    return (
        request
        if request.config.driver is None
        else replace(request, checkpoint=None, chain=request.checkpoint)
    )


def request_for(invocation: Invocation, *, runs_first: bool = False) -> Request:
    out = invocation.out.expanduser()
    checkpoint = invocation.checkpoint and invocation.checkpoint.expanduser()
    if invocation.resume and invocation.fresh:
        raise InputError("give --resume or --fresh, not both")
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is not a folder")
    if checkpoint is not None and not checkpoint.is_file() and not invocation.resume:
        raise CheckpointError(f"{checkpoint}: no such checkpoint file")
    config = _config(invocation, out, checkpoint, runs_first)
    return Request(config, out, checkpoint, invocation.resume, invocation.fresh, invocation.plugins)


def _config(invocation: Invocation, out: Path, checkpoint: Path | None, runs_first: bool) -> Config:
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
        stored["env"].pop("record_file", None)
        stored["env"].get("carla", {}).pop("host", None)
    elif (paths := _run_meant(invocation, scenario, out, runs_first)) is None:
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


def _run_meant(
    invocation: Invocation, scenario: str, out: Path, runs_first: bool
) -> RunPaths | None:
    """None if a config is meant."""
    if is_file(scenario):
        return None
    if runs_first or scenario not in presets():
        return _run_named(scenario, out)
    # Presets change between releases, so an earlier release's run resumes with its own config.
    run = _run_named(invocation.name or scenario, out) if invocation.resume else None
    try:
        release = run.read_metadata().get("platform", {}).get("opencda-marl") if run else None
    except CheckpointError:
        return None  # resuming reports it, and needs only the checkpoint
    return None if release in (None, __version__) else run


def _run_named(name: str, out: Path) -> RunPaths | None:
    usual = RunPaths(out, name)
    if Path(name).name == name and is_file(usual.metadata):
        return usual
    return next((run for run in RunPaths.all_under(out) if run.name == name), None)
