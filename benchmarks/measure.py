"""Measure the tables of the docs, and write each one into its page. Linux only.

With no names, it measures every table that is older than the code. It can be stopped at any time,
and the same command carries on. The exit status is 1 if a goal is missed.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.pop(0)  # this folder, whose modules are imported through their package
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import pages
from benchmarks.bench import Bench
from benchmarks.commands import ROOT

SEEDS = 701, 702, 703  # never use these to tune a preset
KEPT = ROOT / "benchmarks" / "kept"


def main() -> int:
    from benchmarks.catalogue import TABLES  # only here, since each worker imports this file

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TABLE")
    parser.add_argument("--list", action="store_true", help="show each table's page and commit")
    parser.add_argument(
        "--seeds", type=int, nargs="+", help="print with other seeds; write nothing"
    )
    parser.add_argument("--trial", action="store_true", help="try tiny budgets; write nothing")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in TABLES]:
        parser.error(f"there is no table {unknown[0]}; --list shows them")
    commit, published = pages.code_commit(), pages.published()
    if options.list:
        for name in TABLES:
            page, measured_at = published[name]
            state = "current" if measured_at == commit else "out of date"
            print(f"{name:26}{page.relative_to(ROOT)!s:24}{measured_at:10}{state}")
        return 0
    if pages.code_is_edited() and not options.trial:
        parser.error("commit your changes to the package first, since a table names its commit")
    writes = not (options.trial or options.seeds)
    due = [name for name in TABLES if not writes or published[name].commit != commit]
    missed = False
    with TemporaryDirectory() as scratch:
        folder = Path(scratch) if options.trial else KEPT / commit
        seeds = options.seeds or SEEDS[: 1 if options.trial else None]
        bench = Bench(folder, seeds, len(os.sched_getaffinity(0)), trial=options.trial)
        for name in options.names or due:
            print(f"Measuring {name}", file=sys.stderr)
            table = TABLES[name](bench)
            print(f"\n{table.markdown()}\n", *(f"Missed: {g}\n" for g in table.missed), flush=True)
            missed |= bool(table.missed)
            if writes:
                pages.write(name, table, commit)
    return int(missed and not options.trial)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command carries on.")
