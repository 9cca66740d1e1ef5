"""The command that does what a Python call does, for a report's record."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from opencda_marl.runs.python.arguments import GivenPolicy
from opencda_marl.support.run_paths import RunPaths, public_name


def command_line(words: Iterable[object], **options: Any) -> str:
    """The command as one would type it in the output folder.

    Reports are shared, so absolute paths are shortened. An option whose value is None is left out,
    and one whose value is a list is repeated.
    """
    flags = [
        word
        for name, given in options.items()
        for value in (given if isinstance(given, list | tuple) else [given])
        if value is not None and not (name == "out" and (value == Path() or value.is_absolute()))
        for word in (f"--{name}", value)
    ]
    return shlex.join(["opencda-marl", *(_public(str(word)) for word in (*words, *flags))])


def _public(word: str) -> str:
    """Shortens each absolute path in a word such as `FILE`, `KEY=FILE,FILE` or `FILE=LABEL`."""

    def shortened(part: re.Match[str]) -> str:
        return public_name(part[0]) if Path(part[0]).is_absolute() else part[0]

    return re.sub(r'[^=,"{}\[\]]+', shortened, word)


def named_config(config: object) -> str:
    """A dict has no name, so it gets a placeholder. The report holds the resolved config."""
    return os.fspath(config) if isinstance(config, str | os.PathLike) else "CONFIG.yaml"


def names_and_labels(given: Sequence[GivenPolicy], out: Path) -> tuple[list[str], list[str]]:
    names = [_name(each, out) for each in given]
    labelled = zip(names, (each.label for each in given), strict=True)
    return names, [f"{name}={label}" for name, label in labelled if name != label]


def _name(policy: GivenPolicy, out: Path) -> str:
    if isinstance(source := policy.source, RunPaths):
        return source.name if source.out.resolve() == out.resolve() else str(source.best)
    return source if isinstance(source, str) else str(source.source)
