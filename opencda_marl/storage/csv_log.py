"""CSV files that grow a few rows at a time and can be wound back to a checkpoint."""

import csv
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from opencda_marl.errors import InputError
from opencda_marl.support.files import appending, atomic_write

CSV_FORMAT_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class CsvLog:
    """Rows are streamed, so a long run's file never has to fit in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, *rows: Mapping[str, Any]) -> None:
        """None is an empty cell. A row with new keys widens the file."""
        cells = [{key: as_cell(value) for key, value in row.items()} for row in rows]
        header, ends_whole = self._header()
        columns = list(dict.fromkeys(chain(header, *cells)))
        if columns != header or not ends_whole:
            self._rewrite(columns, chain(self._rows(), cells))
            return
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(row.get, header) for row in cells)
        with appending(self.path) as file:
            file.write(text.getvalue().encode())

    def ends_with(self, row: Mapping[str, Any]) -> bool:
        return any(
            all(last.get(key) == ("" if v is None else str(as_cell(v))) for key, v in row.items())
            for last in deque(self._rows(), maxlen=1)
        )

    def keep(self, wanted: Callable[[Mapping[str, str]], bool]) -> None:
        if self.path.exists():
            try:
                self._rewrite(self._header()[0], filter(wanted, self._rows()))
            except (KeyError, ValueError) as error:
                raise self._unreadable(error) from error

    def _header(self) -> tuple[list[str], bool]:
        """The columns, and whether the last line is complete."""
        if not self.path.exists():
            return [], True
        with self.path.open("rb") as file:
            first = file.readline()
            file.seek(-min(1, len(first)), io.SEEK_END)
            ends_whole = file.read() == b"\n"
        try:
            return next(csv.reader([first.decode("utf-8-sig")]), []), ends_whole
        except (ValueError, csv.Error) as error:
            raise self._unreadable(error) from error

    def _rows(self) -> Iterator[dict[str, str]]:
        """The rows of the file, without any line that a crash cut short."""
        if not self.path.exists():
            return
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            try:
                yield from (row for row in csv.DictReader(file) if None not in row.values())
            except (ValueError, csv.Error) as error:
                raise self._unreadable(error) from error

    def _rewrite(self, columns: list[str], rows: Iterable[Mapping[str, Any]]) -> None:
        with atomic_write(self.path) as file:
            text = io.TextIOWrapper(file, encoding="utf-8", newline="")
            writer = csv.DictWriter(text, columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
            text.detach()

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(
            f"{self.path} is not as this program wrote it ({type(error).__name__}: {error}); "
            "save it as UTF-8 with commas, or move it away"
        )


def as_cell(value: Any) -> Any:
    """Spreadsheets run text that looks like a formula, unless an apostrophe leads it."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
