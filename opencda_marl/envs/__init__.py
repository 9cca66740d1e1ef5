"""The worlds. Their specs and configs import quickly; kernels load only when a world is built."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Discriminator, Tag

from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.views import RecordsView
from opencda_marl.contracts.world import Policy, World
from opencda_marl.envs.adapters.config import ExternalConfig
from opencda_marl.envs.battle.config import (
    ECHELONS,
    BattalionConfig,
    BattleConfig,
    BrigadeConfig,
    DivisionConfig,
)
from opencda_marl.envs.battle.constants import COMMAND_NAMES, OPTION_NAMES
from opencda_marl.envs.battle.spec import battle_spec, observation_low
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.spec import intersection_spec

if TYPE_CHECKING:
    from opencda_marl.envs.adapters.battalion_env import MultiBattalionEnv as MultiBattalionEnv
    from opencda_marl.envs.adapters.commander_envs import BrigadeEnv as BrigadeEnv
    from opencda_marl.envs.adapters.commander_envs import DivisionEnv as DivisionEnv
    from opencda_marl.envs.adapters.intersection_env import IntersectionEnv as IntersectionEnv
    from opencda_marl.envs.battle.command.options import Option as Option
    from opencda_marl.envs.battle.command.options import default_options as default_options

_LOADED_ON_USE = {
    "IntersectionEnv": "adapters.intersection_env",
    "MultiBattalionEnv": "adapters.battalion_env",
    "BrigadeEnv": "adapters.commander_envs",
    "DivisionEnv": "adapters.commander_envs",
    "Option": "battle.command.options",
    "default_options": "battle.command.options",
}
BUILT_IN: dict[str, type[IntersectionConfig] | type[BattleConfig]] = {
    "intersection": IntersectionConfig,
    **ECHELONS,
}
TRAFFIC_DRIVERS = (
    "vanilla",
    "behavior",
    "rule_based",
    "traffic_light",
    "all_way_stop",
    "reservation",
)
BATTLE_DRIVERS = ("random", *OPTION_NAMES, *COMMAND_NAMES)


def env_section(env: Any) -> type[IntersectionConfig] | type[BattleConfig] | type[ExternalConfig]:
    """The schema of an `env` section, which its `name` decides."""
    name = env.get("name") if isinstance(env, dict) else getattr(env, "name", None)
    return BUILT_IN.get(str(name or "intersection").strip().lower(), ExternalConfig)


EnvConfig = Annotated[
    Annotated[IntersectionConfig, Tag("IntersectionConfig")]
    | Annotated[BattalionConfig, Tag("BattalionConfig")]
    | Annotated[BrigadeConfig, Tag("BrigadeConfig")]
    | Annotated[DivisionConfig, Tag("DivisionConfig")]
    | Annotated[ExternalConfig, Tag("ExternalConfig")],
    Discriminator(lambda env: env_section(env).__name__),
]


def world_spec(env: EnvConfig) -> WorldSpec:
    if isinstance(env, IntersectionConfig):
        return intersection_spec(env)
    if isinstance(env, BattleConfig):
        return battle_spec(env)
    with closing(make_world(env.model_copy(update={"num_worlds": 1}))) as world:
        return world.spec


def make_world(
    env: EnvConfig,
    *,
    training: bool = False,
    mix: Mapping[str, Sequence[Any]] | None = None,
    red_policy: Any = None,
    subordinates: Any = None,
) -> World:
    """A world for evaluation or, with `training`, one that may use training aids and a mix."""
    if isinstance(env, ExternalConfig):
        from opencda_marl.envs.adapters.loading import open_world

        return open_world(env)
    if isinstance(env, BattleConfig):
        from opencda_marl.envs.battle.building import battle_world

        return battle_world(env, mix, red_policy, subordinates)
    from opencda_marl.envs.traffic.world import IntersectionWorld

    return IntersectionWorld(env, training=training, mix=mix or {})


def make_driver(
    name: str, env: EnvConfig | None = None, seed: int = 0, world: World | None = None
) -> Policy:
    """A rule-based policy. One that controls the whole junction needs the `world` it is for."""
    if isinstance(env, BattleConfig):
        from opencda_marl.envs.battle.drivers import battle_driver

        return battle_driver(name, env, seed)
    from opencda_marl.envs.traffic.drivers import DRIVERS, junction_controller

    if name not in DRIVERS:
        return junction_controller(name, world)
    return DRIVERS[name](env.cruise_speed_kmh if isinstance(env, IntersectionConfig) else None)


def as_record(env: EnvConfig, seen: Any) -> Mapping[str, Any] | None:
    """What a caller passed for an agent as its dict; None if it is already extracted."""
    if isinstance(seen, Mapping):
        return seen
    if isinstance(env, BattleConfig) and np.shape(seen) == (len(observation_low(env)),):
        return {"observation": seen}
    return None


def view_of_records(env: EnvConfig, records: Sequence[Mapping[str, Any]]) -> RecordsView:
    """The view of agents that a caller describes itself, with a row for each record."""
    if isinstance(env, ExternalConfig):
        return RecordsView(records)
    if isinstance(env, BattleConfig):
        from opencda_marl.envs.battle.observation.views import BattleRecordsView

        return BattleRecordsView(env, records)
    from opencda_marl.envs.traffic.maps import road_of
    from opencda_marl.envs.traffic.observation.vehicle_data import VehicleDataView

    return VehicleDataView(records, road_of(env))


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LOADED_ON_USE[name]}"), name)
