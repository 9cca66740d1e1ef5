"""The errors that the command line reports as one message instead of a traceback."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any


class InputError(ValueError):
    """Something the user supplied is wrong. Exit status 2."""


class ConfigError(InputError):
    """A preset, file or override is wrong."""


class CheckpointError(InputError):
    """A checkpoint is missing, damaged or made for something else."""


class RunError(RuntimeError):
    """A run that had started cannot go on. Exit status 1."""


class WorldLostError(RunError):
    """A world's simulator has gone. The world is as it was before the step, and can be saved."""


class SweepError(RunError):
    """Some runs of a sweep failed. `table` compares the others, and is None if there are none."""

    def __init__(self, message: str, failures: Mapping[str, str], table: Any) -> None:
        super().__init__(message, failures, table)
        self.failures, self.table = failures, table

    def __str__(self) -> str:
        causes = (f"{run} failed: {cause}" for run, cause in self.failures.items())
        return "\n".join([self.args[0], *causes])


def suggest(name: str, valid: Iterable[str]) -> str:
    """The nearest valid name as a question, or all of them if none is near."""
    names = sorted(valid)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(names)}."
