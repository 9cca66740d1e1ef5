"""The `compare` command."""

from collections.abc import Sequence
from pathlib import Path

from opencda_marl import api
from opencda_marl.cli.comparisons import show_comparison
from opencda_marl.cli.display import open_display, stdout_kept_free
from opencda_marl.errors import InputError
from opencda_marl.runs.arguments import labelled
from opencda_marl.runs.naming import names_something


def compare_command(
    words: Sequence[str],
    out: Path,
    plugins: tuple[str, ...],
    as_json: bool,
    *,
    against: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> None:
    # A run's name may hold `=` too, so a word is an override only if it names nothing.
    overrides = [word for word in words if "=" in word and not names_something(word, out)]
    names = [word for word in words if word not in overrides]
    if against[1:]:
        raise InputError("give --against once; a chart has one x axis")
    with stdout_kept_free(as_json), open_display() as display:
        table = api.compare(
            labelled(names, labels),
            overrides,
            against=next(iter(against), None),
            out=out,
            plugins=plugins,
            progress=display,
        )
    show_comparison(table.comparison, table.report, table.csv, as_json)
