"""The command that does what a Python call does, for a report's record."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from opencda_marl.runs.arguments import Subject
from opencda_marl.support.run_paths import RunPaths, public_name


def command_line(words: Iterable[object], **options: Any) -> str:
    """As typed in the output folder, and without this machine's paths, since others will see it.

    An option that is None is left out, and a list repeats it.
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
    """Each absolute path in a word such as `FILE`, `KEY=FILE,FILE` or `FILE=LABEL`."""

    def shortened(part: re.Match[str]) -> str:
        return public_name(part[0]) if Path(part[0]).is_absolute() else part[0]

    return re.sub(r'[^=,"{}\[\]]+', shortened, word)


def named_config(config: object) -> str:
    """A dict has no name, and a report holds its resolved form."""
    return os.fspath(config) if isinstance(config, str | os.PathLike) else "CONFIG.yaml"


def names_and_labels(subjects: Sequence[Subject], out: Path) -> tuple[list[str], list[str]]:
    names = [_name(subject, out) for subject in subjects]
    labelled = zip(names, (subject.label for subject in subjects), strict=True)
    return names, [f"{name}={label}" for name, label in labelled if name != label]


def _name(subject: Subject, out: Path) -> str:
    if isinstance(tested := subject.tested, RunPaths):
        return tested.name if tested.out.resolve() == out.resolve() else str(tested.best)
    return tested if isinstance(tested, str) else str(tested.source)
