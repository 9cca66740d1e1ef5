"""One source of settings, and how several stack."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from opencda_marl.contracts.formats import ungrouped
from opencda_marl.errors import ConfigError

KeyPath = tuple[str, ...]


@dataclass
class Layer:
    """Nested values, and where each key was written (`file.yaml:12`, or an override)."""

    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[KeyPath, str] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Mapping[str, Any], origin: str) -> "Layer":
        try:
            copied = _copy(values)
        except RecursionError as error:
            raise ConfigError(f"{origin}: nested too deeply, or in a circle") from error
        return cls(copied, dict.fromkeys([(), *_paths(copied, ())], origin))

    def origin(self, path: KeyPath) -> str:
        """Where a key was written or, failing that, its nearest section."""
        while path and path not in self.origins:
            path = path[:-1]
        return self.origins.get(path, "config")

    def get(self, path: KeyPath) -> Any:
        value: Any = self.values
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def leaves(self, under: KeyPath = ()) -> Iterator[KeyPath]:
        """The keys that hold a value, null and empty sections included."""
        parent = self.get(under[:-1])
        if under and not (isinstance(parent, dict) and under[-1] in parent):
            return
        if isinstance(section := self.get(under), dict) and section:
            for key in section:
                yield from self.leaves((*under, key))
        elif under:
            yield under

    def pop(self, path: KeyPath) -> Any:
        return self.get(path[:-1]).pop(path[-1])

    def put(self, path: KeyPath, value: Any, origin: str) -> None:
        self.update(Layer.of(nested(path, value), origin))

    def update(self, above: "Layer") -> None:
        """Sections merge key by key; any other value replaces the one beneath."""
        _merge(self.values, above.values)
        self.origins = above.origins | self.origins | _leaf_origins(above)


def nested(path: KeyPath, value: Any) -> dict[str, Any]:
    return {path[0]: nested(path[1:], value) if path[1:] else value}


def value_at(values: dict[str, Any], key: str) -> Any:
    """The value of a dotted key, or None."""
    return Layer(values).get(tuple(key.split(".")))


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Both values of each dotted key in which two nested dicts differ."""
    first, second = ungrouped(one), ungrouped(other)
    pairs = {key: (first.get(key), second.get(key)) for key in first | second}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _copy(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _paths(values: dict[str, Any], prefix: KeyPath) -> Iterator[KeyPath]:
    for key, value in values.items():
        yield (*prefix, key)
        if isinstance(value, dict):
            yield from _paths(value, (*prefix, key))


def _leaf_origins(layer: Layer) -> dict[KeyPath, str]:
    return {
        path: origin
        for path, origin in layer.origins.items()
        if not isinstance(layer.get(path), dict)
    }


def _merge(beneath: dict[str, Any], above: dict[str, Any]) -> None:
    for key, value in above.items():
        if isinstance(value, dict) and isinstance(beneath.get(key), dict):
            _merge(beneath[key], value)
        else:
            beneath[key] = _copy(value)
