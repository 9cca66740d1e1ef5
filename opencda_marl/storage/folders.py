"""Claiming a run's folders without destroying what is in them."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from filelock import FileLock, Timeout

from opencda_marl.errors import InputError
from opencda_marl.support.files import atomic_write
from opencda_marl.support.notices import notice
from opencda_marl.support.run_paths import RunPaths

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


def require_writable(*folders: Path) -> None:
    """Fail early if results cannot be written there. The check creates no folder."""
    for folder in folders:
        try:
            nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
            TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(f"cannot write under {folder}: {error.strerror}") from error


@contextmanager
def locked(paths: RunPaths) -> Iterator[None]:
    """The operating system holds the lock, so a crash cannot leave it stuck."""
    lock = FileLock(paths.metrics.with_name(f".{paths.name}.lock"), fallback_to_soft=False)
    try:
        paths.metrics.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"another process is using the run '{paths.name}'; wait for it, or choose a --name"
        ) from error
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise InputError(f"cannot write under {paths.out}: {error.strerror}") from error
        raise InputError(
            f"the disk of {paths.out} cannot lock files, which keeps two runs from overwriting "
            "each other; choose an --out on a local disk"
        ) from error
    try:
        yield
    finally:
        lock.release()


def move_aside(paths: RunPaths, *, only_checkpoints: bool = False) -> RunPaths | None:
    """Give an earlier run a dated name, and return it; None if there was no earlier run."""
    if not any(folder.exists() for folder in paths.folders):
        return None
    dated = f"{paths.name}_{datetime.now():%Y%m%d-%H%M%S}"
    candidates = (replace(paths, name=f"{dated}-{n}" if n > 1 else dated) for n in count(1))
    aside = next(c for c in candidates if not any(folder.exists() for folder in c.folders))
    for folder, destination in zip(paths.folders, aside.folders, strict=True):
        if folder.exists() and (folder == paths.checkpoints or not only_checkpoints):
            folder.rename(destination)
    return aside


def make_room(paths: RunPaths, *, only_checkpoints: bool = False) -> None:
    """Move an earlier run aside for a user's own loop, which holds no lock and has no display."""
    with locked(paths):
        if (aside := move_aside(paths, only_checkpoints=only_checkpoints)) is not None:
            notice(f"the earlier run '{paths.name}' is now '{aside.name}'")


def write_new(stem: Path, by_suffix: Mapping[str, bytes]) -> list[Path]:
    """Write `stem + suffix` for each suffix, and number the stem if that name is taken.

    A suffix such as `/FILE` makes the stem a folder.
    """
    names = (f"{stem.name}_{number}" if number > 1 else stem.name for number in count(1))
    candidates = ([stem.parent / (name + suffix) for suffix in by_suffix] for name in names)
    stem.parent.mkdir(parents=True, exist_ok=True)
    paths = next(p for p in candidates if not any(map(Path.exists, p)) and _claim(p[0]))
    try:
        for path, content in zip(paths, by_suffix.values(), strict=True):
            with atomic_write(path) as file:
                file.write(content)
    except BaseException:
        for path in paths:
            path.unlink(missing_ok=True)
        raise
    return paths


def _claim(path: Path) -> bool:
    """Creating a file is atomic, so only one thread or process gets each name."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
