"""Settings that cannot both hold. A preset's gives way, and two of the user's are refused."""

from collections.abc import Sequence
from typing import NoReturn

from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.stack import Rank, Stack
from opencda_marl.config.validation import parse
from opencda_marl.envs.kinds import KINDS
from opencda_marl.errors import ConfigError

# One quantity in two units. A later file or an override may restate it in the other.
_RESTATED = (
    ("training.total_timesteps", "training.total_episodes"),
    ("MARL.mappo.batch_size", "MARL.mappo.num_mini_batch"),
)


def settle_conflicts(stack: Stack) -> None:
    _drop_nulls(stack)
    draft = parse(stack)
    changed = Layer(draft.model_dump(mode="json", exclude_defaults=True))
    for keys in (*draft.kind.alternatives, *_RESTATED):
        for loser in _losers(stack, changed, keys):
            stack.drop(loser)
            for key, other in draft.kind.dependent_keys.items():
                if ("env", other) == loser:
                    stack.drop(("env", key))
    for unused, cause in parse(stack).kind.unused_keys.items():
        if _is_insisted(stack, changed, path := _path(unused), [_path(cause)]):
            _refuse(stack, path, _path(cause))
        if stack.place(path).rank is Rank.PRESET:
            stack.drop(path)


def _drop_nulls(stack: Stack) -> None:
    """Null takes back one of two such settings, even one that must otherwise be a number."""
    groups = (*_RESTATED, *(keys for kind in KINDS for keys in kind.alternatives))
    for path in (_path(key) for keys in groups for key in keys):
        if stack.get(path) in (None, "") and stack.place(path).rank >= Rank.FILE:
            stack.drop(path)


def _losers(stack: Stack, changed: Layer, keys: Sequence[str]) -> list[KeyPath]:
    given = sorted((p for p in map(_path, keys) if stack.get(p) is not None), key=stack.place)
    if len(given) < 2:
        return []
    insisted = [path for path in given if _is_insisted(stack, changed, path, given)]
    winner = (insisted or given)[-1]
    for rival in insisted[:-1]:
        if keys not in _RESTATED or stack.place(rival) == stack.place(winner):
            _refuse(stack, winner, rival)
    return [path for path in given if stack.place(path) < stack.place(winner)]


def _is_insisted(stack: Stack, changed: Layer, path: KeyPath, rivals: list[KeyPath]) -> bool:
    """A file that lists every key, as `check` prints them, does not choose the defaults."""
    place = stack.place(path)
    restated = all(stack.place(rival) < place for rival in rivals if rival != path)
    deliberate = place.rank is Rank.OVERRIDE or changed.get(path) is not None or restated
    return stack.is_chosen(path) and deliberate


def _refuse(stack: Stack, path: KeyPath, other: KeyPath) -> NoReturn:
    key, rival = ".".join(path), ".".join(other)
    raise ConfigError(
        f"{stack.origin(path)}: {key} cannot be used beside {rival} ({stack.origin(other)}); "
        "remove one of them, or set it to null"
    )


def _path(key: str) -> KeyPath:
    return tuple(key.split("."))
