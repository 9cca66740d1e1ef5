"""Overrides as the command line spells them: from a Python caller's mapping, and with lists."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opencda_marl.config.layers import Layer
from opencda_marl.errors import ConfigError, InputError

Overrides = Mapping[str, Any] | Sequence[str] | None

_OPENING, _CLOSING, _QUOTES = "[{", "]}", "\"'"
_WORD = re.compile(r"(?!(null|true|false|yes|no|on|off)$)[a-z_/][\w./-]*(:[\w./-]+)*", re.I)


def as_text(overrides: Overrides, *, sweeping: bool = False) -> list[str]:
    """In a sweep, a list, a range or an array holds the values to try."""
    if isinstance(overrides, Mapping):
        return [f"{key}={_values(key, value, sweeping)}" for key, value in overrides.items()]
    texts = [] if overrides is None else overrides
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        raise ConfigError(f'give overrides as in {{"env.rate_vph": 400}}; got {overrides!r}')
    return list(texts)


def alternatives(override: str) -> list[str]:
    """`KEY=A,B` as `KEY=A` and `KEY=B`."""
    key, equals, values = override.partition("=")
    if not equals:
        return [override]  # which the loader refuses
    parts = [part.strip() for part in _split_at_commas(values)]
    if len(parts) > 1 and not all(parts):
        raise InputError(f"{override} has an empty value; write them as {key}=A,B with no spaces")
    return [f"{key}={part}" for part in parts]


def _split_at_commas(text: str) -> Iterator[str]:
    """But not at those within brackets or quotes."""
    depth, quote, start, escaped = 0, "", 0, False
    for at, letter in enumerate(text):
        if quote:
            quote = "" if letter == quote and not escaped else quote
            escaped = quote == '"' and letter == "\\" and not escaped
        elif letter in _QUOTES and text[start:at].strip()[-1:] in ("", *_OPENING, ",", ":"):
            quote = letter
        elif letter == "," and not depth:
            yield text[start:at]
            start = at + 1
        else:
            depth += (letter in _OPENING) - (letter in _CLOSING)
    yield text[start:]


def value_of(override: str, plain: Mapping[str, Any]) -> bool | float | str:
    """As the config that was loaded with it has typed it; a list or a section as it was written."""
    key, _, text = override.partition("=")
    value = Layer.of(plain, "").get(tuple(key.strip().split(".")))
    return value if isinstance(value, int | float) else text.strip().strip("\"'")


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
