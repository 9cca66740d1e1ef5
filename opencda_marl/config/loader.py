"""From a preset, file or mapping, plus overrides, to a validated config."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from opencda_marl.config.layers import Layer
from opencda_marl.config.presets import find_config
from opencda_marl.config.schema import Config
from opencda_marl.config.spellings import translate
from opencda_marl.config.validation import validate
from opencda_marl.config.yaml_reader import read_file, read_override
from opencda_marl.errors import ConfigError

ConfigSource = Config | Mapping[str, Any] | Path | str

_MIX = ("training", "mix")


def load_config(
    source: ConfigSource, overrides: Sequence[str] = (), *, name: str | None = None
) -> Config:
    """`source` is a preset name, a path, or a mapping of the whole file or its `MARL` part."""
    if isinstance(source, Config):
        if not overrides and name is None:
            return source
        source = source.plain()
    stack = Layer()
    for layer in (*_source_layers(source), *map(read_override, overrides)):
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
    chain, seen = [top], set()
    while (base := chain[-1].values.pop("_base_", None)) is not None:
        where = chain[-1].origin(("_base_",))
        try:
            path = find_config(str(base), folder)
        except ConfigError as error:
            raise ConfigError(f"{where}: _base_: {error}") from error
        if path.resolve() in seen:
            raise ConfigError(f"{where}: _base_ goes round in a circle through {path}")
        seen.add(path.resolve())
        chain.append(read_file(path))
        chain[-1].values.pop("name", None)  # a derived config is a run of its own
        folder = path.parent
    yield from reversed(chain)


def _stack(stack: Layer, layer: Layer) -> None:
    """Setting an `env` key takes it out of the inherited mix; an empty mix clears it."""
    env, inherited_mix, training = layer.get(("env",)), stack.get(_MIX), layer.get(_MIX[:1])
    if isinstance(env, dict) and isinstance(inherited_mix, dict):
        for key in env:
            inherited_mix.pop(key, None)
    if isinstance(training, dict) and training.get("mix", ...) in (None, {}):
        training["mix"] = {}
        if isinstance(inherited_mix, dict):
            inherited_mix.clear()
    stack.update(layer)
