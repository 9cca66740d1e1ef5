"""The errors that the command line reports as one message instead of a traceback."""

import difflib
from collections.abc import Iterable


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


def suggest(name: str, valid: Iterable[str]) -> str:
    """The nearest valid name as a question, or all of them if none is near."""
    names = sorted(valid)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(names)}."
