"""Run benchmarks, and write the published ones into the docs. Linux only.

With no names, it measures the published tables that are out of date. It can be stopped at any time,
and the same command carries on. The exit status is 1 if a goal is missed.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # so that `benchmarks` is found

from benchmarks import pages, probes
from benchmarks.bench import SEEDS, THREAD_LIMITS, Bench, core_count
from benchmarks.catalogue import BENCHMARKS, PUBLISHED, benchmark
from benchmarks.commands import ROOT
from benchmarks.records import Record, minutes_to_measure
from benchmarks.runs import digest
from benchmarks.tables import Table

CODE = "opencda_marl/**/*.py", "configs/**/*.yaml", "constraints.txt"
CHANGES_SHOWN = 5


def main() -> int:
    options = read_options()
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))  # for trials, which run in this process
    if options.list:
        list_published()
        return 0
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        if options.check:
            return int(bool(out_of_date(options.names or PUBLISHED, scratch)))
        if options.trial:
            for name in options.names or BENCHMARKS:
                try_out(name, scratch)
            return 0
        if options.seeds and not options.write:
            names = options.names or PUBLISHED
            tables = [run(name, Bench(kept_folder(), options.seeds)) for name in names]
        else:
            names = options.names or out_of_date(PUBLISHED, scratch)
            tables = [measure(name, scratch, options.seeds or SEEDS) for name in names]
    return int(any(table.missed for table in tables))


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--list", action="store_true", help="show the published tables and how long they take")
    mode("--check", action="store_true", help="say which are out of date, and exit 1 if any is")
    mode("--trial", action="store_true", help="run at a tiny size, and write nothing")
    mode("--seeds", type=int, nargs="+", help="measure with these seeds, and write nothing")
    parser.add_argument("--write", action="store_true", help="with --seeds, write the tables too")
    options = parser.parse_args()
    known = PUBLISHED if options.check else BENCHMARKS
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    return options


def list_published() -> None:
    records = {name: record for name in PUBLISHED if (record := Record.read(name))}
    cores, places = core_count(), pages.places()
    print(f"{'Table':20}{'Page':24}Minutes on {cores} cores")
    for name, record in records.items():
        page = str(places[name].relative_to(ROOT))
        print(f"{name:20}{page:24}{minutes_to_measure([record], cores):7.0f}")
    print(f"{'All, sharing their trainings':44}{minutes_to_measure(records.values(), cores):7.0f}")


def out_of_date(names: Sequence[str], scratch: Path) -> list[str]:
    """Probe each table, and say what has changed since it was measured."""
    found = []
    for name in names:
        changes = ["it has never been measured"]
        if record := Record.read(name):
            changes = probes.changes(record.probe, probes.probe(benchmark(name), scratch))
        if len(changes) > CHANGES_SHOWN:
            changes[CHANGES_SHOWN:] = [f"and {len(changes) - CHANGES_SHOWN} more"]
        state = "out of date" if changes else "current"
        print(f"{name}: {state}", *changes, sep="\n    ", flush=True)
        if changes:
            found.append(name)
    return found


def measure(name: str, scratch: Path, seeds: Sequence[int]) -> Table:
    probe = probes.probe(benchmark(name), scratch) if name in PUBLISHED else None
    table = run(name, bench := Bench(kept_folder(), seeds))
    for file, draw in table.pictures.items():
        pages.write_picture(file, draw())
    if probe is not None:
        pages.write_table(name, table, seeds=seeds)
        Record.of(bench, probe).write(name)
    return table


def try_out(name: str, scratch: Path) -> None:
    for draw in run(name, Bench(scratch, SEEDS[:1], trial=True)).pictures.values():
        draw()


def run(name: str, bench: Bench) -> Table:
    print(f"Running {name}", file=sys.stderr)
    table = benchmark(name)(bench)
    print(f"\n{table.markdown()}\n", flush=True)
    if not bench.trial:
        for goal in table.missed:
            print(f"Missed: {goal}", flush=True)
    return table


def kept_folder() -> Path:
    """The folder for runs and results. Its name changes with the package's files."""
    files = sorted(file for pattern in CODE for file in ROOT.glob(pattern))
    return ROOT / "benchmarks" / "kept" / digest(*(file.read_bytes() for file in files))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command carries on.")
