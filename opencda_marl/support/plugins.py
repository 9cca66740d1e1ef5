"""Users' own code, named in a config as `file.py:Name`."""

import hashlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any, NamedTuple

from opencda_marl.errors import ConfigError, suggest
from opencda_marl.support.files import located

_IMPORT = re.compile(r"^\s*(?:from|import) ([\w., ]+?)(?: import\b|\s*(?:#|$))", re.MULTILINE)
_REFERENCE = re.compile(r"(.+\.py):(\w+)")


class Reference(NamedTuple):
    file: str
    name: str

    @classmethod
    def parse(cls, text: Any) -> "Reference | None":
        match = _REFERENCE.fullmatch(text.strip()) if isinstance(text, str) else None
        return cls(match[1], match[2]) if match else None

    def without_folder(self) -> "Reference":
        """The reference with only the file's name, from a Windows or a POSIX path."""
        return Reference(PureWindowsPath(self.file).name, self.name)

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


def is_reference(text: Any) -> bool:
    return Reference.parse(text) is not None


def short_name(text: str) -> str:
    return map_references(text, Reference.without_folder)


def map_references(value: Any, change: Callable[[Reference], Reference]) -> Any:
    """A copy of nested settings with every reference changed, in keys too."""
    if isinstance(value, dict):
        return {map_references(k, change): map_references(v, change) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [map_references(item, change) for item in value]
    reference = Reference.parse(value)
    return str(change(reference)) if reference else value


def references_in(value: Any) -> list[Reference]:
    found: list[Reference] = []

    def collect(reference: Reference) -> Reference:
        found.append(reference)
        return reference

    map_references(value, collect)
    return found


def load_plugin(text: str) -> Any:
    """Import the file, and return the object that the reference names."""
    reference = Reference.parse(text)
    if reference is None:
        raise ConfigError(f"'{text}' does not name code; write it as file.py:Name")
    module = _import(located(reference.file).resolve())
    if not hasattr(module, reference.name):
        names = [name for name in vars(module) if not name.startswith("_")]
        raise ConfigError(
            f"{reference.file} has no '{reference.name}'. {suggest(reference.name, names)}"
        )
    return getattr(module, reference.name)


def describe_failure(error: BaseException) -> str:
    """An exception from a user's code on one line, with the last place in their file."""
    files = {module.__file__ for name, module in list(sys.modules.items()) if _is_plugin(name)}
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in files]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"


def _is_plugin(module_name: str) -> bool:
    return module_name.startswith("opencda_plugin_")


def with_local_imports(plugin: Path) -> list[Path]:
    """A plugin's file, and the files beside it that it imports, however indirectly."""
    found = [plugin]
    for file in found:  # the list grows as imports are found
        for imported in _IMPORT.findall(file.read_text("utf-8", "replace")):
            named = (plugin.with_name(f"{name}.py") for name in re.findall(r"\w+", imported))
            found += [each for each in named if each.is_file() and each not in found]
    return found


def _import(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot import {path}: {error.strerror}") from error
    # The name depends on the content, so an edited file loads again and `random.py` hides nothing.
    name = f"opencda_plugin_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # so that it can import the files beside it, as a script can
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        cause = describe_failure(error)
        del sys.modules[name]
        raise ConfigError(f"cannot import {path}: {cause}") from error
    finally:
        sys.path.remove(str(path.parent))
    return module
