"""YAML files and KEY=VALUE overrides as layers.

Scalars stay text and the schema gives them their type, so `1e-4` is a number where a number
belongs and a run named `695e0514` keeps its name.
"""

import json
import re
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
_NUMBERS = {
    int: re.compile(r"[-+]?\d+(_\d+)*"),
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
    reader = _Reader(str(path), numbered=True)
    values = reader.read(text, ())
    if not isinstance(values, dict):
        found = "it is empty" if values is None else "it holds no `key: value` lines"
        raise ConfigError(f"{path}: not a config; {found}")
    return Layer(values, reader.origins | {(): str(path)})


def read_override(override: str) -> Layer:
    key, equals, text = override.partition("=")
    path = tuple(key.strip().split("."))
    if not equals or not all(path) or len(path) > MAX_DEPTH:
        raise ConfigError(f"'{override}' is not an override; write one as env.rate_vph=400")
    origin = f"override '{override}'"
    return Layer.of(nested(path, _Reader(origin, numbered=False).read(text, path)), origin)


def _guess_type(text: str) -> Any:
    for number, pattern in _NUMBERS.items():
        if pattern.fullmatch(text):
            return number(text)
    return _BOOLEANS.get(text.lower(), text)


class _Reader:
    def __init__(self, source: str, *, numbered: bool) -> None:
        self.origins: dict[KeyPath, str] = {}
        self._source = source
        self._numbered = numbered
        self._values_read = 0

    def read(self, text: str, path: KeyPath) -> Any:
        try:
            node = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            tab = "'\\t'" in str(error.problem)
            cause = "a tab; indent with spaces" if tab else f"invalid YAML: {error.problem}"
            raise ConfigError(f"{self._at(error.problem_mark)}: {cause}") from error
        except yaml.YAMLError as error:
            raise ConfigError(f"{self._source}: not text that YAML allows") from error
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
            return [self._value(item, path, depth + 1) for item in node.value]
        if node.tag == f"{_STANDARD_TAG}null":
            return None
        unquoted = getattr(node, "style", None) is None
        return _guess_type(node.value) if path[:2] == _UNTYPED and unquoted else node.value

    def _mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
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
            child = (*path, key.value)
            if key.value in own:
                raise ConfigError(
                    f"{where}: {'.'.join(child)} is already set at {self.origins[child]}"
                )
            self.origins[child] = where
            own[key.value] = self._value(value, child, depth)
        return merged | own
