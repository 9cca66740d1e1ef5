"""From a preset, file or mapping, plus overrides, to a validated config."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.presets import find_config
from opencda_marl.config.schema import Config
from opencda_marl.config.spellings import translate
from opencda_marl.config.validation import validate
from opencda_marl.config.yaml_reader import read_file, read_override
from opencda_marl.core.plugins import Reference, map_references, short_name
from opencda_marl.core.settings import keyword
from opencda_marl.envs.battle.config import CHECKPOINT_KEYS
from opencda_marl.errors import ConfigError

ConfigSource = Config | Mapping[str, Any] | Path | str

_MIX = ("training", "mix")
_OF_ONE_WORLD = ("features", "context_features", "bins")
_WHO_PLAYS_RED = [("env", key) for key in ("red", *CHECKPOINT_KEYS)]


def load_config(
    source: ConfigSource, overrides: Sequence[str] = (), *, name: str | None = None
) -> Config:
    """`source` is a preset name, a path, or a mapping of the whole file or its `MARL` part."""
    if isinstance(source, Config):
        if not overrides and name is None:
            return source
        source = source.plain()
    stack = Layer()
    typed = (_anchored(read_override(override), Path()) for override in overrides)
    for layer in (*_source_layers(source), *typed):
        _stack(stack, translate(layer))
    if name is not None:
        stack.put(("name",), name, "--name")
    return validate(stack)


def _source_layers(source: Mapping[str, Any] | Path | str) -> Iterator[Layer]:
    """The layers of a source, bases first."""
    if isinstance(source, Mapping):
        top, folder = Layer.of(source, "config"), Path()
    else:
        path = find_config(source)
        top, folder = read_file(path), path.parent
        yield Layer.of({"name": path.stem}, str(path))
    chain, seen = [_anchored(top, folder)], set()
    while (base := chain[-1].values.pop("_base_", None)) is not None:
        where = chain[-1].origin(("_base_",))
        try:
            path = find_config(str(base), folder)
        except ConfigError as error:
            raise ConfigError(f"{where}: _base_: {error}") from error
        if path.resolve() in seen:
            raise ConfigError(f"{where}: _base_ goes round in a circle through {path}")
        seen.add(path.resolve())
        chain.append(_anchored(read_file(path), path.parent))
        chain[-1].values.pop("name", None)  # a derived config is a run of its own
        folder = path.parent
    yield from reversed(chain)


def _anchored(layer: Layer, folder: Path) -> Layer:
    """Find code and checkpoints beside the config that names them, or else from here."""

    def anchor(reference: Reference) -> Reference:
        file = Path(reference.file).expanduser()
        return Reference(
            str((folder / file if (folder / file).exists() else file).absolute()), reference.name
        )

    for key in layer.values.keys() - {"name", "description", "_base_"}:
        layer.values[key] = map_references(layer.values[key], anchor)
    for key in CHECKPOINT_KEYS:
        path = layer.get(("env", key))
        if isinstance(path, str) and path and os.path.isfile(folder / path):  # noqa: PTH113
            layer.values["env"][key] = str(folder / path)
    return layer


def _forget_what_no_longer_applies(stack: Layer, layer: Layer) -> None:
    """So that one word swaps the world, the algorithm or the opponent of a preset."""
    obsolete: list[KeyPath] = []
    if _replaces(stack, layer, ("MARL", "algorithm"), "td3"):
        obsolete += [("MARL", "state_dim"), ("MARL", "custom")]
    if _replaces(stack, layer, ("env", "name"), "intersection"):
        env = stack.get(("env",))
        obsolete += [
            ("env", key) for key in (env if isinstance(env, dict) else ()) if key != "num_worlds"
        ]
        obsolete += [_MIX, ("MARL", "state_dim"), ("MARL", "action_dim")]
        obsolete += [("MARL", name, key) for name in (*SECTIONS, "custom") for key in _OF_ONE_WORLD]
    if any(layer.get(path) for path in _WHO_PLAYS_RED):
        obsolete += [*_WHO_PLAYS_RED, (*_MIX, "red")]
    for path in obsolete:
        if stack.get(path) is not None:
            stack.pop(path)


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
