"""A run's `metadata.json`."""

from opencda_marl.errors import CheckpointError
from opencda_marl.support.run_paths import RunPaths


def run_id(paths: RunPaths) -> str:
    """Empty where there is no run. Whatever goes on to read a damaged one reports it."""
    try:
        return str(paths.read_metadata().get("id", ""))
    except CheckpointError:
        return ""


def is_managed(paths: RunPaths) -> bool:
    """Whether `train` or the command wrote this run, and not a user's own loop."""
    try:
        return "finished" in paths.read_metadata()
    except CheckpointError:
        return True  # it may have, so nothing may be written over it
