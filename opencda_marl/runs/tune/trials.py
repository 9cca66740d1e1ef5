"""One trial of a search, and the file that remembers them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel

from opencda_marl import __version__
from opencda_marl.config import Config
from opencda_marl.errors import InputError
from opencda_marl.storage.upgrade import FORMAT_VERSION as CONFIG_VERSION
from opencda_marl.storage.upgrade import upgrade
from opencda_marl.support.files import atomic_write

FILE_NAME, FORMAT_VERSION = "trials.json", 1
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
    file: Path
    search: dict[str, Any]  # its `config` and `keys`, and the `release` in which it began
    trials: list[Trial]

    @classmethod
    def new(cls, folder: Path, config: Config, keys: Mapping[str, Any]) -> "TrialLog":
        search = {"config": config.plain(), "keys": keys, "release": __version__}
        return cls(folder / FILE_NAME, search | {"format_version": CONFIG_VERSION}, [])

    @classmethod
    def read(cls, folder: Path) -> "TrialLog | None":
        if not (file := folder / FILE_NAME).exists():
            return None
        try:
            stored = _Stored.model_validate_json(file.read_bytes())
            if missing := {"config", "keys"} - stored.search.keys():
                raise KeyError(missing)
            version = stored.search.get("format_version", 1)
            if stored.format_version <= FORMAT_VERSION and version <= CONFIG_VERSION:
                return cls(file, upgrade(stored.search, version), stored.trials)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{file} is damaged; move its folder away to start anew") from error
        raise InputError(f"{file} is from a later release of opencda-marl")

    def keep(self, trial: Trial) -> None:
        self.trials[trial.number : trial.number + 1] = [trial]
        with atomic_write(self.file) as file:
            file.write(
                _Stored(search=self.search, trials=self.trials).model_dump_json(indent=2).encode()
            )


def best_of(trials: Sequence[Trial]) -> Trial | None:
    complete = (trial for trial in trials if trial.state == "complete")
    return max(complete, key=lambda trial: trial.objective, default=None)
