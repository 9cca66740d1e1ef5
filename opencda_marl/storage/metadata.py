"""A run's `metadata.json`."""

import json
from typing import Any

from opencda_marl.errors import CheckpointError
from opencda_marl.storage.upgrade import FORMAT_VERSION, upgrade
from opencda_marl.support.plugins import describe_failure
from opencda_marl.support.run_paths import RunPaths


def read_metadata(paths: RunPaths) -> dict[str, Any]:
    """In today's format; empty for a run that has saved nothing yet."""
    if not paths.metadata.exists():
        return {}
    try:
        stored = json.loads(paths.metadata.read_bytes())
        if (version := stored["format_version"]) <= FORMAT_VERSION:
            return upgrade(stored, version)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise CheckpointError(f"{paths.metadata} is damaged: {describe_failure(error)}") from error
    raise CheckpointError(f"{paths.metadata} is from a later release; upgrade opencda-marl")


def run_id(paths: RunPaths) -> str:
    """Empty if there is no run or its metadata is damaged, which a later read reports."""
    try:
        return str(read_metadata(paths).get("id", ""))
    except CheckpointError:
        return ""


def is_managed(paths: RunPaths) -> bool:
    """Whether `train` or the command wrote this run, and not a user's own loop."""
    try:
        return "finished" in read_metadata(paths)
    except CheckpointError:
        return True  # assume so, which keeps the run from being overwritten
