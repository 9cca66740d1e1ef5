"""From `env.name` to a world."""

import copy
import importlib
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from pettingzoo import ParallelEnv

from opencda_marl.contracts.kind import WorldKind
from opencda_marl.contracts.world import World
from opencda_marl.envs.adapters.config import (
    GYMNASIUM,
    PETTINGZOO,
    PYTHON,
    ExternalConfig,
    foreign_module,
)
from opencda_marl.envs.adapters.encoding import Encoding
from opencda_marl.envs.adapters.env_spaces import Spaces
from opencda_marl.envs.adapters.external_world import ExternalWorld
from opencda_marl.envs.adapters.guard import guarded, opening
from opencda_marl.envs.adapters.single_agent import SingleAgentEnv
from opencda_marl.envs.adapters.supplied import require_supplied
from opencda_marl.errors import ConfigError
from opencda_marl.support.plugins import describe_failure, load_plugin


def open_world(config: ExternalConfig) -> World:
    return guarded(config.name, partial(_build, config))


def _build(config: ExternalConfig) -> World:
    make = _constructor(config.name)
    if isinstance(make, type) and issubclass(make, World):
        own: Callable[..., World] = make
        return own(num_worlds=config.num_worlds, **config.kwargs)
    if config.kwargs and config.name.startswith(PYTHON):
        raise ConfigError("env.kwargs do not reach an env= from Python; set them in its factory")
    envs = [_parallel(make(**config.kwargs), config.name) for _ in range(config.num_worlds)]
    return ExternalWorld(envs, config)


def _constructor(name: str) -> Callable[..., Any]:
    if name.startswith(PYTHON):
        return require_supplied(name)
    module = foreign_module(name)
    if name.startswith(GYMNASIUM):
        if module:
            _import_users_module(module)
        return partial(gymnasium.make, name.removeprefix(GYMNASIUM), disable_env_checker=True)
    if not name.startswith(PETTINGZOO):
        return load_plugin(name)
    importer = _import_users_module if module else importlib.import_module
    found = importer(name.removeprefix(PETTINGZOO))
    if not hasattr(found, "parallel_env"):
        raise ConfigError(f"{name} has no parallel_env; turn-based environments are not supported")
    return found.parallel_env


def _import_users_module(module: str) -> ModuleType:
    """An installed one, or one in the working directory."""
    here = str(Path.cwd())
    sys.path.append(here)
    try:
        importlib.invalidate_caches()
        return importlib.import_module(module)
    finally:
        sys.path.remove(here)


def _parallel(env: Any, name: str) -> Any:
    return SingleAgentEnv(env) if isinstance(_checked(env, name), gymnasium.Env) else env


def _checked(env: Any, name: str) -> Any:
    if not isinstance(env, gymnasium.Env | ParallelEnv):
        raise ConfigError(f"{name} is not a World, a Gymnasium Env or a PettingZoo ParallelEnv")
    return env


def describe(env: Any) -> tuple[Callable[..., Any], dict[str, str]]:
    """For an environment, a factory or a class: what makes copies, and its `env` keys."""
    if isinstance(env, type) and issubclass(env, World | WorldKind):
        return env, {"name": PYTHON + env.__name__}
    if isinstance(env, str):
        raise ConfigError(
            f'env takes an environment; give a name as {{"env.name": "gymnasium:{env}"}}'
        )
    if isinstance(env, World):
        raise ConfigError(
            f"env must be the class {type(env).__name__}, so that it can be built in any size"
        )
    is_instance = isinstance(env, gymnasium.Env | ParallelEnv) or not callable(env)
    make = partial(_copy_of, _checked(env, "env")) if is_instance else env
    with opening("env"):
        first, second = (_checked(make(), "what env returns") for _ in range(2))
        if first.unwrapped is second.unwrapped:
            raise ConfigError(
                "env gave the same environment twice; it must make a new one each time"
            )
        with closing(first), closing(second):
            name = PYTHON + (
                getattr(getattr(first, "spec", None), "id", None) or type(first.unwrapped).__name__
            )
            spaces = Spaces.of(_parallel(first, name), name)
            Encoding(spaces, name)  # refuses the spaces that could not be stored
            return make, {"name": name, "spaces": spaces.as_json()}


def _copy_of(env: Any) -> Any:
    try:
        return copy.deepcopy(env)
    except Exception as error:
        raise ConfigError(
            f"cannot copy env ({describe_failure(error)}); pass a function that makes one"
        ) from error
