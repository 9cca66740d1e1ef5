"""From what the user named (a preset, a file, a run or a checkpoint) to a request."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from opencda_marl import __version__
from opencda_marl.config import Config, ConfigSource, resolve
from opencda_marl.config.overrides import Override, Overrides, read_overrides
from opencda_marl.config.presets import presets, shipped_policies
from opencda_marl.config.stored import Stored, without_local_keys
from opencda_marl.contracts.contest import ContestKind
from opencda_marl.errors import CheckpointError, InputError, suggest
from opencda_marl.runs.request import Request
from opencda_marl.storage.metadata import read_metadata
from opencda_marl.support.files import is_file
from opencda_marl.support.run_paths import RunPaths
from opencda_marl.worlds.kinds import KINDS

if TYPE_CHECKING:
    from opencda_marl.storage.checkpoint_file import Checkpoint

WITH_SHIELD = "+shield"
CHECKPOINT_SUFFIXES = (".pth", ".pt")

Tested: TypeAlias = "str | RunPaths | Checkpoint"


@dataclass(frozen=True)
class Invocation:
    scenario: ConfigSource | None
    overrides: Overrides = None
    out: Path = Path()
    name: str | None = None
    checkpoint: Path | None = None
    resume: bool = False
    fresh: bool = False
    plugins: tuple[str, ...] = ()


def request_for(invocation: Invocation, *, loaded: "Checkpoint | None" = None) -> Request:
    """`loaded` is its checkpoint, if the caller has already read that."""
    scenario, out = invocation.scenario, output_folder(invocation.out)
    file = invocation.checkpoint and invocation.checkpoint.expanduser()
    if file is None and _is_checkpoint(scenario):
        scenario, file = None, Path(str(scenario)).expanduser()
    elif file is None and (shipped := _shipped(scenario, out)):
        scenario, file = None, shipped
    if invocation.resume and invocation.fresh:
        raise InputError("give --resume or --fresh, not both")
    if file is not None and not (file.is_file() or loaded or invocation.resume):
        raise CheckpointError(f"{file}: no such checkpoint file")
    if scenario is None:
        if file is None:
            raise InputError("name a config, as in -t td3_simple_v4; 'list' shows the presets")
        loaded = loaded or _read(file)
        scenario = Stored(without_local_keys(loaded.config), file)
    elif isinstance(scenario, str) and not (is_file(scenario) or scenario in presets()):
        scenario = _stored_run(run) if (run := run_named(scenario, out)) else scenario
    overrides = read_overrides(invocation.overrides)
    if isinstance(scenario, Stored):  # a run or a lone checkpoint is tested unless told otherwise
        trains = invocation.resume or invocation.fresh
        first_weights = [] if trains else [Override.of("training.load_checkpoint", None)]
        overrides = [Override.of("MARL.training", trains), *first_weights, *overrides]

    def weights(draft: Config) -> Stored | None:
        nonlocal loaded
        if draft.trains and invocation.resume:
            return _resumed(draft.paths(out))
        request = Request(draft, out, file)
        if loaded is None and (request.checkpoint or not draft.trains):
            loaded = read_checkpoint(request)
        return None if loaded is None else loaded.stored

    config = resolve(scenario, overrides, weights, name=invocation.name, plugins=invocation.plugins)
    return Request(
        with_opponent_found(config, out),
        out,
        file,
        invocation.resume,
        invocation.fresh,
        invocation.plugins,
        loaded=None if config.trains else loaded,
    )


def request_to_test(
    name: Tested,
    overrides: Sequence[Override],
    out: Path,
    plugins: tuple[str, ...],
    loaded: "Checkpoint | None" = None,
) -> Request:
    """A test needs a trained policy, so here a run wins over a preset of the same name."""
    overrides = [*overrides, Override.of("MARL.training", False)]
    if isinstance(name, str):
        if name.endswith(WITH_SHIELD) and not run_named(name, out):
            name = name.removesuffix(WITH_SHIELD)
            overrides.append(Override.of("env.shield", True))
        name = name if is_file(name) else run_named(name, out) or name
    blank = Invocation(None, overrides, out, plugins=plugins)
    if isinstance(name, str):
        request = request_for(replace(blank, scenario=name), loaded=loaded)
    elif isinstance(name, RunPaths):
        stored = replace(blank, scenario=_stored_run(name), out=name.out)
        request = request_for(stored, loaded=loaded)
    else:
        request = request_for(replace(blank, checkpoint=name.source), loaded=name)
    if request.config.driver is None:
        return request
    return replace(request, checkpoint=None, subordinates_file=request.checkpoint)


def first_weights(draft: Config) -> Stored | None:
    """The `checkpoint` for `resolve` in a sweep or a search: that of `load_checkpoint`, if any."""
    file = Request(draft).checkpoint
    return None if file is None else _read(file).stored


def checkpoint_named(name: Tested, out: Path) -> "Checkpoint":
    """Reads a checkpoint file, or the best checkpoint of a run."""
    if isinstance(name, str) and is_file(name):
        return _read(Path(name))
    if not isinstance(name, str | RunPaths):
        return name
    if shipped := _shipped(name, out):
        return _read(shipped)
    if (run := run_named(name, out) if isinstance(name, str) else name) is None:
        if any(name in kind.drivers for kind in KINDS.values()):
            raise InputError(f"{name} is a rule, and has no weights to load or export")
        is_path = _is_checkpoint(name)
        raise CheckpointError(
            f"{name}: no such {'checkpoint file' if is_path else f'run under {out}'}"
        )
    return _read(run.best)


def with_opponent_found(config: Config, out: Path) -> Config:
    """A run that the config names as the other side becomes that run's best checkpoint."""
    kind = config.kind
    if not isinstance(kind, ContestKind):
        return config
    for key in kind.opponent_files.keys() & kind.run_keys:
        if is_file(name := kind.opponent_files[key]):
            continue
        if (run := run_named(name, out)) is None or not run.best.exists():
            known = [
                *(kind.report.baselines or ()),
                *(each.name for each in RunPaths.all_under(out)),
            ]
            raise InputError(
                f"env.{key} is {name!r}, which is not a script, a checkpoint file or a trained "
                f"run under {out}. {suggest(name, known)}"
            )
        config = config.with_env(**{key: str(run.best)})
    return config


