"""The worlds. Their specs and configs import quickly; kernels load only when a world is built."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Discriminator, Tag

from opencda_marl.core.spec import WorldSpec
from opencda_marl.core.views import RecordsView
from opencda_marl.core.world import Policy, World
from opencda_marl.envs.adapters.config import ExternalConfig
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.spec import intersection_spec

if TYPE_CHECKING:
    from opencda_marl.envs.adapters.intersection_env import IntersectionEnv as IntersectionEnv


def env_section(env: Any) -> type[IntersectionConfig] | type[ExternalConfig]:
    """The schema of an `env` section, which its `name` decides."""
    name = env.get("name") if isinstance(env, dict) else getattr(env, "name", None)
    built_in = name is None or str(name).strip().lower() == "intersection"
    return IntersectionConfig if built_in else ExternalConfig


EnvConfig = Annotated[
    Annotated[IntersectionConfig, Tag("IntersectionConfig")]
    | Annotated[ExternalConfig, Tag("ExternalConfig")],
    Discriminator(lambda env: env_section(env).__name__),
]


def world_spec(env: EnvConfig) -> WorldSpec:
    if isinstance(env, IntersectionConfig):
        return intersection_spec(env)
    with closing(make_world(env.model_copy(update={"num_worlds": 1}))) as world:
        return world.spec


def make_world(
    env: EnvConfig, *, training: bool = False, mix: Mapping[str, Sequence[Any]] | None = None
) -> World:
    """A world for evaluation or, with `training`, one that may use training aids and a mix."""
    if isinstance(env, ExternalConfig):
        from opencda_marl.envs.adapters.loading import open_world

        return open_world(env)
    from opencda_marl.envs.traffic.world import IntersectionWorld

    return IntersectionWorld(env, training=training, mix=mix or {})


def make_driver(name: str) -> Policy:
    """A rule-based policy."""
    from opencda_marl.envs.traffic.drivers import DRIVERS

    return DRIVERS[name]()


def view_of_records(env: EnvConfig, records: Sequence[Mapping[str, Any]]) -> RecordsView:
    """The view of agents that a caller describes itself, with a row for each record."""
    if isinstance(env, ExternalConfig):
        return RecordsView(records)
    from opencda_marl.envs.traffic.vehicle_data import VehicleDataView

    return VehicleDataView(records)


def __getattr__(name: str) -> Any:
    if name != "IntersectionEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from opencda_marl.envs.adapters.intersection_env import IntersectionEnv

    return IntersectionEnv
