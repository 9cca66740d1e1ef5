"""The cache of compiled kernels.

numba notices an edit only in a kernel's own file, although it compiles in functions and constants
from other files. Each module's kernels are therefore kept in a folder that is named after the
source of the module and of all that it imports. Names are short digests, because Windows limits a
path to 260 characters.
"""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from platformdirs import user_cache_path

from opencda_marl.support.notices import notice

PACKAGE = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(rb"^from (%b[\w.]*) import (\([^)]*|.*)" % PACKAGE.name.encode(), re.MULTILINE)

log = logging.getLogger(__name__)


class _Locator:
    """Tells numba a kernel's folder. Its own locators add a folder of 50 characters."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._function, self._py_file = function, file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(cache_folder(self._function.__module__))

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> None:
        """No stamp is needed, because the folder's name changes with the source."""

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _SerialFiles(CompileResultCacheImpl):
    _locator_classes = (_Locator,)

    def get_filename_base(self, *parts: str) -> str:
        return _digest([type(self).__name__.encode(), super().get_filename_base(*parts).encode()])


class _ParallelFiles(_SerialFiles):
    """Gives other file names, because numba's index cannot tell a kernel's two variants apart."""


class SerialCache(FunctionCache):
    _impl_class = _SerialFiles

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel, or None if numba has to compile it."""
        try:
            return super().load_overload(signature, context)
        except Exception as error:  # a damaged pickle can raise almost anything
            log.debug("compiling %r again, since its cache is damaged: %r", self, error)
            self.flush()
            return None


class ParallelCache(SerialCache):
    _impl_class = _ParallelFiles


@cache
def cache_folder(module: str) -> Path | None:
    """The folder for a module's kernels, or None if none can be written. Deletes older ones."""
    if (root := _root()) is None:
        return None
    sources = sorted(_with_imports(module))
    folder = root / _digest([module.encode()]) / _digest(map(_source, sources))
    for outdated in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(outdated, ignore_errors=True)  # another process may be deleting it too
    return folder


@cache
def _root() -> Path | None:
    for folder in _candidates():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
        except OSError as error:
            log.debug("kernels cannot be kept in %s: %s", folder, error.strerror)
        else:
            return folder
    notice(
        "the simulator is compiled anew at each start; to keep it, set NUMBA_CACHE_DIR to a "
        "folder that can be written"
    )
    return None


def _candidates() -> Iterator[Path]:
    install = _digest([os.fsencode(PACKAGE)])
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, install)
    yield PACKAGE / "__pycache__" / "kernels"
    users = user_cache_path("opencda-marl", appauthor=False)
    if users.is_absolute():  # it is relative if the user has no home folder
        yield users / install


def _with_imports(module: str) -> set[str]:
    """A module, and every module of this package that it imports directly or indirectly."""
    found, unread = set(), [module]
    while unread:
        if (name := unread.pop()) not in found:
            found.add(name)
            unread += _imports(name)
    return found


@cache
def _imports(module: str) -> list[str]:
    named = []
    for origin, names in _IMPORT.findall(_source(module)):
        # What is imported from a package may be a module of it.
        named += [origin, *(origin + b"." + name for name in re.findall(rb"\w+", names))]
    return [name for name in map(bytes.decode, named) if _source(name)]


@cache
def _source(module: str) -> bytes:
    """A module's source, which is empty if there is no such module."""
    stem = PACKAGE.parent.joinpath(*module.split("."))
    files = stem.with_suffix(".py"), stem / "__init__.py"
    return b"".join(file.read_bytes() for file in files if file.is_file())


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]
