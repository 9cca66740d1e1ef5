"""From what the user named (a preset, a file, a run or a checkpoint) to a request."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from pydantic import ValidationError

from opencda_marl import __version__
from opencda_marl.config import Config, ConfigSource, load_config
from opencda_marl.config.loader import Trained
from opencda_marl.config.overrides import value_of
from opencda_marl.config.presets import presets
from opencda_marl.config.stored import adopt, code_named_by, read_stored, without_local_keys
from opencda_marl.contracts.contest import ContestKind
from opencda_marl.envs.kinds import BUILT_IN, KINDS
from opencda_marl.errors import CheckpointError, InputError, suggest
from opencda_marl.run.request import Request
from opencda_marl.support.files import is_file
from opencda_marl.support.plugins import is_reference
from opencda_marl.support.run_paths import RunPaths

if TYPE_CHECKING:
    from opencda_marl.core.marl.checkpoint_file import Checkpoint

WITH_SHIELD = "+shield"
CHECKPOINT_SUFFIXES = (".pth", ".pt")

Tested: TypeAlias = "str | RunPaths | Checkpoint"


@dataclass(frozen=True)
class Invocation:
    scenario: ConfigSource | None
    overrides: list[str]
    out: Path
    name: str | None
    checkpoint: Path | None
    resume: bool
    fresh: bool
    plugins: tuple[str, ...]


def request_for(invocation: Invocation, *, runs_first: bool = False) -> Request:
    if invocation.checkpoint is None and _is_checkpoint(invocation.scenario):
        invocation = replace(invocation, scenario=None, checkpoint=Path(str(invocation.scenario)))
    checkpoint = invocation.checkpoint and invocation.checkpoint.expanduser()
    if invocation.resume and invocation.fresh:
        raise InputError("give --resume or --fresh, not both")
    out = output_folder(invocation.out)
    if checkpoint is not None and not checkpoint.is_file() and not invocation.resume:
        raise CheckpointError(f"{checkpoint}: no such checkpoint file")
    config = _config(replace(invocation, out=out, checkpoint=checkpoint), runs_first)
    config = with_opponent_found(config, out)
    return Request(config, out, checkpoint, invocation.resume, invocation.fresh, invocation.plugins)


def request_to_test(
    name: Tested, overrides: Sequence[str], out: Path, plugins: tuple[str, ...]
) -> Request:
    """Here a trained policy is meant, so a run comes before the preset of the same name."""
    blank = Invocation(None, [*overrides, "training=false"], out, None, None, False, False, plugins)
    if isinstance(name, str):
        request = request_for(_with_name(blank, name), runs_first=True)
    elif isinstance(name, RunPaths):
        request = Request(_config_of_run(name, blank), name.out, plugins=plugins)
    else:
        config = _config_of_checkpoint(name, blank)
        request = Request(config, output_folder(out), name.source, plugins=plugins, loaded=name)
    request = replace(request, config=with_opponent_found(request.config, request.out))
    if request.config.driver is None:
        return request
    return replace(request, checkpoint=None, chain=request.checkpoint)


def requests_to_test(
    named: Mapping[str, Tested], overrides: Sequence[str], out: Path, plugins: tuple[str, ...]
) -> dict[str, Request]:
    """By label. A driver with no preset plays in the world of the first name that is not one."""
    if not named:
        raise InputError("name what to compare, as in: compare mappo traffic_light reservation")
    bare = {label: name for label, name in named.items() if _is_bare(name, out)}
    others = (name for label, name in named.items() if label not in bare or name in presets())
    host = next(others, None) or _first_preset_for(str(next(iter(bare.values()))))
    hosting = request_to_test(host, overrides, out, plugins)

    def request(label: str, name: Tested) -> Request:
        if name is host:
            return hosting
        if label in bare and _is_driver(str(name), hosting.config):
            return request_to_test(host, [*overrides, f"driver={name}"], out, plugins)
        return request_to_test(name, overrides, out, plugins)

    return {label: request(label, name) for label, name in named.items()}


class Against(NamedTuple):
    """A scenario key that the user varies."""

    key: str  # within `env`
    requests: Mapping[Any, Mapping[str, Request]]  # by its value, and then by label


def requests_along(
    varied: Sequence[str],
    named: Mapping[str, Tested],
    overrides: Sequence[str],
    out: Path,
    plugins: tuple[str, ...],
) -> Against | None:
    """With each of the overrides `varied` in turn."""
    by_value = {}
    for override in varied:
        requests = requests_to_test(named, [*overrides, override], out, plugins)
        if (value := value_of(override, next(iter(requests.values())).config.plain())) in by_value:
            raise InputError(f"--against has {override} twice; list each value once")
        by_value[value] = requests
    return Against(varied[0].partition("=")[0].removeprefix("env."), by_value) if varied else None


def checkpoint_named(name: Tested, out: Path) -> "Checkpoint":
    """A file, or a run's best."""
    from opencda_marl.core.marl.checkpoint_file import Checkpoint

    if isinstance(name, Checkpoint):
        return name
    if isinstance(name, str) and is_file(name):
        return Checkpoint.read(Path(name))
    if (run := run_named(name, out) if isinstance(name, str) else name) is None:
        is_path = _is_checkpoint(name)
        raise CheckpointError(
            f"{name}: no such {'checkpoint file' if is_path else f'run under {out}'}"
        )
    return Checkpoint.read(run.best)


