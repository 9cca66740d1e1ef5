"""Keeping a copy of a run's folders on a machine that shares no disk with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from opencda_marl.errors import RunError
from opencda_marl.support.files import atomic_write


@dataclass(frozen=True)
class Changes:
    """Paths are relative to `--out`."""

    written: dict[str, bytes]
    removed: list[str]

    def apply(self, out: Path) -> None:
        """In an order that leaves a run that can be resumed, wherever it is cut off."""
        for name in sorted(self.written, key=_order):
            with atomic_write(_under(out, name)) as file:
                file.write(self.written[name])
        for name in self.removed:
            _under(out, name).unlink(missing_ok=True)


class Watcher:
    """Reports what has changed in some folders since it last looked."""

    def __init__(self, out: Path, folders: Iterable[Path]) -> None:
        self._out, self._folders = out, list(folders)
        self._seen: dict[str, tuple[int, ...]] = {}

    def changes(self) -> Changes:
        files = (
            path for folder in self._folders for path in folder.rglob("[!.]*") if path.is_file()
        )
        now = {path.relative_to(self._out).as_posix(): _version(path) for path in files}
        changed = [name for name, version in now.items() if self._seen.get(name) != version]
        removed, self._seen = sorted(self._seen.keys() - now.keys()), now
        return Changes({name: (self._out / name).read_bytes() for name in changed}, removed)


def _version(path: Path) -> tuple[int, ...]:
    found = path.stat()
    return found.st_ino, found.st_mtime_ns, found.st_size


def _order(name: str) -> tuple[bool, bool]:
    """Rows before the checkpoint that counts on them, and that before the word that all is done."""
    return name.endswith("metadata.json"), name.endswith("latest_checkpoint.pth")


def _under(out: Path, name: str) -> Path:
    path = out.joinpath(*PurePosixPath(name).parts)
    if ".." in path.parts[len(out.parts) :] or not path.is_relative_to(out):
        raise RunError(f"a worker sent the file {name}, which lies outside {out}")
    return path
