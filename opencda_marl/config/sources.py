"""The layers of a preset, a file or a mapping, with those of its bases."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from opencda_marl.config.foreign import implied_base
from opencda_marl.config.layers import Layer
from opencda_marl.config.presets import find_config, is_preset
from opencda_marl.config.stack import Rank
from opencda_marl.config.yaml_reader import read_file
from opencda_marl.errors import ConfigError
from opencda_marl.support.files import is_file
from opencda_marl.support.plugins import Reference, map_references
from opencda_marl.worlds.kinds import KINDS

MAX_BASES = 20

_FILES = {
    *(("env", key) for kind in KINDS.values() for key in kind.input_files),
    ("training", "load_checkpoint"),
}
_FILES_OR_NAMES = [("env", key) for kind in KINDS.values() for key in getattr(kind, "run_keys", ())]


class Source(NamedTuple):
    layer: Layer
    rank: Rank
    folder: Path = Path()  # where the files that it names are looked for first


def read_sources(source: Mapping[str, Any] | Path | str) -> list[Source]:
    """The deepest base comes first, and the source itself last."""
    if isinstance(source, Mapping):
        chain, named, path = [Source(Layer.of(source, "config"), Rank.FILE)], [], Path("config")
    else:
        chain = [_read(path := find_config(source))]
        named = [Source(Layer.of({"name": path.stem}, str(path)), Rank.PRESET)]
    seen: set[Path] = set()
    layer = chain[0].layer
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
        chain.append(_read(path))
        (layer := chain[-1].layer).values.pop("name", None)  # a derived config is a run of its own
    return [*named, *reversed(chain)]


def _read(path: Path) -> Source:
    return Source(read_file(path), Rank.PRESET if is_preset(path) else Rank.FILE, path.parent)


def with_paths_found(layer: Layer, folder: Path) -> Layer:
    """Looks for each named file beside the config first, and then in the working directory."""

    def found(reference: Reference) -> Reference:
        file = Path(os.path.expanduser(reference.file))  # noqa: PTH111 (never raises)
        return Reference(
            str((folder / file if is_file(folder / file) else file).absolute()), reference.name
        )

    for key in layer.values.keys() - {"name", "description", "_base_"}:
        layer.values[key] = map_references(layer.values[key], found)
    for path in _FILES:
        file = layer.get(path)
        is_name = path in _FILES_OR_NAMES and not Path(str(file)).suffix
        if isinstance(file, str) and not is_name and is_file(folder / file):
            layer.get(path[:-1])[path[-1]] = str(folder / file)
    if isinstance(maps := layer.get(("training", "mix", "map")), list):
        maps[:] = [
            str(folder / m) if isinstance(m, str) and is_file(folder / m) else m for m in maps
        ]
    return layer
