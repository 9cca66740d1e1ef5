"""From `env.name` to a world."""

import copy
import importlib
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import pettingzoo
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import aec_to_parallel

from opencda_marl.contracts.kind import WorldKind
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import World
from opencda_marl.errors import ConfigError
from opencda_marl.support.plugins import describe_failure, load_plugin
from opencda_marl.worlds.external.config import (
    BY_NAME,
    GYMNASIUM,
    PETTINGZOO,
    PYTHON,
    ExternalConfig,
    SuppliedConfig,
    foreign_module,
    is_registered,
    module_before_id,
)
from opencda_marl.worlds.external.copies.env_copy import EnvCopy
from opencda_marl.worlds.external.copies.processes import CopyInProcess
from opencda_marl.worlds.external.env_spaces import Spaces
from opencda_marl.worlds.external.external_world import ExternalWorld, close_all
from opencda_marl.worlds.external.guard import GuardedWorld, opening
from opencda_marl.worlds.external.interference import copies_may_interfere
from opencda_marl.worlds.external.spaces import action_spec
from opencda_marl.worlds.external.supplied import require_supplied, supplied, supplying
from opencda_marl.worlds.external.teams import listed
from opencda_marl.worlds.external.wrappers.single_agent import SingleAgentEnv
from opencda_marl.worlds.external.wrappers.tuple_agents import TupleAgentsEnv, has_tuple_agents

ENVIRONMENTS = gymnasium.Env, ParallelEnv, AECEnv
MAX_PROCESSES = 128


def inspect(config: ExternalConfig) -> Spaces | WorldSpec:
    """An environment's spaces, or the spec of a user's own `World`."""
    if isinstance(config, SuppliedConfig) and config.spaces:
        return Spaces.from_json(config.spaces)
    return config.remembered("spaces", partial(_inspect_one_copy, config))


def _inspect_one_copy(config: ExternalConfig) -> Spaces | WorldSpec:
    one = config.model_copy(update={"num_worlds": 1})
    with opening(config.name):
        if own := _own_world(one):
            with closing(GuardedWorld(own, config.name)) as world:
                return world.spec
        with ExitStack() as stack:
            (env,) = _open_copies(one, stack)
            opened = env if config.processes else EnvCopy(env, config)
            opened.ask("spaces", config.action_masks is None)
            return opened.answer()


def uses_processes(config: ExternalConfig) -> bool:
    if config.processes is not None:
        return config.processes
    if not _copies_may_interfere(config):
        return False
    config.notice(
        f"the copies of {config.name} may affect one another, so each gets a process of its own; "
        "env.processes changes that"
    )
    return True


def _copies_may_interfere(config: ExternalConfig) -> bool:
    if config.num_worlds == 1 or isinstance(inspect(config), WorldSpec):
        return False
    open_copy = partial(_external_world, config.model_copy(update={"num_worlds": 1}))
    with opening(config.name):
        return config.remembered("interference", partial(copies_may_interfere, open_copy))


def build_world(config: ExternalConfig) -> World:
    if own := _own_world(config):
        return own
    if config.processes is False and _copies_may_interfere(config):
        config.notice(
            f"the copies of {config.name} may affect one another in one process, so its results "
            "can be wrong; set env.processes=true or env.num_worlds=1"
        )
    world = _external_world(config)
    _give_notices(world)
    return world


def _external_world(config: ExternalConfig) -> ExternalWorld:
    found = inspect(config)
    assert isinstance(found, Spaces)
    with ExitStack() as stack:
        world = ExternalWorld(_open_copies(config, stack), config, found.masked)
        stack.pop_all()
    return world


def _own_world(config: ExternalConfig) -> World | None:
    make = _constructor(config.name)
    if not (isinstance(make, type) and issubclass(make, World)):
        return None
    if config.processes or isinstance(config.teams, dict):
        key = "processes" if config.processes else "teams"
        raise ConfigError(f"env.{key} is for environments, and {config.name} is a World")
    own: Callable[..., World] = make
    return own(num_worlds=config.num_worlds, **config.kwargs)


def _open_copies(config: ExternalConfig, stack: ExitStack) -> list[Any]:
    """Opens `num_worlds` environments, which the `stack` will close."""
    if config.kwargs and config.name.startswith(PYTHON):
        raise ConfigError("env.kwargs do not reach an env= from Python; set them in its factory")
    in_processes = uses_processes(config)
    if in_processes and config.num_worlds > MAX_PROCESSES:
        raise ConfigError(
            f"env.num_worlds is {config.num_worlds}, over the limit of {MAX_PROCESSES} processes"
        )
    make = partial(_open_one, config, supplied())
    envs: list[Any] = []
    stack.callback(close_all, envs)
    for _ in range(config.num_worlds):
        envs.append(CopyInProcess(make, config) if in_processes else make())
    for started in envs if in_processes else ():
        started.answer()
    return envs


