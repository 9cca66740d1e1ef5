"""Finding a config, or a policy that comes with the package, by name."""

import os
from pathlib import Path

from opencda_marl.errors import ConfigError, suggest
from opencda_marl.support.files import is_file

SUFFIXES = (".yaml", ".yml")

_PACKAGE = Path(__file__).resolve().parents[1]


def _folder() -> Path:
    """A wheel carries the presets inside the package; a checkout has them in configs/marl."""
    packaged = _PACKAGE / "presets"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "configs" / "marl"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_folder().iterdir()) if path.suffix in SUFFIXES}


def shipped_policies() -> dict[str, Path]:
    """The checkpoints that come with the package, trained."""
    return {path.stem: path for path in sorted((_PACKAGE / "trained").glob("*.pth"))}


def is_preset(path: Path) -> bool:
    return path.resolve().parent == _folder()


def find_config(name: str | Path, relative_to: Path = Path()) -> Path:
    known = presets()
    if name in known:
        return known[str(name)]
    path = relative_to / os.path.expanduser(name)  # noqa: PTH111 (never raises)
    for candidate in (path, Path(name)):
        if is_file(candidate):
            return candidate
    if path.suffix in SUFFIXES and str(name) == path.name and path.stem in known:
        return known[path.stem]
    if path.suffix in SUFFIXES or len(Path(name).parts) > 1:
        raise ConfigError(f"{path}: no such config file")
    raise ConfigError(
        f"unknown preset '{name}'. {suggest(str(name), [*known, *shipped_policies()])}"
    )