def names_something(name: str, out: Path) -> bool:
    name = name.removesuffix(WITH_SHIELD)
    return is_file(name) or name in shipped_policies() or run_named(name, out) is not None


def config_file_named(name: Tested) -> str | None:
    """The name if it is a config file, and None for a preset, a run or a checkpoint."""
    file = name.removesuffix(WITH_SHIELD) if isinstance(name, str) else ""
    return file if is_file(file) and not _is_checkpoint(file) and file not in presets() else None


def run_named(name: str, out: Path) -> RunPaths | None:
    usual = RunPaths(out, name)
    if Path(name).name == name and is_file(usual.metadata):
        return usual
    return next((run for run in RunPaths.all_under(out) if run.name == name), None)


def output_folder(out: str | os.PathLike[str]) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be a path; got {out!r}")
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is not a folder")
    return folder


def _shipped(name: object, out: Path) -> Path | None:
    """A user's own file or run of that name wins."""
    if not isinstance(name, str) or name not in shipped_policies():
        return None
    return None if is_file(name) or run_named(name, out) else shipped_policies()[name]


def _is_checkpoint(name: object) -> bool:
    return isinstance(name, str | Path) and str(name).lower().endswith(CHECKPOINT_SUFFIXES)


def _read(file: Path) -> "Checkpoint":
    from opencda_marl.storage.checkpoint_file import Checkpoint

    return Checkpoint.read(file)


def read_checkpoint(request: Request) -> "Checkpoint | None":
    """Reads the checkpoint that a request names, or else its run's best, if there is one."""
    if request.checkpoint is not None and request.checkpoint != request.paths.best:
        return _read(request.checkpoint)
    if not request.paths.best.exists():
        return None
    from opencda_marl.core.marl.checkpoint import CheckpointManager

    return CheckpointManager(request.config, request.out).read("best")


def _stored_run(run: RunPaths) -> Stored:
    """A run's config under the run's present name, since it may have been moved aside."""
    if "config" not in (metadata := read_metadata(run)):
        raise CheckpointError(f"{run.metadata} holds no config")
    is_of_another_release = metadata.get("release") != __version__
    return Stored(metadata["config"] | {"name": run.name}, run.metadata, is_of_another_release)


def _resumed(run: RunPaths) -> Stored | None:
    try:
        return _stored_run(run)
    except CheckpointError:
        return None  # a run can resume without its metadata, and reports the damage then