def _open_one(config: ExternalConfig, factory: Callable[..., Any] | None) -> Any:
    with supplying(factory):
        return _parallel(_constructor(config.name)(**config.kwargs), config.name)


def _give_notices(world: ExternalWorld) -> None:
    config, encoding = world.config, world.encoding
    if text := encoding.found.text:
        config.notice(
            f"{config.name} has text in its observations, which is left out: {listed([*text])}"
        )
    if world.spec.teams and config.teams == BY_NAME:
        config.notice(
            f"{config.name} has a policy for each of the teams {listed(encoding.teams.names)}; "
            "env.teams changes that"
        )


def _constructor(name: str) -> Callable[..., Any]:
    if name.startswith(PYTHON):
        return require_supplied(name)
    if not name.startswith((GYMNASIUM, PETTINGZOO)):
        return load_plugin(name)
    importer = _import_users_module if foreign_module(name) else importlib.import_module
    if not is_registered(name):
        found = importer(name.removeprefix(PETTINGZOO))
        if not (make := getattr(found, "parallel_env", getattr(found, "env", None))):
            raise ConfigError(f"{name} has no parallel_env or env")
        return make
    if module := module_before_id(name):
        importer(module)
    if name.startswith(GYMNASIUM):
        return partial(gymnasium.make, name.removeprefix(GYMNASIUM), disable_env_checker=True)
    return partial(_from_registry, name.rpartition(":")[2])


def _from_registry(env_id: str, /, **kwargs: Any) -> Any:
    from pettingzoo.env_registry.exceptions import PettingZooRegistryError

    if env_id.startswith("mpe/") and find_spec("mpe2"):
        importlib.import_module("mpe2")  # importing it registers its environments
    try:
        kind, spec = "parallel", pettingzoo.spec("parallel", env_id)
    except PettingZooRegistryError:
        kind, spec = "aec", pettingzoo.spec("aec", env_id)
    return pettingzoo.make(kind, spec, **kwargs)


def _import_users_module(module: str) -> ModuleType:
    """Imports a module that is installed, or that lies in the working directory."""
    here = str(Path.cwd())
    sys.path.append(here)
    try:
        importlib.invalidate_caches()
        return importlib.import_module(module)
    finally:
        sys.path.remove(here)


def _parallel(env: Any, name: str) -> Any:
    if isinstance(_checked(env, name), gymnasium.Env):
        return TupleAgentsEnv(env) if has_tuple_agents(env) else SingleAgentEnv(env)
    if not isinstance(env, AECEnv):
        return env
    if not getattr(env, "metadata", {}).get("is_parallelizable"):
        env.close()
        raise ConfigError(
            f"{name} is turn-based (AEC) and does not convert to a parallel environment: its "
            "metadata does not say is_parallelizable"
        )
    return aec_to_parallel(env)


def _checked(env: Any, name: str) -> Any:
    if not isinstance(env, ENVIRONMENTS):
        raise ConfigError(f"{name} is not a World, a Gymnasium Env or a PettingZoo environment")
    return env


def describe(env: Any) -> tuple[Callable[..., Any], dict[str, str]]:
    """Returns a function that makes copies of a caller's `env`, and the `env` keys for it."""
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
    is_instance = isinstance(env, ENVIRONMENTS) or not callable(env)
    make = partial(_copy_of, _checked(env, "env")) if is_instance else env
    with opening("env"):
        # One after the other, since a simulator may allow only one at a time.
        with closing(_checked(make(), "what env returns")) as first:
            name = PYTHON + (
                getattr(getattr(first, "spec", None), "id", None) or type(first.unwrapped).__name__
            )
            spaces = Spaces.of(_parallel(first, name), name, look_for_masks=True)
        for space in spaces.actions:
            action_spec(space, name)  # refuses the spaces that could not be stored
        with closing(_checked(make(), "what env returns")) as second:
            if first.unwrapped is second.unwrapped:
                raise ConfigError(
                    "env gave the same environment twice; it must make a new one each time"
                )
        return make, {"name": name, "spaces": spaces.as_json()}


def _copy_of(env: Any) -> Any:
    try:
        return copy.deepcopy(env)
    except Exception as error:
        raise ConfigError(
            f"cannot copy env ({describe_failure(error)}); pass a function that makes one"
        ) from error
