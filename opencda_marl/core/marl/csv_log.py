"""CSV files that grow a row at a time and can be wound back to a checkpoint."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from opencda_marl.core.files import atomic_write

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class CsvLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, *rows: Mapping[str, Any]) -> None:
        """None is an empty cell. A row with new keys widens the file."""
        cells = [{key: as_cell(value) for key, value in row.items()} for row in rows]
        header = self._header()
        if any(list(row) != header for row in cells):
            self._rewrite([*self._rows(), *cells])
            return
        with self.path.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(row.values() for row in cells)

    def keep(self, wanted: Callable[[Mapping[str, str]], bool]) -> None:
        if self.path.exists():
            self._rewrite([row for row in self._rows() if wanted(row)])

    def _header(self) -> list[str]:
        if not self.path.exists():
            return []
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            return next(csv.reader(file), [])

    def _rows(self) -> list[dict[str, str]]:
        """Without a last line that a crash cut short."""
        if not self.path.exists():
            return []
        whole_lines = self.path.read_text(encoding="utf-8-sig").rpartition("\n")[0]
        return list(csv.DictReader(io.StringIO(whole_lines)))

    def _rewrite(self, rows: Iterable[Mapping[str, Any]]) -> None:
        rows = list(rows)
        columns = dict.fromkeys([*self._header(), *(key for row in rows for key in row)])
        text = io.StringIO()
        writer = csv.DictWriter(text, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        with atomic_write(self.path) as file:
            file.write(text.getvalue().encode())


def as_cell(value: Any) -> Any:
    """Spreadsheets run text that looks like a formula, unless an apostrophe leads it."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
