"""YAML files and KEY=VALUE overrides as layers.

Scalars stay text and the schema gives them their type, so `1e-4` is a number where a number
belongs and a run named `695e0514` keeps its name.
"""

import json
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from opencda_marl.config.layers import KeyPath, Layer, nested
from opencda_marl.errors import ConfigError

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 20

_STANDARD_TAG = "tag:yaml.org,2002:"
_UNTYPED = ("env", "kwargs")  # these go to someone else's constructor, so no schema knows them
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TYPOGRAPHIC_QUOTES = re.compile("[\u201c\u2018\u201e](.*)[\u201d\u2019\u201c]")
_DOTTED_KEY = re.compile(r"\w+(\.\w+)+")
_MARKDOWN_FENCE = re.compile(r"^```\w* *(?=\r?$)", re.MULTILINE)
_JSON_COMMENT = re.compile(r"^[ \t]*//[^\r\n]*", re.MULTILINE)
_NUMBERS = {
    int: re.compile(r"[-+]?\d{1,30}(_\d{1,30}){0,10}"),
    float: re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"),
}


def read_file(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
        text = data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16, with or without a mark
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: not UTF-8 or UTF-16 text; save it as UTF-8") from error
    text = _MARKDOWN_FENCE.sub("", text)
    if _JSON_COMMENT.sub("", text).lstrip().startswith("{"):
        text = _JSON_COMMENT.sub("", text).expandtabs()  # JSON has no tab inside a string
    reader = _Reader(str(path), numbered=True)
    values = reader.read(text, ())
    if not isinstance(values, dict):
        found = "it is empty" if values is None else "it holds no `key: value` lines"
        raise ConfigError(f"{path}: not a config; {found}")
    return Layer(values, reader.origins | {(): str(path)})


def read_override(override: str) -> Layer:
    key, equals, text = override.partition("=")
    path = tuple(key.strip().lstrip("+").split("."))
    if not equals or not all(path) or len(path) > MAX_DEPTH:
        raise ConfigError(f"'{override}' is not an override; write one as env.rate_vph=400")
    origin = f"override '{override}'"
    return Layer.of(nested(path, _Reader(origin, numbered=False).read(text, path)), origin)


def _guess_type(text: str) -> Any:
    for number, pattern in _NUMBERS.items():
        if pattern.fullmatch(text):
            return number(text)
    return _BOOLEANS.get(text.lower(), text)


def _add(section: dict[str, Any], added: dict[str, Any], *, may_join: bool) -> KeyPath:
    """Returns the path of a key that the section already has, if there is one."""
    for key, value in added.items():
        if key not in section:
            section[key] = value
        elif not (may_join and isinstance(section[key], dict) and isinstance(value, dict)):
            return (key,)
        elif clash := _add(section[key], value, may_join=True):
            return (key, *clash)
    return ()


class _Reader:
    def __init__(self, source: str, *, numbered: bool) -> None:
        self.origins: dict[KeyPath, str] = {}
        self._source = source
        self._numbered = numbered
        self._values_read = 0

    def read(self, text: str, path: KeyPath) -> Any:
        try:
            # No-break spaces come with text that was copied from a web page.
            node = yaml.compose(text.replace("\N{NO-BREAK SPACE}", " "), yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            tab = "'\\t'" in str(error.problem)
            cause = "a tab; indent with spaces" if tab else f"invalid YAML: {error.problem}"
            if error.context == "expected a single document in the stream":
                cause = "a second document; a config is one"
            raise ConfigError(f"{self._at(error.problem_mark)}: {cause}") from error
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            where = f"{self._source}:{line}" if self._numbered else self._source
            raise ConfigError(
                f"{where}: the character {error.character:#06x} is not allowed"
            ) from error
        except (ValueError, OverflowError) as error:
            raise ConfigError(f"{self._source}: invalid YAML: {error}") from error
        except RecursionError as error:
            raise ConfigError(f"{self._source}: nested over {MAX_DEPTH} deep") from error
        return None if node is None else self._value(node, path, 0)

    def _at(self, mark: Any) -> str:
        return f"{self._source}:{mark.line + 1}" if self._numbered and mark else self._source

    def _value(self, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        self._values_read += 1
        where = self._at(node.start_mark)
        if self._values_read > MAX_VALUES:
            raise ConfigError(f"{where}: expands to over the limit of {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise ConfigError(f"{where}: nested over {MAX_DEPTH} deep")
        if not node.tag.startswith(_STANDARD_TAG) or "python" in node.tag:
            raise ConfigError(f"{where}: the tag {node.tag} is not supported")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            for before, item in pairwise(node.value):
                joined = item.start_mark.index == before.end_mark.index + 1
                if joined and isinstance(item.value, str) and re.fullmatch(r"0\d\d", item.value):
                    raise ConfigError(
                        f"{where}: a comma parts a list's items; write 1024, not 1,024"
                    )
            return [self._value(item, path, depth + 1) for item in node.value]
        if node.tag == f"{_STANDARD_TAG}null":
            return None
        unquoted = getattr(node, "style", None) is None
        if unquoted and (quoted := _TYPOGRAPHIC_QUOTES.fullmatch(node.value)):
            return quoted[1]
        if not unquoted:  # JSON writes a character beyond U+FFFF as two escapes
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return _guess_type(node.value) if path[:2] == _UNTYPED else node.value

    def _mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        written: set[str] = set()
        for key, value in node.value:
            where = self._at(key.start_mark)
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"{where}: a key must be a name")
            if key.tag == f"{_STANDARD_TAG}merge":
                found = self._value(value, path, depth)
                for source in found if isinstance(found, list) else [found]:
                    if not isinstance(source, dict):
                        raise ConfigError(f"{where}: `<<` must refer to a section")
                    merged = source | merged
                continue
            # `training.seed: 1` as in an override. A plugin's or a constructor's key stays whole.
            dotted = _DOTTED_KEY.fullmatch(key.value) and path[:2] != _UNTYPED
            *sections, name = key.value.split(".") if dotted else [key.value]
            child = (*path, *sections, name)
            earlier = self.origins.get(child)
            self.origins[child] = where
            added = nested((*sections, name), self._value(value, child, depth + len(sections)))
            if clash := _add(own, added, may_join=bool(sections) or name not in written):
                raise ConfigError(
                    f"{where}: {'.'.join((*path, *clash))} is already set"
                    + (f" at {earlier}" if earlier else "")
                )
            written.add(key.value)
        return merged | own
