"""Keeping a copy of a run's folders on a machine that shares no disk with it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from opencda_marl.errors import RunError
from opencda_marl.support.files import atomic_write, version_of


@dataclass(frozen=True)
class Changes:
    """Paths are relative to `--out`."""

    written: dict[str, bytes]
    removed: list[str]

    def apply(self, out: Path) -> None:
        """Writes the files in such an order that the run can be resumed after any of them."""
        for name in sorted(self.written, key=_order):
            with atomic_write(_under(out, name)) as file:
                file.write(self.written[name])
        for name in self.removed:
            _under(out, name).unlink(missing_ok=True)


class Watcher:
    """Reports what has changed in some folders since it last looked."""

    def __init__(self, out: Path, folders: Iterable[Path]) -> None:
        self._out, self._folders = out, list(folders)
        self._seen: Mapping[str, object] = {}

    def changes(self) -> Changes:
        files = (
            path for folder in self._folders for path in folder.rglob("[!.]*") if path.is_file()
        )
        now = {path.relative_to(self._out).as_posix(): version_of(path) for path in files}
        changed = [name for name, version in now.items() if self._seen.get(name) != version]
        removed, self._seen = sorted(self._seen.keys() - now.keys()), now
        return Changes({name: (self._out / name).read_bytes() for name in changed}, removed)


def _order(name: str) -> tuple[bool, bool]:
    """CSV files first, then the checkpoint that needs their rows, and the metadata last."""
    return name.endswith("metadata.json"), name.endswith("latest_checkpoint.pth")


def _under(out: Path, name: str) -> Path:
    path = out.joinpath(*PurePosixPath(name).parts)
    if ".." in path.parts[len(out.parts) :] or not path.is_relative_to(out):
        raise RunError(f"a worker sent the file {name}, which lies outside {out}")
    return path
