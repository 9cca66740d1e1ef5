"""The cells of a count file as text, under the names of its header row."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import charset_normalizer
import pandas as pd

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.demand.counts.columns import EXPECTED, movement_of, simplified
from opencda_marl.worlds.traffic.road.xml_files import most_unpacked

MAX_BYTES = 25_000_000
MAX_UNPACKED_BYTES = 150_000_000  # of an Excel file
MOST_TITLE_ROWS, MOST_COLUMNS, MOST_CELLS = 100, 500, 20_000_000
MOST_ROWS = 1_100_000  # a little more than an Excel sheet has
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # as Excel saves text
_EXCEL, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Rows = dict[int, list[str]]  # the rows that have any text, by their number


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """The sheets that hold counts, by name, which is "" for CSV. The index is the row's number."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(_over_the_limit(path, f"{MAX_BYTES // 10**6} MB"))
    if content.startswith(_OLD_EXCEL):
        raise InputError(f"{path} is an old or encrypted Excel file; save it as .xlsx or CSV")
    found = (_excel_rows if content.startswith(_EXCEL) else _text_rows)(content, path)
    sheets = {name: sheet for name, rows in found.items() for sheet in _below_header(rows)}
    if not sheets:
        raise InputError(f"{path} has no header row with turning movements; {EXPECTED}")
    return sheets


def _over_the_limit(path: Path, limit: str) -> str:
    return f"{path} is over the limit of {limit}; save the counts of one site on their own"


def _excel_rows(content: bytes, path: Path) -> dict[str, Rows]:
    """Read row by row, because pandas would fill the whole rectangle up to the furthest cell."""
    from openpyxl import load_workbook  # type: ignore[import-untyped]

    try:
        _require_small_unpacked(content, path)
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and the like
            closing(load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs state wrong ones
            return _filled({sheet.title: sheet.values for sheet in book.worksheets}, path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl checks nothing, and so may raise anything
        cause = f"{type(error).__name__}: {error.__cause__ or error!s:.200}"
        raise InputError(f"{path} is not an Excel workbook that can be read ({cause})") from error


def _require_small_unpacked(content: bytes, path: Path) -> None:
    """The stated sizes can be trusted, because `zipfile` never unpacks more than them."""
    with ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > (limit := min(MAX_UNPACKED_BYTES, most_unpacked(len(content)))):
        raise InputError(_over_the_limit(path, f"{limit / 1e6:.0f} MB when it is unpacked"))


def _text_rows(content: bytes, path: Path) -> dict[str, Rows]:
    text = str(
        charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best() or ""
    )
    top = islice(io.StringIO(text, None), MOST_TITLE_ROWS)
    header = next(
        (line for line in top if _is_header(re.split("[,;\t|]", line, maxsplit=MOST_COLUMNS))), None
    )
    if header is None:
        return {}
    return _filled({"": _csv_rows(text, max(",;\t|", key=header.count), path)}, path)


def _csv_rows(text: str, separator: str, path: Path) -> Iterator[list[str]]:
    lines = io.StringIO(f"{text}\n\n", None)  # so the last row is empty, unless a cell swallows it
    number, row = 0, []
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"):
            number += 1
            yield row
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: not valid CSV: {error}") from error
    if row:
        raise InputError(f"{path}, row {number}: not valid CSV: a quotation mark is never closed")


def _filled(sheets: dict[str, Iterable[Sequence[Any]]], path: Path) -> dict[str, Rows]:
    found: dict[str, Rows] = {name: {} for name in sheets}
    cells = 0
    for name, rows in sheets.items():
        for number, row in enumerate(rows, 1):
            if number > MOST_ROWS:
                raise InputError(_over_the_limit(path, f"{MOST_ROWS:,} rows, empty ones included"))
            if (cells := cells + len(row)) > MOST_CELLS:
                raise InputError(_over_the_limit(path, f"{MOST_CELLS:,} cells"))
            if row.count(None) + row.count("") < len(row):
                texts = ["" if cell is None else str(cell) for cell in row]
                if any(texts[MOST_COLUMNS:]):
                    raise InputError(
                        f"{path}, row {number}: a cell is past the limit of {MOST_COLUMNS} columns"
                    )
                found[name][number] = texts[:MOST_COLUMNS]
    if sum(len(rows) * _width(rows) for rows in found.values()) > MOST_CELLS:
        raise InputError(_over_the_limit(path, f"{MOST_CELLS:,} cells"))  # once they are tables
    return found


def _width(rows: Rows) -> int:
    return max(map(len, rows.values()), default=0)


def _is_header(cells: Sequence[str]) -> bool:
    return sum(movement_of(simplified(cell)) is not None for cell in cells) >= 2


def _below_header(rows: Rows) -> Iterator[pd.DataFrame]:
    for place, header in enumerate(islice(rows.values(), MOST_TITLE_ROWS)):
        if _is_header(header):
            width = _width(rows)
            names, *cells = (
                row + [""] * (width - len(row)) for row in islice(rows.values(), place, None)
            )
            yield pd.DataFrame(cells, list(rows)[place + 1 :], [*map(simplified, names)], object)
            return
