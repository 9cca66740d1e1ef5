"""Writing files so that neither a crash nor a power cut loses what was saved."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

PARTIAL_FILES = ".*.partial"  # what a kill during `atomic_write` leaves

# On a cluster's worker, this maps each path that a config names to the worker's copy of the file.
STAND_INS: dict[str, Path] = {}


def located(path: str | Path) -> Path:
    """Where the file is that a user's path names, with `~` expanded."""
    # `Path.expanduser` and `Path.is_file` raise for some paths, and `os.path` does not.
    return STAND_INS.get(str(Path(path))) or Path(os.path.expanduser(path))  # noqa: PTH111


def version_of(path: Path) -> tuple[int, ...] | None:
    """A value that changes whenever the file does, for use as the key of a cache."""
    saved = path.stat() if is_file(path) else None
    return saved and (saved.st_ino, saved.st_mtime_ns, saved.st_size)


def is_file(path: str | Path) -> bool:
    return os.path.isfile(located(path))  # noqa: PTH113


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Write a file so that a crash leaves either the old version or the whole new one."""
    partial = path.with_name(f".{path.name}.partial")
    with path_in_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            if partial.exists():
                partial.unlink()
        _sync_folder(path.parent)


@contextmanager
def appending(path: Path) -> Iterator[IO[bytes]]:
    with path_in_errors(path):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            yield file


def sync(path: Path) -> None:
    if path.exists():
        with appending(path) as file:
            os.fsync(file.fileno())


@contextmanager
def path_in_errors(path: Path) -> Iterator[None]:
    """Add the path to an OSError, because a failed write does not name its file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _sync_folder(folder: Path) -> None:
    """A rename lasts only once its folder is on the disk. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network disks cannot sync
                raise
        finally:
            os.close(descriptor)
