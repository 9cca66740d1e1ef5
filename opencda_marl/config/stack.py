"""Layers merged into one, with a record of which layer each setting came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.support.plugins import short_name
from opencda_marl.support.settings import keyword
from opencda_marl.worlds.kinds import DEFAULT_WORLD, KINDS

_MIX = ("training", "mix")
_WORLD_SPECIFIC = ("features", "context_features", "bins")
_DEPENDENT_KEYS = {pair for kind in KINDS.values() for pair in kind.key_roles.dependent.items()}


class Rank(IntEnum):
    """Files and overrides are the user's own settings, and win over the other two."""

    PRESET = 0
    STORED = 1
    FILE = 2
    OVERRIDE = 3


class Place(NamedTuple):
    """A later layer has a greater place. All overrides share one, so their order is irrelevant."""

    rank: Rank
    height: int = 0


@dataclass
class Stack(Layer):
    places: dict[KeyPath, Place] = field(default_factory=dict)  # of the keys that hold a value
    height: int = 0

    def add(self, layer: Layer, rank: Rank) -> None:
        self.height += 1
        place = Place(rank, 0 if rank is Rank.OVERRIDE else self.height)
        for path in list(self._obsolete(layer)):
            self.drop(path, beneath=place)
        training = layer.get(_MIX[:1])
        if isinstance(training, dict) and training.get("mix", ...) in (None, {}):
            training["mix"] = {}
            self.drop(_MIX)
        self.update(layer)
        self.places |= dict.fromkeys(layer.leaves(), place)

    def decide(self, path: KeyPath, value: Any, origin: str) -> None:
        """Sets a value for the user, so that the key no longer counts as chosen."""
        self.drop(path)
        self.put(path, value, origin)

    def drop(self, path: KeyPath, beneath: Place | None = None) -> None:
        """Removes a key or a section. With `beneath`, it removes only what lower layers set."""
        for leaf in list(self.leaves(path)):
            if beneath is None or self.place(leaf) < beneath:
                self.places.pop(leaf, None)
                self.pop(leaf)
                for depth in range(len(leaf) - 1, len(path) - 1, -1):
                    if self.get(leaf[:depth]) == {}:
                        self.pop(leaf[:depth])
                        self.origins.pop(leaf[:depth], None)

    def place(self, path: KeyPath) -> Place:
        """A section has the place of its latest key."""
        found = (self.places[leaf] for leaf in self.leaves(path) if leaf in self.places)
        return max(found, default=Place(Rank.PRESET))

    def is_chosen(self, path: KeyPath) -> bool:
        return self.get(path) is not None and self.place(path).rank >= Rank.FILE

    def _obsolete(self, layer: Layer) -> Iterator[KeyPath]:
        """The lower layers' keys that this layer outdates, as when it changes `env.name`."""
        if self._is_replaced(layer, ("MARL", "algorithm"), "td3"):
            yield from (("MARL", "state_dim"), ("MARL", "custom"))
        if self._is_replaced(layer, ("env", "name"), DEFAULT_WORLD):
            yield from (path[:2] for path in self.leaves(("env",)) if path[1:] != ("num_worlds",))
            yield from (_MIX, ("training", "self_play"))
            yield from (("MARL", "state_dim"), ("MARL", "action_dim"))
            yield from (("MARL", s, key) for s in (*SECTIONS, "custom") for key in _WORLD_SPECIFIC)
        env = layer.get(("env",))
        env = env if isinstance(env, dict) else {}
        yield from ((*_MIX, key) for key in env)  # so that a value for `env` also holds in training
        for key, other in _DEPENDENT_KEYS:
            if (earlier := self.get(("env", other))) and env.get(other, earlier) != earlier:
                yield "env", key
        mappo = "MARL", "mappo"
        if layer.get((*mappo, "init_std")) is not None:
            yield *mappo, "speed_changes_mps"
        if layer.get((*mappo, "share_policy")) not in (None, True):
            yield *mappo, "share_trunk"

    def _is_replaced(self, layer: Layer, path: KeyPath, default: str) -> bool:
        names = self.get(path) or default, layer.get(path)
        was, now = (keyword(short_name(str(name))) for name in names)
        return layer.get(path) is not None and was != now
