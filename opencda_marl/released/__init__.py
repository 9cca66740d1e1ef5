"""Keeps every released name working from its old path. `table` says where each is now.

Nothing in the package imports an old path, so the table can be ignored when reading the rest.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from opencda_marl.released.table import MEMBERS, MODULES, NAMES

_PREFIX = "opencda_marl."


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        module = name.removeprefix(_PREFIX)
        if module in MODULES:
            return ModuleSpec(name, _MovedLoader(name, MODULES[module]))
        if module not in NAMES and not _classes_in(module):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.origin is not None:
            spec.loader = _AliasingLoader(name, spec.origin)
        return spec


class _MovedLoader(SourceFileLoader):
    """The old path gives the very module that the new one does, so patching one patches both."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = import_module(_PREFIX + self.path)


class _AliasingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        path, namespace = self.name.removeprefix(_PREFIX), vars(module)
        namespace["__getattr__"] = partial(_moved_name, path, namespace.get("__getattr__"))
        for cls in _classes_in(path):
            for old, new in _pairs(MEMBERS[f"{path}.{cls}"]):
                setattr(namespace[cls], old, _RenamedMember(new))


class _RenamedMember:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> object:
        # A field with no default is not on its class.
        return (
            getattr(owner, self._name, self) if instance is None else getattr(instance, self._name)
        )

    def __set__(self, instance: object, value: object) -> None:
        setattr(instance, self._name, value)


def _moved_name(module: str, own_getattr: object, name: str) -> object:
    for home, names in NAMES.get(module, {}).items():
        if new := dict(_pairs(names)).get(name):
            return getattr(import_module(_PREFIX + home), new)
    if callable(own_getattr):
        return own_getattr(name)
    raise AttributeError(f"module {_PREFIX + module!r} has no attribute {name!r}")


def _classes_in(module: str) -> list[str]:
    return [cls for home, _, cls in (key.rpartition(".") for key in MEMBERS) if home == module]


def _pairs(names: str) -> list[tuple[str, str]]:
    return [(word.partition(">")[0], word.rpartition(">")[2]) for word in names.split()]


def install() -> None:
    sys.meta_path.insert(0, _Finder())
