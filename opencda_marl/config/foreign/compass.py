"""Reconciles a run that was stored with `env.compass=carla` with arms named geographically."""

from collections.abc import Mapping
from typing import Any

from opencda_marl.config.layers import Layer
from opencda_marl.config.schema import Config
from opencda_marl.config.stack import Stack
from opencda_marl.worlds.traffic.config import IntersectionConfig

_SWAPPED = {"north": "south", "south": "north"}
_COMPASS = ("env", "compass")
_NAMING_ARMS = (("env", "lanes"), ("env", "flows"), ("env", "people", "major"))


def into_one_compass(stack: Stack, draft: Config, stored: Mapping[str, Any]) -> None:
    """Switch to the geographic compass if the user names arms and did not choose `carla`.

    The stored arms are renamed, so that they stay in the same places.
    """
    env = draft.env
    if not isinstance(env, IntersectionConfig) or env.is_geographic or stack.is_chosen(_COMPASS):
        return
    now, then = Layer(draft.plain()), Layer(dict(stored))
    named = [path for path in _NAMING_ARMS if isinstance(now.get(path), dict | list)]
    renamed = any(stack.is_chosen(path) and now.get(path) != then.get(path) for path in named)
    if not (renamed or env.geographic_file):
        return
    for path in named:
        if not stack.is_chosen(path):
            stack.get(path[:-1])[path[-1]] = _mirrored(now.get(path))
    stack.drop(_COMPASS)


def in_one_compass(configs: Mapping[str, Config]) -> Mapping[str, Config]:
    """If the configs' compasses differ, make all geographic, keeping every arm in its place."""
    if len({getattr(config.env, "compass", None) for config in configs.values()}) == 1:
        return configs
    return {label: _geographic(config) for label, config in configs.items()}


def _geographic(config: Config) -> Config:
    if not isinstance(config.env, IntersectionConfig) or config.env.is_geographic:
        return config
    plain = Layer(config.plain())
    for path in _NAMING_ARMS:
        plain.get(path[:-1])[path[-1]] = _mirrored(plain.get(path))
    env = IntersectionConfig.model_validate(plain.values["env"] | {"compass": "geographic"})
    return config.model_copy(update={"env": env})


def _mirrored(value: Any) -> Any:
    """Swap north and south in an arm, a list of arms or flows, or a mapping of lanes by arm."""
    if isinstance(value, list):
        return [_mirrored(each) for each in value]
    if isinstance(value, dict) and "direction" in value:
        return value | {"direction": _mirrored(value["direction"])}
    if isinstance(value, dict):
        return {_mirrored(arm): lanes for arm, lanes in value.items()}
    return _SWAPPED.get(value, value)
