"""A run's checkpoints: latest, best, and a few by episode."""

import json
import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from opencda_marl import __version__
from opencda_marl.config import ConfigSource, resolve
from opencda_marl.core.marl.hardware import describe_platform
from opencda_marl.errors import CheckpointError
from opencda_marl.storage.checkpoint_file import Checkpoint, Learner
from opencda_marl.storage.folders import make_room
from opencda_marl.storage.metadata import is_managed, read_metadata, run_id
from opencda_marl.storage.upgrade import FORMAT_VERSION
from opencda_marl.support.files import PARTIAL_FILES, atomic_write

# The ids of the runs that each algorithm has saved or loaded, with whichever manager.
_RUNS_OF: WeakKeyDictionary[Learner, set[str]] = WeakKeyDictionary()

log = logging.getLogger(__name__)


class CheckpointManager:
    """Keeps `out/checkpoints/NAME`. Nothing is written before the first save."""

    def __init__(
        self, config: ConfigSource, out: str | Path = ".", below: Checkpoint | None = None
    ) -> None:
        """`below` holds a commander's subordinates, which are saved in each of its checkpoints."""
        self._below = below
        self._saved: str | None = None  # the id of the run that it last saved
        self.config = resolve(config)
        self.paths = self.config.paths(out)

    def save(
        self,
        algorithm: Learner,
        episode: int,
        reward: float | None = None,
        trainer_state: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the latest and the episode's checkpoint; with a `reward`, the best if it is.

        An earlier run of this name is moved aside, unless this loop is continuing it.
        """
        if trainer_state is None:  # a trainer's run already owns the folder
            self._make_room_for(algorithm)
        checkpoint = Checkpoint.of(algorithm, below=self._below, trainer=trainer_state)
        checkpoint.write(self.paths.episode(episode), self.paths.latest)
        older = [path for path in self.paths.episodes() if path != self.paths.episode(episode)]
        for path in older[self.config.training.keep_checkpoints - 1 :]:
            path.unlink()
        for path in self.paths.checkpoints.glob(PARTIAL_FILES):
            path.unlink()
        if reward is not None:
            self.save_if_best(algorithm, [reward])
        self.describe(algorithm, latest={"episode": episode, "timesteps": algorithm.timesteps})
        self._saved = self._metadata["id"]
        _RUNS_OF.setdefault(algorithm, set()).add(self._metadata["id"])

    def _make_room_for(self, algorithm: Learner) -> None:
        managed, known = is_managed(self.paths), {self._saved, *_RUNS_OF.get(algorithm, ())}
        if (managed or run_id(self.paths) not in known) and any(self.paths.checkpoints.glob("*")):
            # This loop's `TrainingMetrics` may already be writing in the other folders.
            make_room(self.paths, only_checkpoints=not managed)
        for cached in ("_metadata", "_best"):  # another manager may have saved since
            vars(self).pop(cached, None)

    def describe(self, algorithm: Learner, **entries: Any) -> None:
        """Record what the run is and what it runs on."""
        config = algorithm.config
        best = {} if self._best is None else {"best": self._best}
        self.update_metadata(
            config=config.plain(),
            seed=config.training.seed,
            platform=describe_platform(),
            **best,
            **entries,
        )

    def save_if_best(self, algorithm: Learner, score: Sequence[float], main: int = 0) -> bool:
        """Scores are compared entry by entry, with `prefer_later` added to the entry at `main`.

        The best checkpoint holds only weights, so it is small.
        """
        score = [float(entry) for entry in score]
        if self._best is not None:
            since = 1 - self._best["timesteps"] / max(algorithm.timesteps, 1)
            allowance = algorithm.config.evaluation.prefer_later * since
            if (
                not [*score[:main], score[main] + allowance, *score[main + 1 :]]
                > self._best["score"]
            ):
                return False
        Checkpoint.of(algorithm, weights_only=True, below=self._below, score=score).write(
            self.paths.best
        )
        self._best = {"score": score, "timesteps": algorithm.timesteps}
        self.update_metadata(best=self._best)
        return True

    def load(self, algorithm: Learner, mode: str = "latest") -> Checkpoint:
        checkpoint = self.read(mode)
        checkpoint.restore(algorithm)
        _RUNS_OF.setdefault(algorithm, set()).add(run_id(self.paths))
        return checkpoint

    def read(self, mode: str = "latest") -> Checkpoint:
        """If that checkpoint is damaged, warn and read the newest one that is not."""
        if mode not in ("latest", "best"):
            raise ValueError(f"mode must be 'latest' or 'best'; got {mode!r}")
        candidates = [self.paths.latest, *self.paths.episodes()]
        if mode == "best":
            candidates = [self.paths.best, *(candidates if self.paths.best.exists() else ())]
        problems: list[CheckpointError] = []
        for path in candidates:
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
        try:
            earlier = read_metadata(self.paths)
        except CheckpointError as error:
            kept = self.paths.metadata.replace(self.paths.metadata.with_suffix(".damaged"))
            log.warning("%s. It is now %s, and is written anew.", error, kept.name)
            earlier = {}
        # The id stays with a run when it is moved aside, and tells it from its successor.
        return {
            "format_version": FORMAT_VERSION,
            "id": uuid4().hex,
            "release": __version__,
        } | earlier

    @cached_property
    def _best(self) -> dict[str, Any] | None:
        """The score is read from the file, so that a resumed run cannot save a worse one."""
        if not self.paths.best.exists():
            return None
        try:
            best = Checkpoint.read(self.paths.best)
        except CheckpointError as error:
            log.warning("%s. The next validation replaces it.", error)
            return None
        return None if best.score is None else {"score": best.score, "timesteps": best.timesteps}
