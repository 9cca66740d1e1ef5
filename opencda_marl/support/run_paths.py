"""Where a run's files are."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

LATEST, BEST = "latest_checkpoint.pth", "best_checkpoint.pth"


class Roots(NamedTuple):
    """The folders that hold a folder for each run; a relative one lies under `out`."""

    checkpoints: str = "checkpoints"
    metrics: str = "metrics_history"
    tensorboard: str = "runs"


@dataclass(frozen=True)
class RunPaths:
    out: Path
    name: str
    roots: Roots = Roots()  # noqa: RUF009 (a tuple)

    @classmethod
    def under(cls, out: Path, name: str, roots: Roots) -> "RunPaths":
        """The paths of a run. If a root already ends in the run's name, it is not added again."""
        folders = (Path(os.path.expanduser(root)) for root in roots)  # noqa: PTH111 (never raises)
        return cls(out, name, Roots(*(str(f.parent if f.name == name else f) for f in folders)))

    @classmethod
    def at(cls, checkpoints: Path) -> "RunPaths":
        """The run whose checkpoints are in this folder. Only its checkpoint paths are valid."""
        folder = checkpoints.absolute()
        return cls(folder.parent, folder.name, Roots("."))

    @classmethod
    def all_under(cls, out: Path) -> list["RunPaths"]:
        """The runs with checkpoints up to three folders down. Only those paths are valid."""
        usual = {file.parent for file in out.glob("checkpoints/*/metadata.json")}
        others = {f.parent for depth in (1, 2, 3) for f in out.glob(f"{'[!.]*/' * depth}{LATEST}")}
        return [
            cls(out, folder.name, Roots(str(folder.parent.relative_to(out))))
            for folder in (*sorted(usual), *sorted(others - usual))
            if (folder / "metadata.json").exists()
        ]

    @property
    def checkpoints(self) -> Path:
        return self.out / self.roots.checkpoints / self.name

    @property
    def metrics(self) -> Path:
        return self.out / self.roots.metrics / self.name

    @property
    def tensorboard(self) -> Path:
        return self.out / self.roots.tensorboard / self.name

    @property
    def folders(self) -> tuple[Path, Path, Path]:
        return self.checkpoints, self.metrics, self.tensorboard

    @property
    def latest(self) -> Path:
        return self.checkpoints / LATEST

    @property
    def best(self) -> Path:
        return self.checkpoints / BEST

    @property
    def metadata(self) -> Path:
        return self.checkpoints / "metadata.json"

    def episode(self, number: int) -> Path:
        return self.checkpoints / f"episode_{number:04d}.pth"

    def episodes(self) -> list[Path]:
        """The episode checkpoints that exist, newest first."""
        numbered = {
            int(match[1]): path
            for path in self.checkpoints.glob("episode_*.pth")
            if (match := re.fullmatch(r"episode_(\d+)", path.stem))
        }
        return [numbered[number] for number in sorted(numbered, reverse=True)]


def public_name(path: str) -> str:
    """Shorten a path for a report: a checkpoint to its run, an absolute path to its file name."""
    file = Path(path)
    if file.suffix == ".pth" and file.with_name("metadata.json").is_file():
        run = file.resolve().parent.name
        return run if file.name == BEST else f"{run}/{file.name}"
    return file.name if file.is_absolute() else path


def public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: public_name(v) if isinstance(v, str) else v for key, v in settings.items()}
