"""Overrides that a Python caller gives as a mapping, spelt as the command line would have them."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from opencda_marl.errors import ConfigError

Overrides = Mapping[str, Any] | Sequence[str] | None

_WORD = re.compile(r"(?!(null|true|false|yes|no|on|off)$)[a-z_/][\w./-]*(:[\w./-]+)*", re.I)


def as_text(overrides: Overrides, *, sweeping: bool = False) -> list[str]:
    """In a sweep, a list, a range or an array holds the values to try."""
    if isinstance(overrides, Mapping):
        return [f"{key}={_values(key, value, sweeping)}" for key, value in overrides.items()]
    texts = [] if overrides is None else overrides
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        raise ConfigError(f'give overrides as in {{"env.rate_vph": 400}}; got {overrides!r}')
    return list(texts)


def _values(key: str, value: Any, sweeping: bool) -> str:
    is_array = getattr(value, "ndim", 0) > 0
    if not (sweeping and (is_array or isinstance(value, list | range))):
        return _spelt(key, value)
    if not len(value):
        raise ConfigError(f"{key} has no values to sweep; for an empty list as its value, give ()")
    return ",".join(_spelt(key, each) for each in value)


def _spelt(key: str, value: Any) -> str:
    if isinstance(value, str) and _WORD.fullmatch(value):
        return value
    try:
        text = json.dumps(value, separators=(",", ":"), default=_plain, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise ConfigError(
            f"{key} must be a number, text, a list or a dict; got {value!r}"
        ) from error
    # JSON's own escapes would split a character beyond 16 bits in two, and YAML does not join them.
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _plain(value: Any) -> Any:
    if isinstance(value, range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)
