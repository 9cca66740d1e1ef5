"""The worlds. Their specs and configs import quickly; kernels load only when a world is built."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from opencda_marl.contracts.drivers import UsersDriver
from opencda_marl.contracts.kind import Purpose
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import Policy, World
from opencda_marl.envs.adapters.guard import guarded, opening
from opencda_marl.envs.battle.config import StagesConfig as StagesConfig
from opencda_marl.envs.kinds import BUILT_IN as BUILT_IN
from opencda_marl.envs.kinds import DEFAULT_WORLD as DEFAULT_WORLD
from opencda_marl.envs.kinds import EnvConfig as EnvConfig
from opencda_marl.envs.kinds import env_section as env_section
from opencda_marl.envs.kinds import kind_of as kind_of
from opencda_marl.support.plugins import is_reference

if TYPE_CHECKING:
    from opencda_marl.envs.adapters.battalion_env import MultiBattalionEnv as MultiBattalionEnv
    from opencda_marl.envs.adapters.campaign_env import CampaignEnv as CampaignEnv
    from opencda_marl.envs.adapters.commander_envs import BrigadeEnv as BrigadeEnv
    from opencda_marl.envs.adapters.commander_envs import DivisionEnv as DivisionEnv
    from opencda_marl.envs.adapters.intersection_env import IntersectionEnv as IntersectionEnv
    from opencda_marl.envs.battle.command.options import Option as Option
    from opencda_marl.envs.battle.command.options import default_options as default_options

_LOADED_ON_USE = {
    "IntersectionEnv": "adapters.intersection_env",
    "MultiBattalionEnv": "adapters.battalion_env",
    "CampaignEnv": "adapters.campaign_env",
    "BrigadeEnv": "adapters.commander_envs",
    "DivisionEnv": "adapters.commander_envs",
    "Option": "battle.command.options",
    "default_options": "battle.command.options",
}

for _name in ("Brigade", "Division"):
    gymnasium.register(f"opencda_marl/{_name}-v0", f"{__name__}.adapters.commander_envs:{_name}Env")


def default_env() -> EnvConfig:
    return BUILT_IN[DEFAULT_WORLD].model_validate({})


def world_spec(env: EnvConfig) -> WorldSpec:
    if env.name in BUILT_IN:
        return kind_of(env).spec
    with opening(env.name):
        return kind_of(env).spec


def make_world(
    env: EnvConfig,
    *,
    training: bool = False,
    mix: Mapping[str, Sequence[Any]] | None = None,
    red_policy: Any = None,
    subordinates: Any = None,
    validation: bool = False,
) -> World:
    """A world for evaluation or, with `training`, one that may use training aids and a mix."""
    build = partial(
        kind_of(env).build, Purpose(training, mix or {}, red_policy, subordinates, validation)
    )
    return build() if env.name in BUILT_IN else guarded(env.name, build)


def make_driver(
    name: str, env: EnvConfig | None = None, seed: int = 0, world: World | None = None
) -> Policy:
    """A rule-based policy. One that controls a whole world needs the `world` it is for."""
    kind = kind_of(env or default_env())
    if is_reference(name):
        return UsersDriver(name, kind.spec.action)
    return kind.driver(name, world and world.unwrapped, seed)


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LOADED_ON_USE[name]}"), name)
