"""The cells of a count file as text, under the names of its header row."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import charset_normalizer
import pandas as pd

from opencda_marl.envs.traffic.demand.counts.columns import EXPECTED, movement_of, simplified
from opencda_marl.errors import InputError

MAX_BYTES = 25_000_000
MAX_UNPACKED_BYTES = 150_000_000  # of an Excel file
MOST_TITLE_ROWS, MOST_COLUMNS = 100, 500
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # as Excel saves text
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """Those that hold counts, by name; a CSV file's has none. The index is the row's number."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(_too_large(path))
        grids = _excel_grids(path) if is_zipfile(path) else {"": _text_grid(path)}
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from error
    sheets = {name: found for name, grid in grids.items() for found in _below_header(grid)}
    if not sheets:
        raise InputError(f"{path} has no header row with turning movements; {EXPECTED}")
    return sheets


def _too_large(path: Path) -> str:
    return (
        f"{path} is over the limit of {MAX_BYTES // 10**6} MB, or {MAX_UNPACKED_BYTES // 10**6} MB "
        "for an unpacked Excel file; save the rows of one site on their own"
    )


def _excel_grids(path: Path) -> dict[str, pd.DataFrame]:
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(_too_large(path))
        with path.open("rb") as file:
            grids = pd.read_excel(
                file, None, header=None, dtype=str, na_filter=False, engine="openpyxl"
            )
    except InputError:
        raise
    except (BadZipFile, LookupError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not an Excel workbook that can be read: {error}") from error
    return {str(name): grid for name, grid in grids.items()}


def _text_grid(path: Path) -> pd.DataFrame:
    if (content := path.read_bytes()).startswith(_OLD_EXCEL):
        raise InputError(f"{path} is an old or encrypted Excel file; save it as .xlsx or CSV")
    text = str(
        charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best() or ""
    )
    lines = text.splitlines()
    header = next(
        (line for line in lines[:MOST_TITLE_ROWS] if _is_header(re.split("[,;\t|]", line))), None
    )
    if header is None:
        return pd.DataFrame()
    separator = max(",;\t|", key=header.count)
    if (width := 1 + max(line.count(separator) for line in lines)) > MOST_COLUMNS:
        raise InputError(f"{path} has more than the limit of {MOST_COLUMNS} columns")
    options = {
        "dtype": str,
        "na_filter": False,
        "skip_blank_lines": False,
        "skipinitialspace": separator != "\t",
    }
    try:
        return pd.read_csv(io.StringIO(text, None), sep=separator, names=range(width), **options)
    except ValueError as error:
        raise InputError(f"{path} is not valid CSV: {error}") from error


def _is_header(cells: list[str]) -> bool:
    return sum(movement_of(simplified(cell)) is not None for cell in cells) >= 2


def _below_header(grid: pd.DataFrame) -> Iterator[pd.DataFrame]:
    grid = grid.fillna("").set_axis(range(1, len(grid) + 1))
    for row, cells in grid.head(MOST_TITLE_ROWS).iterrows():
        if _is_header(cells.tolist()):
            yield grid.loc[row + 1 :].set_axis([simplified(cell) for cell in cells], axis=1)
            return
