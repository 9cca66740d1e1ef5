"""From a preset, file or mapping, plus overrides, to a validated config."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.presets import as_released, find_config, is_in_preset
from opencda_marl.config.requirements import validate_and_raise
from opencda_marl.config.schema import Config
from opencda_marl.config.spellings import implied_base, translate
from opencda_marl.config.yaml_reader import read_file, read_override
from opencda_marl.contracts.settings import keyword
from opencda_marl.envs.kinds import DEFAULT_WORLD, KINDS
from opencda_marl.errors import ConfigError
from opencda_marl.support.files import is_file
from opencda_marl.support.plugins import Reference, map_references, short_name

ConfigSource = Config | Mapping[str, Any] | Path | str

MAX_BASES = 20

_MIX = ("training", "mix")
_OF_ONE_WORLD = ("features", "context_features", "bins")
# Setting one key of a group clears the others beneath it.
_ALTERNATIVES = (
    *(keys for kind in KINDS for keys in kind.alternatives),
    ("training.total_timesteps", "training.total_episodes"),
    ("MARL.mappo.batch_size", "MARL.mappo.num_mini_batch"),
)
ENV_FILES = tuple(key for kind in KINDS for key in kind.input_files)
_FILES = [*(("env", key) for key in ENV_FILES), ("training", "load_checkpoint")]
_FILES_OR_NAMES = [("env", key) for kind in KINDS for key in getattr(kind, "run_keys", ())]

log = logging.getLogger(__name__)


class Trained(NamedTuple):
    env: Mapping[str, Any]
    format_version: int | None = None  # of the file that the weights come from

    def bears_on(self, config: Config) -> bool:
        """Whether the config has to be loaded again, with these weights in mind."""
        return self.format_version == 1 or config.inheriting(self.env).env != config.env


def load_config(
    source: ConfigSource,
    overrides: Sequence[str] = (),
    *,
    name: str | None = None,
    trained: Trained | None = None,
) -> Config:
    """`source` is a preset name, a path, or a mapping of the whole file or its `MARL` part.

    `trained` describes the weights that the config will be used with, if there are any.
    """
    if isinstance(source, Config):
        if not overrides and name is None:
            return source
        source = source.plain()
    sources = [
        *_source_layers(source, released=trained is not None and trained.format_version == 1),
        *((read_override(text), Path()) for text in overrides),
    ]
    translation, stack = translate([layer for layer, _ in sources]), Layer()
    for layer, (_, folder) in zip(translation.layers, sources, strict=True):
        _stack(stack, _anchored(layer, folder))
    if name is not None:
        stack.put(("name",), name, "--name")
    translation.defaults.update(stack)
    config = validate_and_raise(translation.defaults, trained.env if trained else None)
    config = _with_usual_episodes(config, translation.defaults)
    if translation.unused:
        keys = ", ".join(translation.unused)
        log.warning("these keys have no effect here: %s", keys, extra={"label": "notice"})
    return config


def _with_usual_episodes(config: Config, stack: Layer) -> Config:
    """A stored config holds the default like any other value, and that is no choice either."""
    path, default = ("evaluation", "episodes"), type(config.evaluation)().episodes
    is_stored = stack.origin(path) == "config" and stack.get(path) == default
    unchosen = stack.get(path) is None or is_in_preset(stack.origin(path)) or is_stored
    if not (unchosen and (episodes := config.kind.usual_episodes)):
        return config
    evaluation = config.evaluation.model_copy(update={"episodes": episodes})
    return config.model_copy(update={"evaluation": evaluation})


def _source_layers(
    source: Mapping[str, Any] | Path | str, released: bool
) -> Iterator[tuple[Layer, Path]]:
    """The layers of a source, bases first, each with its file's folder."""

    def read(path: Path) -> Layer:
        return read_file(as_released(path) if released else path)

    if isinstance(source, Mapping):
        layer, path = Layer.of(source, "config"), Path("config")
    else:
        layer = read(path := find_config(source))
        yield Layer.of({"name": path.stem}, str(path)), path.parent
    chain = [(layer, path.parent)]
    seen: set[Path] = set()
    while (base := layer.values.pop("_base_", None) or implied_base(layer, path.stem)) is not None:
        where = layer.origin(("_base_",))
        try:
            path = find_config(str(base), path.parent)
        except ConfigError as error:
            raise ConfigError(f"{where}: _base_: {error}") from error
        if path.resolve() in seen:
            raise ConfigError(f"{where}: _base_ goes round in a circle through {path}")
        if len(seen) == MAX_BASES:
            raise ConfigError(f"{where}: _base_ goes over the limit of {MAX_BASES} files")
        seen.add(path.resolve())
        chain.append((layer := read(path), path.parent))
        layer.values.pop("name", None)  # a derived config is a run of its own
    yield from reversed(chain)


