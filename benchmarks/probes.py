"""Tells whether a published table is out of date, without measuring it.

A table's *probe* is its own benchmark, run as a trial with one seed. The probe holds every figure
that the table reads, and each training's settings and last losses. README.md says what it can miss.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks.bench import SEEDS, Bench
from benchmarks.tables import Table

Probe = dict[str, dict[str, Any]]  # by job, and then by the name of the figure

# Another CPU rounds differently, so numbers count as equal within these bounds.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-3, 1e-5
# A barely trained policy may never win, so its table's own figures would hide a change.
ALWAYS_KEPT = {"agent_ticks", "losses", "settings"}
COSTS = {"seconds", "gigabytes", "saving", "in_all"}  # these differ from run to run


def probe(benchmark: Callable[[Bench], Table], folder: Path) -> Probe:
    benchmark(bench := Bench(folder, SEEDS[:1], trial=True))
    found: Probe = {"benchmark": {"full sizes": bench.full_sizes}}
    for job, figures in bench.results.items():
        names = (figures.read | ALWAYS_KEPT.intersection(figures.by_seed[0])) - COSTS
        found[job] = dict(_flattened({name: figures[name][0] for name in sorted(names)}))
    # Seven digits are more than the tolerance needs, and keep the file of records short.
    return json.loads(json.dumps(found), parse_float=lambda text: float(f"{float(text):.7g}"))


def changes(recorded: Probe, now: Probe) -> list[str]:
    """A sentence for each difference. A table with none is current."""
    found = [f"`{job}` is no longer run" for job in recorded if job not in now]
    found += [f"`{job}` is new" for job in now if job not in recorded]
    for job in filter(recorded.__contains__, now):
        for name in recorded[job] | now[job]:
            old, new = recorded[job].get(name), now[job].get(name)
            if not _equal(old, new):
                found.append(f"`{job}`: {name} was {old}, and is now {new}")
    return found


def _equal(old: Any, new: Any) -> bool:
    if isinstance(old, int | float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
    return old == new


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
