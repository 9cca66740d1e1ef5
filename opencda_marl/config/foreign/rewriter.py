"""Moving one layer's keys to the schema's places, while keeping track of where each was written."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NoReturn

from pydantic import TypeAdapter, ValidationError

from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.messages import key_paths, refuse
from opencda_marl.config.schema import Config
from opencda_marl.errors import suggest
from opencda_marl.support.settings import Number, keyword, same_setting


@lru_cache(maxsize=4096)
def _path(key: str) -> KeyPath:
    return tuple(key.split(".")) if key else ()


class AllLayers:
    """All the layers together as they were written, and what translating them has found."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._written = Layer()
        for layer in layers:
            self._written.update(layer)
        self.implied = Layer()
        self.unused: list[str] = []

    def get(self, key: str) -> Any:
        return self._written.get(_path(key))

    def word(self, key: str, default: str) -> str:
        return str(keyword(self.get(key) or default))

    @property
    def algorithm(self) -> str:
        return self.word("MARL.algorithm", "td3")


class Rewriter:
    """Rewrites one layer. Each dotted key that it is asked about may be suggested for a typo."""

    def __init__(self, layer: Layer, all_layers: AllLayers) -> None:
        self.layer, self.all_layers = layer, all_layers
        self._known: defaultdict[KeyPath, set[str]] = defaultdict(set)

    def has(self, key: str) -> bool:
        path = _path(key)
        for depth in range(len(path)):
            self._known[path[:depth]].add(path[depth])
        section = self.layer.get(path[:-1])
        return isinstance(section, dict) and path[-1] in section

    def get(self, key: str) -> Any:
        return self.layer.get(_path(key))

    def keys(self, key: str) -> list[str]:
        """The keys of a section, which may be absent or empty."""
        section = self.get(key) if self.has(key) else None
        if not isinstance(section, dict | None):
            self.refuse(key, f"must be a section of keys; got {repr(section)[:80]}")
        return list(section or ())

    def take(self, key: str) -> Any:
        return self.layer.pop(_path(key)) if self.has(key) else None

    def typed(self, key: str, kind: Any, expected: str, value: Any = ...) -> Any:
        """Convert a key's value, or else `value`, to a type. An error names the key."""
        value = self.get(key) if value is ... else value
        try:
            return TypeAdapter(kind, config={"allow_inf_nan": False}).validate_python(value)
        except ValidationError:
            self.refuse(key, f"must be {expected}; got {repr(value)[:80]}")

    def number(self, key: str, value: Any = ...) -> float:
        return self.typed(key, Number, "a number, written like 0.001 or 1e-3", value)

    def flag(self, key: str) -> bool:
        return self.typed(key, bool, "true or false")

    def set(self, key: str, value: Any, source: str) -> None:
        """Set `key` on behalf of `source`. If a layer has both spellings, they must agree."""
        path = _path(key)
        if self.has(key) and not same_setting(self.get(key), value):
            self.refuse(source, f"means {key}, which {self.layer.origin(path)} sets otherwise")
        for depth in range(1, len(path)):
            self.keys(".".join(path[:depth]))
        self.layer.put(path, value, f"{self.layer.origin(_path(source))} (as {source})")

    def move(self, source: str, key: str, convert: Callable[[Any], Any] | None = None) -> None:
        if self.has(source):
            value = convert(self.get(source)) if convert else self.get(source)
            self.take(source)
            self.set(key, value, source)

    def imply(self, key: str, value: Any, source: str) -> None:
        origin = f"{self.layer.origin(_path(source))} (through {source})"
        self.all_layers.implied.put(_path(key), value, origin)

    def ignore(self, key: str, why: str = "") -> None:
        if self.has(key):
            self.take(key)
            self.all_layers.unused.append(f"{key} ({why})" if why else key)

    def ignore_rest(self, section: str, keep: Iterable[str] = ()) -> None:
        for key in self.keys(section):
            if key not in keep:
                del self.get(section)[key]
                self.all_layers.unused.append(f"{section}.{key}")
        if not self.get(section):
            self.take(section)

    def close(self, section: str) -> None:
        """Remove a section that the schema does not have, once its keys are translated."""
        for key in self.keys(section):
            hint = suggest(key, self._known[_path(section)])
            self.refuse(f"{section}.{key}", f"is not a known key. {hint}")
        self.take(section)

    def refuse_near_misses(self) -> None:
        """Refuse a misspelt foreign key here, since the schema would suggest only its own keys."""
        own = defaultdict(set)
        for path in key_paths(Config):
            own[path[:-1]].add(path[-1])
        for prefix in own.keys() - {("env",)}:
            section = self.layer.get(prefix)
            unknown = section.keys() - own[prefix] if isinstance(section, dict) else ()
            for key in sorted(unknown)[:1]:  # any one of them is an error
                names = own[prefix] | self._known[prefix] - {key}
                for name in set(difflib.get_close_matches(key, names, 1)) - own[prefix]:
                    self.refuse(
                        ".".join((*prefix, key)), f"is not a known key. Did you mean '{name}'?"
                    )

    def refuse(self, key: str, cause: str) -> NoReturn:
        refuse(self.layer, _path(key), cause)