def with_opponent_found(config: Config, out: Path) -> Config:
    """A run that the config names as the other side becomes that run's best checkpoint."""
    kind = config.kind
    if not isinstance(kind, ContestKind):
        return config
    for key in kind.opponent_files.keys() & kind.run_keys:
        if is_file(name := kind.opponent_files[key]):
            continue
        if (run := run_named(name, out)) is None or not run.best.exists():
            known = [*kind.baselines, *(each.name for each in RunPaths.all_under(out))]
            raise InputError(
                f"env.{key} is {name!r}, which is not a script, a checkpoint file or a trained "
                f"run under {out}. {suggest(name, known)}"
            )
        config = config.with_env(**{key: str(run.best)})
    return config


def names_something(name: str, out: Path) -> bool:
    name = name.removesuffix(WITH_SHIELD)
    return is_file(name) or run_named(name, out) is not None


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


def _is_checkpoint(name: object) -> bool:
    return isinstance(name, str | Path) and str(name).lower().endswith(CHECKPOINT_SUFFIXES)


def _is_bare(name: Tested, out: Path) -> bool:
    """Whether it can only be a preset or a driver."""
    if not isinstance(name, str):
        return False
    return is_reference(name) or (name.isidentifier() and not names_something(name, out))


def _is_driver(name: str, host: Config) -> bool:
    if name in presets():  # which are for the built-in worlds
        return name in host.kind.drivers and host.env.name not in BUILT_IN
    built_in = any(name in kind.drivers for kind in KINDS)
    return built_in or name in host.kind.drivers or is_reference(name)


def _first_preset_for(driver: str) -> str:
    kind = next((kind for kind in KINDS if driver in kind.drivers), KINDS[0])
    return str(kind(kind.Config.model_validate({})).first_preset)


def _with_name(invocation: Invocation, name: str) -> Invocation:
    if name.endswith(WITH_SHIELD) and not run_named(name, invocation.out):
        name = name.removesuffix(WITH_SHIELD)
        invocation = replace(invocation, overrides=[*invocation.overrides, "env.shield=true"])
    return replace(invocation, scenario=name)


def _config(invocation: Invocation, runs_first: bool) -> Config:
    if invocation.scenario is None:
        if invocation.checkpoint is None:
            raise InputError("name a config, as in -t td3_simple_v4; 'list' shows the presets")
        from opencda_marl.core.marl.checkpoint_file import Checkpoint

        return _config_of_checkpoint(Checkpoint.read(invocation.checkpoint), invocation)
    if (run := _run_meant(invocation, runs_first)) is not None:
        return _config_of_run(run, invocation)
    load = partial(load_config, invocation.scenario, invocation.overrides, name=invocation.name)
    config = load()
    trained = _weights_to_load(config, invocation)
    return load(trained=trained) if trained and trained.bears_on(config) else config


def _weights_to_load(config: Config, invocation: Invocation) -> Trained | None:
    """Those that the command tests, resumes or starts from."""
    if config.driver is not None or not config.kind.inherited_keys:
        return None
    if (
        file := Request(config, checkpoint=invocation.checkpoint).checkpoint
    ) and not invocation.resume:
        from opencda_marl.core.marl.checkpoint_file import Checkpoint

        return Checkpoint.read(file).trained
    if config.trains and not invocation.resume:
        return None
    try:
        metadata = config.paths(invocation.out).read_metadata()
        stored = read_stored(metadata["config"])
    except (CheckpointError, KeyError, ValidationError):
        return None  # whatever goes on to read the run reports it
    return Trained({} if config.trains else stored["env"], metadata.get("format_version", 1))


def _config_of_checkpoint(checkpoint: "Checkpoint", invocation: Invocation) -> Config:
    return _reloaded(without_local_keys(checkpoint.config), checkpoint.source, invocation)


def _config_of_run(run: RunPaths, invocation: Invocation) -> Config:
    try:
        stored = read_stored(run.read_metadata()["config"])
    except (KeyError, ValidationError) as error:
        raise CheckpointError(f"{run.metadata} holds no valid config") from error
    return _reloaded(stored, run.metadata, replace(invocation, name=invocation.name or run.name))


def _reloaded(stored: Mapping[str, Any], source: Path | None, invocation: Invocation) -> Config:
    """A run or a lone checkpoint brings its own config, and is evaluated unless told otherwise."""
    own = adopt(stored, [*code_named_by(invocation.overrides), *invocation.plugins], source)
    trains = invocation.resume or invocation.fresh
    if not trains:
        own["training"] = own["training"] | {"load_checkpoint": None}
    if any(text.startswith("driver=") for text in invocation.overrides):
        kept = own["env"].keys() - {key for kind in KINDS for key in kind.inherited_keys}
        own["env"] = {key: own["env"][key] for key in kept}  # those were the learner's
    load = partial(
        load_config, own, [f"training={trains}", *invocation.overrides], name=invocation.name
    )
    config, trained = load(), Trained(own["env"])
    tested = config.driver is None and not config.trains
    return load(trained=trained) if tested and trained.bears_on(config) else config


def _run_meant(invocation: Invocation, runs_first: bool) -> RunPaths | None:
    """None if a config is meant."""
    scenario, out = invocation.scenario, invocation.out
    if not isinstance(scenario, str) or is_file(scenario):
        return None
    if runs_first or scenario not in presets():
        return run_named(scenario, out)
    # Presets change between releases, so an earlier release's run resumes with its own config.
    run = run_named(invocation.name or scenario, out) if invocation.resume else None
    try:
        release = run.read_metadata().get("platform", {}).get("opencda-marl") if run else None
    except CheckpointError:
        return None  # resuming reports it, and needs only the checkpoint
    return None if release in (None, __version__) else run
