"""The worlds. Their specs and configs import quickly; kernels load only when a world is built."""

from collections.abc import Mapping, Sequence
from typing import Any

from opencda_marl.contracts.drivers import UsersDriver
from opencda_marl.contracts.kind import Purpose
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import Policy, World
from opencda_marl.support.plugins import is_reference
from opencda_marl.worlds.external.guard import GuardedWorld, opening
from opencda_marl.worlds.kinds import BUILT_IN as BUILT_IN
from opencda_marl.worlds.kinds import DEFAULT_WORLD as DEFAULT_WORLD
from opencda_marl.worlds.kinds import EnvConfig as EnvConfig
from opencda_marl.worlds.kinds import env_section as env_section
from opencda_marl.worlds.kinds import kind_of as kind_of
from opencda_marl.worlds.wargames.battle.config import StagesConfig as StagesConfig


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
    validation: bool = False,
) -> World:
    """A world for evaluation or, with `training`, one that may use training aids and a mix."""
    kind, purpose = kind_of(env), Purpose(training, mix or {}, validation)
    if env.name in BUILT_IN:
        return kind.build(purpose)
    with opening(env.name):
        return GuardedWorld(kind.build(purpose), env.name)


def make_driver(
    name: str, env: EnvConfig | None = None, seed: int = 0, world: World | None = None
) -> Policy:
    """A rule-based policy. One that controls a whole junction needs the `world` it drives in."""
    kind = kind_of(env or default_env())
    if is_reference(name):
        return UsersDriver(name, kind.spec.action)
    return kind.driver(name, world and world.unwrapped, seed)