def _anchored(layer: Layer, folder: Path) -> Layer:
    """Find code and checkpoints beside the config that names them, or else from here."""

    def anchor(reference: Reference) -> Reference:
        file = Path(os.path.expanduser(reference.file))  # noqa: PTH111 (never raises)
        return Reference(
            str((folder / file if is_file(folder / file) else file).absolute()), reference.name
        )

    for key in layer.values.keys() - {"name", "description", "_base_"}:
        layer.values[key] = map_references(layer.values[key], anchor)
    for path in _FILES:
        file = layer.get(path)
        is_name = path in _FILES_OR_NAMES and not Path(str(file)).suffix
        if isinstance(file, str) and not is_name and is_file(folder / file):
            layer.get(path[:-1])[path[-1]] = str(folder / file)
    return layer


def _forget_what_no_longer_applies(stack: Layer, layer: Layer) -> None:
    """So that one word swaps the world, the algorithm or the opponent of a preset."""
    obsolete: list[KeyPath] = []
    if _replaces(stack, layer, ("MARL", "algorithm"), "td3"):
        obsolete += [("MARL", "state_dim"), ("MARL", "custom")]
    if _replaces(stack, layer, ("env", "name"), DEFAULT_WORLD):
        env = stack.get(("env",))
        obsolete += [
            ("env", key) for key in (env if isinstance(env, dict) else ()) if key != "num_worlds"
        ]
        obsolete += [_MIX, ("training", "self_play"), ("MARL", "state_dim"), ("MARL", "action_dim")]
        obsolete += [("MARL", name, key) for name in (*SECTIONS, "custom") for key in _OF_ONE_WORLD]
    for key, other in (pair for kind in KINDS for pair in kind.dependent_keys.items()):
        own_env, earlier = layer.get(("env",)), stack.get(("env", other))
        if earlier and isinstance(own_env, dict) and own_env.get(other, earlier) != earlier:
            obsolete.append(("env", key))
    for keys in _ALTERNATIVES:
        paths = [tuple(key.split(".")) for key in keys]
        given = [path for path in paths if layer.get(path) not in (None, "")]
        obsolete += [path for path in paths if given and path not in given]
    for kind in KINDS:
        obsolete += [
            ("env", key) for key, of in kind.dependent_keys.items() if ("env", of) in obsolete
        ]
    obsolete += _no_longer_possible(layer)
    for path in obsolete:
        if stack.get(path) is not None:
            stack.pop(path)


def _no_longer_possible(layer: Layer) -> Iterator[KeyPath]:
    """What MAPPO cannot keep of a preset, beside a setting of the user's."""
    mappo = "MARL", "mappo"
    if layer.get((*mappo, "init_std")) is not None:
        yield (*mappo, "speed_changes_mps")
    if layer.get((*mappo, "share_policy")) not in (None, True):
        yield (*mappo, "share_trunk")


def _replaces(stack: Layer, layer: Layer, path: KeyPath, default: str) -> bool:
    was, now = (
        keyword(short_name(str(name))) for name in (stack.get(path) or default, layer.get(path))
    )
    return layer.get(path) is not None and was != now


def _stack(stack: Layer, layer: Layer) -> None:
    """Setting an `env` key takes it out of the inherited mix; an empty mix clears it."""
    _forget_what_no_longer_applies(stack, layer)
    env, inherited_mix, training = layer.get(("env",)), stack.get(_MIX), layer.get(_MIX[:1])
    if isinstance(env, dict) and isinstance(inherited_mix, dict):
        for key in env:
            inherited_mix.pop(key, None)
    if isinstance(training, dict) and training.get("mix", ...) in (None, {}):
        training["mix"] = {}
        if isinstance(inherited_mix, dict):
            inherited_mix.clear()
    stack.update(layer)
