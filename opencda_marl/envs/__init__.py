"""The worlds. Their specs and configs import quickly; kernels load only when a world is built."""

from collections.abc import Mapping, Sequence
from typing import Any

from opencda_marl.core.spec import WorldSpec
from opencda_marl.core.world import Policy, View, World
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.spec import intersection_spec

EnvConfig = IntersectionConfig


def world_spec(env: EnvConfig) -> WorldSpec:
    return intersection_spec(env)


def make_world(
    env: EnvConfig, *, training: bool = False, mix: Mapping[str, Sequence[Any]] | None = None
) -> World:
    """A world for evaluation or, with `training`, one that may use training aids and a mix."""
    from opencda_marl.envs.traffic.world import IntersectionWorld

    return IntersectionWorld(env, training=training, mix=mix or {})


def make_driver(name: str) -> Policy:
    """A rule-based policy."""
    from opencda_marl.envs.traffic.drivers import DRIVERS

    return DRIVERS[name]()


def view_of_records(env: EnvConfig, records: Sequence[Mapping[str, Any]]) -> View:
    """The view of agents that a caller describes itself, with a row for each record."""
    from opencda_marl.envs.traffic.vehicle_data import VehicleDataView

    return VehicleDataView(records)
