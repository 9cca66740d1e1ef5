"""Dates and times of day, as count sheets write them."""

import re
from contextlib import suppress
from datetime import date, timedelta

import pandas as pd

DAY_S = 86_400
_EXCELS_DAY_0 = date(1899, 12, 30)
_CLOCK = (
    r"(?P<hour>\d{1,2})[:.h]?(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r"\s*(?:(?P<half>[ap])\.?(?:m\.?)?)?"
)
_ALONE = re.compile(
    rf"{_CLOCK}(?:\s*(?:-|\N{{EN DASH}}|to)\s*[\d:.]+\s*(?P<last_half>[ap])?\.?m?\.?)?",
    re.IGNORECASE,
)
_DATED = re.compile(
    rf"(?P<date>.+?\d),?[t\s]+{_CLOCK}\s*(?:z|utc|[+-]\d\d:?(?:\d\d)?)?", re.IGNORECASE
)
_NUMBERS = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d\d|\d{4})")


def split_moment(text: str) -> tuple[str, int] | None:
    """A time's date as written, or "", and its second of the day. A range gives its start."""
    if serial := re.fullmatch(r"(0(?=\.\d{3})|\d{5})(\.\d+)?", text):  # Excel's days
        return serial[1].lstrip("0"), round(float(serial[2] or 0) * DAY_S / 60) * 60
    if re.fullmatch(r"\d{1,4}(\.0)?", text):  # 0015 has become the number 15
        text = f"{int(float(text)):04}"
    if not (found := _ALONE.fullmatch(text) or _DATED.fullmatch(text)):
        return None
    parts = found.groupdict()
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts.get("last_half") and not parts["half"]:
        return None  # 11:45-12:00 PM begins in the morning, and 1:00-1:15 PM does not
    if half := parts["half"]:
        hour = hour % 12 + 12 * (half.lower() == "p") if hour <= 12 else 99
    total = 3600 * hour + 60 * minute + second
    return (parts.get("date") or "", total) if max(minute, second) < 60 and total <= DAY_S else None


def day_of(text: str, *, day_first: bool) -> int | None:
    """The ordinal of a date; 0 for no text. `day_first` decides one like 3/10/2026."""
    if not text:
        return 0
    if dated := _DATED.fullmatch(text):
        text = dated["date"]
    with suppress(ValueError, OverflowError):  # the caller names the row
        if found := _NUMBERS.fullmatch(text):
            first, second, year = (int(found[group]) for group in (1, 3, 4))
            day, month = (first, second) if day_first or found[2] == "." else (second, first)
            return date(year + 2000 * (year < 100), month, day).toordinal()
        if re.fullmatch(r"\d{5}(\.0)?", text):
            return (_EXCELS_DAY_0 + timedelta(float(text))).toordinal()
        if re.search(r"\d{4}|\d+\W*[a-z]{3,}\W*\d", text, re.IGNORECASE):
            return pd.Timestamp(text).toordinal()
    return None


def clock_text(seconds: float) -> str:
    return f"{int(seconds % DAY_S // 3600):02}:{int(seconds % 3600 // 60):02}"
