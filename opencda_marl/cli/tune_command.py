"""The `tune` command."""

import json
from collections.abc import Sequence
from typing import Any

from opencda_marl import api
from opencda_marl.cli.comparisons import show_comparison
from opencda_marl.cli.display import open_display, stdout_kept_free


def tune_command(scenario: str, overrides: Sequence[str], as_json: bool, **options: Any) -> None:
    with stdout_kept_free(as_json), open_display(quiet=True) as display:
        tuned = api.tune(scenario, overrides, progress=display, **options)
    table = tuned.table
    if as_json:
        found = {"best": tuned.best, "config": str(tuned.config), "evaluation": tuned.evaluation}
        more = {"runs": list(table["name"]), "report": str(table.report), "trials": tuned.trials}
        print(json.dumps(found | more, allow_nan=False))
        return
    show_comparison(table.comparison, table.report, table.csv, as_json=False)
    print("Best:  ", *(f"{key}={value}" for key, value in tuned.best.items()))
    print(f"Config: {tuned.config}")
