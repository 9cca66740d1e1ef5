"""A trained run as Python callers hold it."""

import glob
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opencda_marl.config.overrides import Override
from opencda_marl.errors import CheckpointError
from opencda_marl.runs.request import Request, Result
from opencda_marl.storage.metadata import run_id
from opencda_marl.support.run_paths import RunPaths
from opencda_marl.worlds.external.supplied import supplied

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class UserCode:
    """The user's code that a run needs. Its files cannot hold it, or may not import it unasked."""

    make_env: Callable[..., Any] | None = None
    plugins: tuple[str, ...] = ()
    overrides: tuple[Override, ...] = ()  # they make a config use `make_env`


# By run id, the code that this process has trained with, so that it need not be passed again.
_TRAINED_WITH: dict[str, UserCode] = {}


def remember_code(request: Request) -> None:
    if known := run_id(request.paths):
        _TRAINED_WITH[known] = UserCode(supplied(), tuple(request.trusted_code))


def remembered_code(checkpoints: Path) -> UserCode:
    """The code of the run whose checkpoints are in this folder."""
    return _TRAINED_WITH.get(run_id(RunPaths.at(checkpoints)), UserCode())


class Run:
    """What `train` returns. It follows its files if a later run of its name moves them aside."""

    def __init__(self, request: Request, result: Result) -> None:
        self.config, self.scenario = request.config, result.scenario
        self.evaluation = result.evaluation
        self.timesteps, self.updates = result.timesteps, result.updates
        self._first_paths = replace(request.paths, out=request.out.absolute())
        self._id = run_id(self._first_paths)

    @property
    def paths(self) -> RunPaths:
        first = self._first_paths
        dated = first.checkpoints.parent.glob(f"{glob.escape(first.name)}_*")
        for paths in (first, *(replace(first, name=folder.name) for folder in dated)):
            if run_id(paths) == self._id:
                return paths
        raise CheckpointError(f"the run that was trained in {first.checkpoints} is no longer there")

    @property
    def name(self) -> str:
        return self.paths.name

    @property
    def checkpoint(self) -> Path:
        """The file of the best validation."""
        return self.paths.best

    def history(self) -> "pd.DataFrame":
        """A row for each training episode."""
        import pandas as pd

        file = self.paths.metrics / "episodes.csv"
        if not file.exists():
            return pd.DataFrame(columns=["episode", "timesteps", "total_reward"])
        return pd.read_csv(file)

    def __repr__(self) -> str:
        return f"<Run {self._first_paths.name!r} of {self.timesteps:,} timesteps>"
