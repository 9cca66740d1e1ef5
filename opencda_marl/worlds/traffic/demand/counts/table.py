"""One site's intervals, with the vehicles of each movement as numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.demand.counts import columns
from opencda_marl.worlds.traffic.demand.counts.columns import plain
from opencda_marl.worlds.traffic.demand.counts.sheets import read_sheets
from opencda_marl.worlds.traffic.demand.counts.times import split_moment

MOST_LISTED = 25
MOST_IN_A_CELL = 20_000
_NO_COUNT = {"", "*", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na", "null", "nan"}
_SUMMARY = re.compile(r"total|sum\b|peak|phf|%|average|mean\b", re.IGNORECASE)


@dataclass(frozen=True)
class Counts:
    """Each frame has a row for each interval. Its index says where that row is, for messages."""

    site: str
    times: pd.DataFrame  # `date` as written, and `start_s` and `end_s` of that day; NaN if unknown
    vehicles: pd.DataFrame  # a column for each movement, such as `south left`
    others: pd.DataFrame  # a column for pedestrians, bicycles and the like


def read_counts(path: Path, site: str | None) -> Counts:
    sheets = read_sheets(path)
    parts = [_interval_rows(sheet, path, name, len(sheets) > 1) for name, sheet in sheets.items()]
    rows = pd.concat(parts).fillna("")
    if rows.empty:
        raise InputError(f"{path} has a header, but no row with a time and counts")
    name, rows = _of_site(rows, site, path)
    return Counts(
        name, _times(rows), _summed(rows, columns.movement_of), _summed(rows, columns.left_out_as)
    )


def listing(names: Sequence[str]) -> str:
    more = [f"and {len(names) - MOST_LISTED:,} more"] * (len(names) > MOST_LISTED)
    return "; ".join([*names[:MOST_LISTED], *more])


def _each(cells: pd.Series, convert: Callable[[str], Any]) -> pd.Series:
    """Convert each different cell only once, since a long file has few of them."""
    codes, different = pd.factorize(cells)
    return pd.Series(
        pd.Series([convert(cell) for cell in different], dtype=object).to_numpy()[codes],
        cells.index,
    )


def _named(rows: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    name = next((name for name in names if name in rows), None)
    return pd.Series("", rows.index) if name is None else _each(rows[name], plain)


def _interval_rows(sheet: pd.DataFrame, path: Path, name: str, several: bool) -> pd.DataFrame:
    """A sheet's intervals with their site and times, but no notes, totals or repeated headers."""
    where = f"{path}, sheet {name}" if several else str(path)
    movements = [column for column in sheet if columns.movement_of(column)]
    for twice in pd.Index(movements)[pd.Index(movements).duplicated()]:
        raise InputError(f"{where} has the column {twice.upper()} twice")
    sheet = sheet.loc[:, ~sheet.columns.duplicated()].rename(lambda row: f"{where}, row {row}")
    if not any(column in sheet for column in columns.START):
        raise InputError(f"{where} has no column for the time, such as TIME or start_time")
    has_number = np.any(
        [_each(sheet[each], re.compile(r"\d").search).astype(bool) for each in movements], axis=0
    )
    rows = sheet[has_number]
    start = _named(rows, columns.START)
    timeless = _each(start, split_moment).isna()
    for row, cells in zip(rows.index[timeless], rows[timeless].to_numpy(), strict=True):
        # Totals need no label in the last row.
        if not _SUMMARY.search(" ".join(cells)) and (row != rows.index[-1] or start[row]):
            raise InputError(f"{row}: {start[row]!r} is not a time such as 07:15, 0715 or 7:15 AM")
    rows = rows[~timeless]
    # A date or a site that is written once stands for the rows below it.
    date, site = (
        _named(rows, names).replace("", None).ffill().fillna("")
        for names in (columns.DATE, columns.SITE)
    )
    roles = {"_site": site.replace("", name * several), "_date": date, "_start": start[~timeless]}
    counted = [column for column in rows if column in movements or columns.left_out_as(column)]
    return rows[counted].assign(**roles, _end=_named(rows, columns.END))


def _of_site(rows: pd.DataFrame, wanted: str | None, path: Path) -> tuple[str, pd.DataFrame]:
    def key(name: str) -> str:
        return re.sub(r"^0*(\d+)(\.0)?$", r"\1", " ".join(plain(name).casefold().split()))

    keys = _each(rows["_site"], key)
    firsts = rows["_site"][~keys.duplicated()]
    choices = listing([f"{name!r} from {row.rpartition(', ')[2]}" for row, name in firsts.items()])
    if wanted is None and len(firsts) > 1:
        raise InputError(
            f"{path} has {len(firsts)} sites; choose one with env.counts_site: {choices}"
        )
    if wanted is not None and (rows := rows[keys == key(wanted)]).empty:
        known = f"its sites are {choices}" if firsts.any() else "it names no sites"
        raise InputError(f"{path} has no site {wanted!r} (env.counts_site); {known}")
    return rows["_site"].iloc[0], rows


def _times(rows: pd.DataFrame) -> pd.DataFrame:
    starts, ends = _each(rows["_start"], split_moment), _each(rows["_end"], split_moment)
    for row in rows.index[ends.isna() & (rows["_end"] != "")]:
        raise InputError(f"{row}: {rows['_end'][row]!r} is not a time such as 07:30")
    own_dates = starts.str[0]
    is_dated = (own_dates != "") & ~own_dates.str.startswith(("1899", "1900"))  # Excel's bare times
    dates = own_dates.where(is_dated, rows["_date"])
    end_s = [np.nan if end is None else end[1] for end in ends]
    return pd.DataFrame({"date": dates, "start_s": starts.str[1].astype(int), "end_s": end_s})


def _summed(rows: pd.DataFrame, meaning_of: Callable[[str], str | None]) -> pd.DataFrame:
    """Cars, trucks and buses of one movement count alike."""
    sums: dict[str, pd.Series] = {}
    for column in rows:
        if not column.startswith("_") and (meaning := meaning_of(column)):
            counts = _each(rows[column], _count)
            for row in rows.index[counts.isna()]:
                raise InputError(
                    f"{row}: {plain(rows[column][row])!r} for {meaning} is not a count. Write a "
                    f"whole number from 0 to {MOST_IN_A_CELL}, or * if there is no such movement"
                )
            sums[meaning] = sums.get(meaning, 0) + counts.astype(int)
    return pd.DataFrame(sums, rows.index)


def _count(cell: str) -> int | None:
    if (text := plain(cell)).lower() in _NO_COUNT:
        return 0
    # 1.000 is refused, because it could be a thousand.
    if not re.fullmatch(r"\+?[0-9]{1,5}([.,]0{1,2}|(\.[0-9]+)?[eE]\+?0?[0-9])?", text):
        return None
    number = round(float(text.replace(",", ".")), 6)
    return int(number) if number.is_integer() and number <= MOST_IN_A_CELL else None
