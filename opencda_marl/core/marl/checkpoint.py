"""A run's checkpoints: latest, best, and a few by episode."""

import json
import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from opencda_marl.config import ConfigSource, load_config
from opencda_marl.core.files import atomic_write
from opencda_marl.core.marl.checkpoint_file import Checkpoint, Learner
from opencda_marl.core.marl.hardware import describe_platform
from opencda_marl.core.run_paths import RunPaths
from opencda_marl.errors import CheckpointError

METADATA_VERSION = 1

log = logging.getLogger(__name__)


class CheckpointManager:
    """Keeps `out/checkpoints/NAME`. Nothing is written before the first save."""

    def __init__(self, config: ConfigSource, out: str | Path = ".") -> None:
        self.config = load_config(config)
        self.paths = RunPaths(Path(out), self.config.name)

    def save(
        self,
        algorithm: Learner,
        episode: int,
        reward: float | None = None,
        trainer_state: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the latest and the episode's checkpoint; with a `reward`, the best if it is."""
        checkpoint = Checkpoint.of(algorithm, trainer=trainer_state)
        checkpoint.write(self.paths.episode(episode), self.paths.latest)
        older = [path for path in self.paths.episodes() if path != self.paths.episode(episode)]
        for path in older[self.config.training.keep_checkpoints - 1 :]:
            path.unlink()
        if reward is not None:
            self.save_if_best(algorithm, [reward])
        self.update_metadata(
            config=algorithm.config.plain(),
            platform=describe_platform(),
            latest={"episode": episode, "timesteps": algorithm.timesteps},
        )

    def save_if_best(self, algorithm: Learner, score: Sequence[float]) -> bool:
        """Scores are compared entry by entry. The best holds weights only, so it is small."""
        score = [float(entry) for entry in score]
        if self._best_score is not None and not score > self._best_score:
            return False
        Checkpoint.of(algorithm, weights_only=True, score=score).write(self.paths.best)
        self._best_score = score
        self.update_metadata(best={"score": score, "timesteps": algorithm.timesteps})
        return True

    def load(self, algorithm: Learner, mode: str = "latest") -> Checkpoint:
        checkpoint = self.read(mode)
        checkpoint.restore(algorithm)
        return checkpoint

    def read(self, mode: str = "latest") -> Checkpoint:
        """If the latest is damaged, the newest good episode checkpoint stands in for it."""
        if mode == "best":
            return Checkpoint.read(self.paths.best)
        if mode != "latest":
            raise ValueError(f"mode must be 'latest' or 'best'; got {mode!r}")
        problems: list[CheckpointError] = []
        for path in (self.paths.latest, *self.paths.episodes()):
            try:
                checkpoint = Checkpoint.read(path)
            except CheckpointError as error:
                problems.append(error)
                continue
            for problem in problems:
                log.warning("%s. Using %s instead.", problem, path.name)
            return checkpoint
        raise problems[0]

    def update_metadata(self, **entries: Any) -> None:
        self._metadata.update(entries, updated=datetime.now(UTC).isoformat(timespec="seconds"))
        with atomic_write(self.paths.metadata) as file:
            file.write(json.dumps(self._metadata, indent=2).encode() + b"\n")

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        return {"format_version": METADATA_VERSION, **self.paths.read_metadata()}

    @cached_property
    def _best_score(self) -> list[float] | None:
        """From the file itself, so that a resumed run cannot replace it with a worse one."""
        if not self.paths.best.exists():
            return None
        try:
            return Checkpoint.read(self.paths.best).score
        except CheckpointError as error:
            log.warning("%s. The next validation replaces it.", error)
            return None
