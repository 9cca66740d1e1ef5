"""Changes to single keys, from the command line's `KEY=VALUE` or a Python caller's mapping."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from opencda_marl.config.layers import KeyPath, Layer, nested, value_at
from opencda_marl.config.yaml_reader import MAX_DEPTH, read_value, split_key
from opencda_marl.errors import ConfigError, InputError

_OPENING, _CLOSING, _QUOTES = "[{", "]}", "\"'"
_WORD = re.compile(r"(?!(null|true|false|yes|no|on|off)$)[a-z_/][\w./-]*(:[\w./-]+)*", re.I)


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    text: str  # the value as the command line spells it, for messages and names

    @classmethod
    def parse(cls, override: str) -> Self:
        key, equals, text = override.partition("=")
        path = _path(key if equals else "", override)
        return cls(".".join(path), read_value(text, path, f"override '{override}'"), text)

    @classmethod
    def of(cls, key: str, value: Any) -> Self:
        try:
            text = json.dumps(value, separators=(",", ":"), default=_plain, ensure_ascii=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise ConfigError(f"{key} must be a number, text, a list or a dict: {error}") from error
        plain = json.loads(text)
        text = plain if isinstance(plain, str) and _WORD.fullmatch(plain) else text
        path = _path(str(key), f"{key}={text}")
        return cls(".".join(path), _undotted(plain, path), text)

    def __str__(self) -> str:
        return f"{self.key}={self.text}"

    @property
    def layer(self) -> Layer:
        return Layer.of(nested(tuple(self.key.split(".")), self.value), f"override '{self}'")

    def typed_in(self, plain: dict[str, Any]) -> bool | float | str:
        """Its value as a number or a flag if the config made it one, and otherwise its text."""
        value = value_at(plain, self.key)
        return value if isinstance(value, int | float) else self.text.strip().strip(_QUOTES)


Overrides = Mapping[str, Any] | Sequence[str | Override] | None


def read_overrides(overrides: Overrides) -> list[Override]:
    if isinstance(overrides, Mapping):
        return [Override.of(key, value) for key, value in overrides.items()]
    return [Override.parse(each) if isinstance(each, str) else each for each in _listed(overrides)]


def read_choices(overrides: Overrides) -> list[list[Override]]:
    """The values to try for each key: those of `KEY=A,B`, or of a list, a range or an array."""
    if isinstance(overrides, Mapping):
        return [[Override.of(k, each) for each in _choices(k, v)] for k, v in overrides.items()]
    return [_split(each) if isinstance(each, str) else [each] for each in _listed(overrides)]


def choices_text(choices: Sequence[Override]) -> str:
    """One key's choices as `KEY=A,B`."""
    return f"{choices[0].key}={','.join(each.text for each in choices)}"


def _path(key: str, override: str) -> KeyPath:
    path = tuple(key.strip().lstrip("+").split("."))
    if not all(path) or len(path) > MAX_DEPTH:
        raise ConfigError(f"'{override}' is not an override; write one as env.rate_vph=400")
    return path


def _undotted(value: Any, path: KeyPath) -> Any:
    if not isinstance(value, dict) or len(path) > MAX_DEPTH:
        return value
    section = Layer()
    for key, item in value.items():
        keys = tuple(split_key(key, path))
        section.put(keys, _undotted(item, (*path, *keys)), "")
    return section.values


def _listed(overrides: Sequence[str | Override] | None) -> Sequence[str | Override]:
    given = [] if overrides is None else overrides
    if not (isinstance(given, list | tuple) and all(isinstance(x, str | Override) for x in given)):
        raise ConfigError(f'give overrides as in {{"env.rate_vph": 400}}; got {overrides!r}')
    return given


def _choices(key: str, value: Any) -> Sequence[Any]:
    if not (getattr(value, "ndim", 0) > 0 or isinstance(value, list | range)):
        return [value]
    if not len(value):
        raise ConfigError(f"{key} has no values to sweep; for an empty list as its value, give ()")
    return value


def _split(override: str) -> list[Override]:
    key, equals, values = override.partition("=")
    parts = [part.strip() for part in _split_at_commas(values)]
    if len(parts) > 1 and not all(parts):
        raise InputError(f"{override} has an empty value; write them as {key}=A,B with no spaces")
    return [Override.parse(key + equals + part) for part in parts]


def _split_at_commas(text: str) -> Iterator[str]:
    """Commas inside brackets or quotes do not split."""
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


def _plain(value: Any) -> Any:
    """Converts a range, an array or a path for JSON."""
    if isinstance(value, range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)
