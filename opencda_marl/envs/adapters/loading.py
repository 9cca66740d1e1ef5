"""From `env.name` to a world."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from pettingzoo import ParallelEnv

from opencda_marl.contracts.world import World
from opencda_marl.envs.adapters.config import GYMNASIUM, PETTINGZOO, ExternalConfig, foreign_module
from opencda_marl.envs.adapters.external_world import ExternalWorld
from opencda_marl.envs.adapters.guard import GuardedWorld
from opencda_marl.envs.adapters.single_agent import SingleAgentEnv
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.support.plugins import describe_failure, load_plugin


def open_world(config: ExternalConfig) -> World:
    try:
        return GuardedWorld(_build(config), config.name)
    except InputError:
        raise
    except Exception as error:  # someone else's constructor can fail in any way
        raise ConfigError(f"cannot open {config.name}: {describe_failure(error)}") from error


def _build(config: ExternalConfig) -> World:
    make = _constructor(config.name)
    if isinstance(make, type) and issubclass(make, World):
        own: Callable[..., World] = make
        return own(num_worlds=config.num_worlds, **config.kwargs)
    envs = [_parallel(make(**config.kwargs), config.name) for _ in range(config.num_worlds)]
    return ExternalWorld(envs, config)


def _constructor(name: str) -> Callable[..., Any]:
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
    if isinstance(env, gymnasium.Env):
        return SingleAgentEnv(env)
    if not isinstance(env, ParallelEnv):
        raise ConfigError(f"{name} is not a World, a Gymnasium Env or a PettingZoo ParallelEnv")
    return env
