"""The intersection's answers about itself. Kernels load only when a world is built."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from opencda_marl.contracts.exports import ModelInput
from opencda_marl.contracts.kind import Demand, Mix, Problem, Purpose, Requirement, Uses, WorldKind
from opencda_marl.contracts.reports import Appendix, Axis, Breakdown, Details, Suggestion
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.views import RecordsView
from opencda_marl.contracts.world import Episode, Policy, World
from opencda_marl.extras import require_extra
from opencda_marl.worlds.traffic.config import MOST_WORLDS, IntersectionConfig, RewardWeights
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS
from opencda_marl.worlds.traffic.cues import allows
from opencda_marl.worlds.traffic.demand import size
from opencda_marl.worlds.traffic.feature_table import FEATURES_OF_VEHICLE_DATA
from opencda_marl.worlds.traffic.problems import DEMAND_KEYS, problems_of
from opencda_marl.worlds.traffic.requirements import level_of_driver, unmet_requirement
from opencda_marl.worlds.traffic.road.sumo.files import every_file
from opencda_marl.worlds.traffic.spec import intersection_spec

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording
    from opencda_marl.worlds.traffic.world import IntersectionWorld

DEMANDS_VPH = (100.0, 200.0, 300.0, 400.0, 500.0, 600.0)
EPISODES_FOR_EACH_DEMAND = 12
REPEATS_OF_A_SCHEDULE = 10
TRAFFIC_DRIVERS = (
    "vanilla",
    "behavior",
    "rule_based",
    "traffic_light",
    "all_way_stop",
    "reservation",
    "gap_rule",
)


class Intersection(WorldKind):
    env: IntersectionConfig

    Config = IntersectionConfig
    drivers = TRAFFIC_DRIVERS
    drivers_limit = "drives only at the intersection"
    has_replay = True
    report_note = (
        "Where no car crashed, the figure beneath is an upper bound on the share that would. "
        "Delay leaves out the cars that crashed."
    )
    policy_keys = (
        "shield",
        "decision_ticks",
        "cruise_speed_kmh",
        "cues",
        "automated_share",
        "people",
    )
    shaping_keys = ("reward", "decision_ticks", "stagger_starts", "stuck_after_s")
    inherited_keys = ("cues",)
    trained_defaults = ("shield", "decision_ticks", "reward", "compass", "people.major")
    site_keys = ("map", "junction", "lanes", "approach_m", "route_file")
    longest_keys = ("drain_steps",)
    input_files = ("map", "replay_file", "counts", "route_file")
    local_keys = ("record_file", "carla.host")
    alternatives = (
        ("env.rate_vph", *DEMAND_KEYS),
        ("training.mix.rate_vph", *DEMAND_KEYS),
        ("training.mix.lane_choice", "env.replay_file"),
        ("env.lanes", "env.map"),
        ("env.approach_m", "env.map"),
    )
    dependent_keys: ClassVar[Mapping[str, str]] = {
        "junction": "map",
        "counts_site": "counts",
        "counts_from": "counts",
    }

    @property
    def incidental_keys(self) -> tuple[str, ...]:
        server = (f"carla.{key}" for key in ("host", "port", "timeout", "reconnects", "rendering"))
        return "record_file", *server, *["compass"] * (not self.env.names_arms)

    def build(self, purpose: Purpose) -> World:
        from opencda_marl.worlds.traffic.world import IntersectionWorld

        return IntersectionWorld(
            self.env, training=purpose.training, mix=purpose.mix, validation=purpose.validation
        )

    @cached_property
    def spec(self) -> WorldSpec:
        return intersection_spec(self.env)

    def driver(self, name: str, world: World | None, seed: int) -> Policy:
        from opencda_marl.worlds.traffic.drivers import DRIVERS, junction_controller
        from opencda_marl.worlds.traffic.drivers.controlled import Consulted

        if name not in DRIVERS:
            return junction_controller(name, world)
        driver = DRIVERS[name](self.env.cruise_speed_kmh)
        return Consulted(driver, cast(Any, world)) if hasattr(world, "consult") else driver

    def changes_for(self, driver: str) -> dict[str, Any]:
        return {"cues": level_of_driver(driver)}

    @property
    def unused_keys(self) -> Mapping[str, str]:
        if self.env.is_scheduled and not (self.env.counts or self.env.route_file):
            return dict.fromkeys(("env.rate_vph", "training.mix.rate_vph"), "env.map")
        return {"env.lane_choice": "env.replay_file"} if self.env.replay_file else {}

    def problems(self, trains: bool, mix: Mix) -> Iterator[Problem]:
        return problems_of(self.env, trains, mix)

    def requirement(self, uses: Uses) -> Requirement | None:
        return unmet_requirement(self.env, uses)

    def requirement_of(self, trained_env: Mapping[str, Any]) -> Requirement | None:
        if allows(self.env.cues, trained := trained_env.get("cues")):
            return None
        return Requirement("cues", trained, "the trained policy")

    def demands(self, observation_size: int, mix: Mix) -> Iterator[Demand]:
        return size.limits_of(self.env, mix)

    def agents_at_once(self, mix: Mix) -> float:
        return size.agents_at_once(self.env, mix)

    def without_server(self) -> dict[str, Any] | None:
        if self.env.simulator != "carla":
            return {}
        require_extra("carla", "carla", "env.simulator=carla")
        return None if self.env.town and not self.env.map else {"simulator": "embedded"}

    def named_files(self) -> list[str]:
        """With those that SUMO's files name in turn."""
        env = self.env
        within = every_file(env.map, env.route_file) if env.map and env.has_sumo_map else ()
        return [*super().named_files(), *map(str, within)]

    def findings(self) -> Iterator[str]:
        if self.env.simulator == "carla":
            yield "everything but the CARLA server, which only a run contacts"
        if self.env.map or isinstance(self.env.lanes, dict):
            from opencda_marl.worlds.traffic.maps import road_of

            yield road_of(self.env).description

    @property
    def agents_per_episode(self) -> float:
        return size.size_of(self.env).cars

    @property
    def usual_episodes(self) -> int | None:
        return REPEATS_OF_A_SCHEDULE if self.env.is_scheduled else None

    @property
    def repeats_one_episode(self) -> bool:
        env = self.env
        by_chance = env.vary_vehicles or env.automated_share < 1 or not env.v2x.is_perfect
        return bool(env.replay_file) and not by_chance

    @property
    def most_worlds(self) -> int:
        return MOST_WORLDS.get(self.env.simulator, super().most_worlds)

    @property
    def exclusive(self) -> bool:
        return self.env.simulator == "carla"

    @property
    def needs_trial(self) -> bool:
        return False

    @property
    def shield(self) -> bool:
        return self.env.shield

    @property
    def knowledge(self) -> Mapping[str, str]:
        return {"cues": self.env.cues if self.env.automated_share else "none"}

    def equal_terms(
        self, envs: Sequence[IntersectionConfig], insisted: Collection[str]
    ) -> dict[str, Any]:
        """One speed limit for people and automated cars: the people's, unless the user sets it."""
        peoples = [env.people.speed_kmh for env in envs if env.automated_share < 1]
        if not peoples or not any(env.automated_share for env in envs):
            return {}
        if "env.max_speed_kmh" not in insisted:
            limit = min(self.env.max_speed_kmh, max(peoples))
            return {"max_speed_kmh": limit}
        limits = {env.max_speed_kmh for env in envs}
        follows = "env.people.speed_kmh" not in insisted and len(limits) == 1
        return {"people.speed_kmh": max(*limits, 10)} if follows else {}

    def driven_by(self, driver: str) -> str:
        return driver if self.env.automated_share else "people"

    def axis(self) -> Axis | None:
        """A recording or a schedule has one demand, and flows without cars cannot be scaled."""
        flows = self.env.flows
        if (
            self.env.replay_file
            or self.env.is_scheduled
            or (flows is not None and not self.env.mean_cars)
        ):
            return None
        return Axis(
            "rate_vph",
            DEMANDS_VPH,
            title="Against demand",
            label="Demand, vehicles an hour in each lane" + " of the busiest flow" * bool(flows),
            metrics=("success_rate", "collision_rate", "mean_delay_s", "throughput_vph"),
            logarithmic=("mean_delay_s",),
            most_episodes=EPISODES_FOR_EACH_DEMAND,
            # The costly reward terms play no part in what is charted.
            also={"reward": RewardWeights(hazard=0, idling=0)},
            unreported=("mean_return",),
        )

    def along_axis(self, axis: Axis, value: Any) -> dict[str, Any]:
        """Flows keep their proportions."""
        changes = super().along_axis(axis, value)
        if flows := self.env.flows:
            scale = value / max(flow.rate_vph for flow in flows)
            scaled = (flow.model_copy(update={"rate_vph": flow.rate_vph * scale}) for flow in flows)
            changes["flows"] = tuple(scaled)
        return changes

    def model_input(self, uses: Uses, max_neighbours: int) -> ModelInput:
        arguments = {
            "features": list(uses.features),
            "context_features": list(uses.context_features),
            "max_neighbours": max_neighbours,
            "cues": self.env.cues,
            "decision_ticks": self.env.decision_ticks,
        }
        environment = {"class": "opencda_marl.envs.IntersectionEnv", "arguments": arguments}
        return ModelInput(scaled=True, environment=environment)

    def breakdown(self) -> Breakdown:
        return Breakdown(
            of="delay_s",
            by="movement",
            title="Delay by movement",
            label="Mean delay, seconds",
            note="A car that never finished counts with its time so far.",
            log_range=(0.2, 30),
        )

    def details(self, episodes: Sequence[Episode], driver: str | None) -> Details:
        from opencda_marl.worlds.traffic.study.details import details_of

        found = details_of(self.env, episodes, driver)
        return replace(found, kept=(self.env, found.kept))  # each policy may have its own junction

    def appendix(self, details: Mapping[str, Details]) -> Appendix | None:
        studied = {name: each.kept for name, each in details.items() if each.kept[0].is_scheduled}
        if not studied:
            return None
        from opencda_marl.worlds.traffic.study.appendix import study_appendix

        envs = {name: env for name, (env, _) in studied.items()}
        return study_appendix(envs, {name: service for name, (_, service) in studied.items()})

    def recording(self, world: World) -> "Recording":
        from opencda_marl.worlds.traffic.replay.recording import TrafficRecording

        return TrafficRecording(cast("IntersectionWorld", world))

    @property
    def first_preset(self) -> str:
        return "td3_simple_v4" if self.env.automated_share == 1 else "mappo_mixed"

    @property
    def baselines(self) -> Sequence[str]:
        if self.env.automated_share < 1:
            return f"people_{self.env.people.control}", "reservation"
        return "traffic_light", "gap_rule", "reservation"

    def suggestions(self, features: Sequence[str], trained: Path | None) -> Iterator[Suggestion]:
        heavier = "env.rate_vph=500", "env.lane_choice=any"
        if self.env.is_scheduled:
            yield from super().suggestions(features, trained)
        elif self.env.automated_share < 1:
            yield Suggestion(
                "Fewer automated cars", [f"env.automated_share={self.env.automated_share / 2:g}"]
            )
        else:
            yield Suggestion("Heavier traffic, with lane changes", heavier)

    @property
    def record_file(self) -> str | None:
        return self.env.record_file

    def test_record(self, world: World, seed: int) -> bytes:
        world.reset(seed)
        return cast("IntersectionWorld", world).recording()

    def export(self) -> tuple[str, dict[str, bytes]]:
        """The OpenDRIVE that a CARLA server is sent, and the network that SUMO drives on."""
        from opencda_marl.worlds.traffic.demand.arrivals import usable_routes
        from opencda_marl.worlds.traffic.maps import road_of
        from opencda_marl.worlds.traffic.road.opendrive.export import built_in_opendrive
        from opencda_marl.worlds.traffic.simulators.sumo.network import Network

        road = road_of(self.env)
        network = Network.of(road, usable_routes(self.env, road.routes.table))
        opendrive = road.site.opendrive or built_in_opendrive(road.site.layout)
        files = {".xodr": opendrive, ".net.xml": network.xml()}
        if self.env.has_sumo_map:
            del files[".xodr"]
        stem = Path(self.env.map).stem.removesuffix(".net") if self.env.map else self.env.name
        return stem, {suffix: text.encode() for suffix, text in files.items()}

    def view_of_records(self, records: Sequence[Mapping[str, Any]]) -> RecordsView:
        from opencda_marl.worlds.traffic.maps import road_of
        from opencda_marl.worlds.traffic.observation.vehicle_data import VehicleDataView

        return VehicleDataView(records, road_of(self.env))

    def is_record(self, seen: Mapping[Any, Any]) -> bool:
        return not FEATURES_OF_VEHICLE_DATA.keys().isdisjoint(seen)

    def from_env(self, agent: Hashable, observation: Any) -> Any:
        return observation

    def to_env(self, actions: np.ndarray) -> list[Any]:
        return list((actions * KMH_PER_MPS).astype(np.float32))
