"""Settings that exclude one another. A preset's is dropped, and two of the user's are an error."""

from collections.abc import Sequence
from typing import Any, NoReturn

from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.schema import Config
from opencda_marl.config.stack import Rank, Stack
from opencda_marl.config.validation import parse
from opencda_marl.contracts.kind import KeyRoles
from opencda_marl.errors import ConfigError
from opencda_marl.support.settings import keyword, same_setting
from opencda_marl.worlds.kinds import BUILT_IN, DEFAULT_WORLD, KINDS

# One quantity in two units. A later file or an override may restate it in the other.
_RESTATED = (
    ("training.total_timesteps", "training.total_episodes"),
    ("MARL.mappo.batch_size", "MARL.mappo.num_mini_batch"),
    ("MARL.dqn.speed_actions_mps", "MARL.dqn.speed_changes_mps"),
    ("MARL.q_learning.speed_actions_mps", "MARL.q_learning.speed_changes_mps"),
)


def settle_conflicts(stack: Stack) -> None:
    """This runs before the schema sees the settings, since it would refuse some of the pairs."""
    world = keyword(str(stack.get(("env", "name")) or DEFAULT_WORLD))
    roles = KINDS[world].key_roles if world in KINDS else KeyRoles()
    groups = {keys: list(map(_path, keys)) for keys in (*roles.alternatives, *_RESTATED)}
    for path in (path for paths in groups.values() for path in paths):
        if stack.get(path) in (None, "") and stack.place(path).rank >= Rank.FILE:
            stack.drop(path)  # so null also unsets a key that must otherwise be a number
    for keys, paths in groups.items():
        for overruled in _overruled(stack, paths, world, may_restate=keys in _RESTATED):
            stack.drop(overruled)
            for key, other in roles.dependent.items():
                if ("env", other) == overruled:
                    stack.drop(("env", key))
    for unused, cause in parse(stack).kind.key_roles.unused.items():
        if _is_explicit(stack, path := _path(unused), [_path(cause)], world):
            _refuse(stack, path, _path(cause))
        if stack.place(path).rank is Rank.PRESET:
            stack.drop(path)


def _overruled(
    stack: Stack, paths: Sequence[KeyPath], world: str, *, may_restate: bool
) -> list[KeyPath]:
    given = sorted((path for path in paths if stack.get(path) is not None), key=stack.place)
    if len(given) < 2:
        return []
    explicit = [path for path in given if _is_explicit(stack, path, given, world)]
    winner = (explicit or given)[-1]
    for other in explicit[:-1]:
        if not may_restate or stack.place(other) == stack.place(winner):
            _refuse(stack, winner, other)
    return [path for path in given if stack.place(path) < stack.place(winner)]


def _is_explicit(stack: Stack, path: KeyPath, others: Sequence[KeyPath], world: str) -> bool:
    """Whether the user chose it. A default in a file that lists every key is no choice."""
    if not stack.is_chosen(path):
        return False
    place = stack.place(path)
    if place.rank is Rank.OVERRIDE or all(stack.place(r) < place for r in others if r != path):
        return True
    defaults = Config.model_validate({"env": {"name": world}} if world in BUILT_IN else {})
    return not _is_default(stack.get(path), Layer(defaults.model_dump()).get(path))


def _is_default(given: Any, default: Any) -> bool:
    if isinstance(given, list | tuple) and isinstance(default, tuple):
        return len(given) == len(default) and all(map(same_setting, given, default))
    return same_setting(given, default)


def _refuse(stack: Stack, path: KeyPath, other: KeyPath) -> NoReturn:
    key, other_key = ".".join(path), ".".join(other)
    raise ConfigError(
        f"{stack.origin(path)}: {key} cannot be used beside {other_key} ({stack.origin(other)}); "
        "remove one of them, or set it to null"
    )


def _path(key: str) -> KeyPath:
    return tuple(key.split("."))
