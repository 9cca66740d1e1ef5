"""The intersection's `WorldKind`. Kernels load only when a world is built."""

from collections.abc import Collection, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

from opencda_marl.contracts.kind import (
    KeyRoles,
    Mix,
    PolicyNeeds,
    Problem,
    Purpose,
    Requirement,
    Resources,
    SizeLimit,
    WorldKind,
)
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import Policy, World
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.kind import size
from opencda_marl.worlds.traffic.kind.codec import TrafficCodec
from opencda_marl.worlds.traffic.kind.networks import SUMO_DRIVER, for_sumo_driver, implied_by_files
from opencda_marl.worlds.traffic.kind.problems import problems_of
from opencda_marl.worlds.traffic.kind.report import TrafficReport
from opencda_marl.worlds.traffic.kind.requirements import level_of_driver, unmet_requirement
from opencda_marl.worlds.traffic.road.sumo.files import every_file
from opencda_marl.worlds.traffic.spec import intersection_spec

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording
    from opencda_marl.worlds.traffic.measures.tracks.tracker import TrackedWorld
    from opencda_marl.worlds.traffic.world import IntersectionWorld

TRAFFIC_DRIVERS = (
    "vanilla",
    "behavior",
    "map_rule",
    "rule_based",
    "traffic_light",
    "all_way_stop",
    "reservation",
    "gap_rule",
    SUMO_DRIVER,
)
DEMAND_KEYS = ("env.flows", "env.replay_file", "env.counts", "env.route_file")
SERVER_KEYS = ("carla.host", "carla.port", "carla.timeout", "carla.reconnects", "carla.rendering")


class Intersection(WorldKind):
    env: IntersectionConfig

    Config = IntersectionConfig
    drivers = TRAFFIC_DRIVERS
    policy_keys = (
        "shield",
        "decision_ticks",
        "vehicle",
        "cruise_speed_kmh",
        "cues",
        "automated_share",
        "people",
    )
    input_files = ("map", "replay_file", "counts", "route_file")

    def build(self, purpose: Purpose) -> World:
        if self.env.has_sumo_drivers and self.env.is_study:
            from opencda_marl.worlds.traffic.sumo_drivers.in_a_study import (
                PeopleOnCounts,
                PeopleOnRoutes,
            )

            return (PeopleOnCounts if self.env.counts else PeopleOnRoutes)(self.env)
        if self.env.has_sumo_drivers:
            from opencda_marl.worlds.traffic.sumo_drivers.world import SumoDriversWorld

            return SumoDriversWorld(self.env)
        from opencda_marl.worlds.traffic.world import IntersectionWorld

        return IntersectionWorld(
            self.env, training=purpose.training, mix=purpose.mix, validation=purpose.validation
        )

    @cached_property
    def spec(self) -> WorldSpec:
        return intersection_spec(self.env)

    def driver(self, name: str, world: World | None, seed: int) -> Policy:
        if self.env.has_sumo_drivers:
            return super().driver(name, world, seed)  # there are no agents for it to drive
        from opencda_marl.worlds.traffic.drivers import (
            DRIVERS,
            DRIVERS_ON_NETWORKS,
            junction_controller,
        )
        from opencda_marl.worlds.traffic.drivers.controlled import Consulted

        if name not in DRIVERS:
            return junction_controller(name, world)
        drivers = DRIVERS | (DRIVERS_ON_NETWORKS if self.env.has_streets else {})
        build = partial(drivers[name], self.env.cruise_speed_kmh)
        if not hasattr(world, "consult"):
            return build(self.env.vehicle.limits)
        junction = cast("IntersectionWorld", world)
        return Consulted(build(junction.road.vehicle), junction)

    def env_for_driver(self, name: str) -> dict[str, Any]:
        in_sumo = for_sumo_driver(self.env) if name == SUMO_DRIVER else {}
        return {"cues": level_of_driver(name), **in_sumo}

    def implied_env(
        self, chosen: Collection[str], trains: bool, driver: str | None
    ) -> dict[str, Any]:
        return implied_by_files(self.env, chosen, trains, driver)

    def problems(self, trains: bool, mix: Mix) -> Iterator[Problem]:
        return problems_of(self.env, trains, mix)

    def size_limits(self, observation_size: int, mix: Mix) -> Iterator[SizeLimit]:
        return size.limits_of(self.env, mix)

    def requirement(self, needs: PolicyNeeds) -> Requirement | None:
        return unmet_requirement(self.env, needs)

    @property
    def key_roles(self) -> KeyRoles:
        env = self.env
        unused = {"env.lane_choice": "env.replay_file"} if env.replay_file else {}
        if env.is_scheduled and not (env.counts or env.route_file):
            unused = dict.fromkeys(("env.rate_vph", "training.mix.rate_vph"), "env.map")
        return KeyRoles(
            inherited=("cues",),
            kept_in_tests=(
                "shield",
                "decision_ticks",
                "vehicle",
                "reward",
                "costs",
                "compass",
                "people.major",
            ),
            local=("record_file", "second_policy", "carla.host"),
            incidental=("record_file", *SERVER_KEYS, *([] if env.names_arms else ["compass"])),
            shaping=(
                "reward",
                "costs",
                "decision_ticks",
                "stagger_starts",
                "stuck_after_s",
                "rehearsal_share",
            ),
            site=("map", "junction", "lanes", "approach_m", "site", "route_file"),
            longest=("drain_steps",),
            dependent={"junction": "map", "counts_site": "counts", "counts_from": "counts"},
            alternatives=(
                ("env.rate_vph", *DEMAND_KEYS),
                ("training.mix.rate_vph", *DEMAND_KEYS),
                ("training.mix.lane_choice", "env.replay_file"),
                ("env.lanes", "env.map"),
                ("env.approach_m", "env.map"),
                ("training.mix.lanes", "env.map"),
                ("training.mix.approach_m", "env.map"),
            ),
            unused=unused,
        )

    @property
    def resources(self) -> Resources:
        env, usual = self.env, super().resources
        sumo_files = every_file(env.map, env.route_file) if env.map and env.has_sumo_map else ()
        in_carla = env.simulator == "carla"
        offline = {"simulator": "embedded"} if in_carla else {}
        return Resources(
            files=[] if env.is_generated else [*usual.files, *map(str, sumo_files)],
            most_worlds=env.most_worlds or usual.most_worlds,
            exclusive=in_carla,
            offline=None if env.town and not env.map else offline,  # only a server has its towns
            needs_trial=False,
            needs_every_core=env.is_study_in_sumo,
            tests_apart=env.is_study_in_sumo and not env.has_sumo_drivers,
        )

    @cached_property
    def report(self) -> TrafficReport:
        return TrafficReport(self.env)

    @cached_property
    def codec(self) -> TrafficCodec:
        return TrafficCodec(self.env, self.spec)

    def recording(self, world: World) -> "Recording":
        if self.env.has_streets:
            from opencda_marl.worlds.traffic.reports.network.recording import NetworkRecording

            return NetworkRecording(self.env, cast("TrackedWorld", world))
        from opencda_marl.worlds.traffic.reports.replay.recording import TrafficRecording

        return TrafficRecording(cast("IntersectionWorld", world))
