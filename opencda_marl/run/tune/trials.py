"""One trial of a search, and the file that remembers them all."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError
from opencda_marl.support.files import atomic_write

FORMAT_VERSION = 1
WEIGHT_OF_THE_MEAN = 1e-3


class Trial(BaseModel):
    number: int
    values: dict[str, Any]
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    scores: list[float] = []  # of each validation
    cause: str = ""  # of a failure

    @property
    def objective(self) -> float:
        """Its best validation. Among equals, the one that did better throughout is ahead."""
        return max(self.scores) + WEIGHT_OF_THE_MEAN * (fmean(self.scores) - max(self.scores))


class _Stored(BaseModel):
    format_version: int = FORMAT_VERSION
    search: dict[str, Any]  # what the trials are of
    trials: list[Trial] = []


@dataclass
class TrialLog:
    folder: Path
    search: Mapping[str, Any]
    trials: list[Trial]

    @classmethod
    def open(cls, folder: Path, search: Mapping[str, Any], reporter: Reporter) -> "TrialLog":
        """Another search of that name is moved aside."""
        search, file = json.loads(json.dumps(search)), folder / "trials.json"
        if not file.exists():
            return cls(folder, search, [])
        try:
            stored = _Stored.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise InputError(f"{file} is damaged; move its folder away to start anew") from error
        if stored.format_version > FORMAT_VERSION:
            raise InputError(f"{file} is from a later release of opencda-marl")
        if stored.search == search:
            return cls(folder, search, stored.trials)
        aside = folder.with_name(f"{folder.name}_{datetime.now():%Y%m%d-%H%M%S-%f}")
        reporter.note(f"The earlier search is now in {folder.rename(aside)}")
        return cls(folder, search, [])

    def keep(self, trial: Trial) -> None:
        self.trials[trial.number : trial.number + 1] = [trial]
        stored = _Stored(search=dict(self.search), trials=self.trials)
        with atomic_write(self.folder / "trials.json") as file:
            file.write(stored.model_dump_json(indent=2).encode())


def best_of(trials: Sequence[Trial]) -> Trial | None:
    complete = (trial for trial in trials if trial.state == "complete")
    return max(complete, key=lambda trial: trial.objective, default=None)
