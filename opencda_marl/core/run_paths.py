"""Where a run's files are."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opencda_marl.errors import CheckpointError


@dataclass(frozen=True)
class RunPaths:
    out: Path
    name: str

    @classmethod
    def all_under(cls, out: Path) -> list["RunPaths"]:
        return [
            cls(out, file.parent.name) for file in sorted(out.glob("checkpoints/*/metadata.json"))
        ]

    @property
    def checkpoints(self) -> Path:
        return self.out / "checkpoints" / self.name

    @property
    def metrics(self) -> Path:
        return self.out / "metrics_history" / self.name

    @property
    def tensorboard(self) -> Path:
        return self.out / "runs" / self.name

    @property
    def folders(self) -> tuple[Path, Path, Path]:
        return self.checkpoints, self.metrics, self.tensorboard

    @property
    def latest(self) -> Path:
        return self.checkpoints / "latest_checkpoint.pth"

    @property
    def best(self) -> Path:
        return self.checkpoints / "best_checkpoint.pth"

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

    def read_metadata(self) -> dict[str, Any]:
        """Empty for a run that has saved nothing yet."""
        if not self.metadata.exists():
            return {}
        try:
            metadata = json.loads(self.metadata.read_bytes())
        except (OSError, ValueError) as error:
            raise CheckpointError(f"{self.metadata} is damaged: {error}") from error
        if not isinstance(metadata, dict):
            raise CheckpointError(f"{self.metadata} is damaged: not a JSON object")
        return metadata
