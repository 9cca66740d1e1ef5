"""The intersection's answers about itself. Kernels load only when a world is built."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from opencda_marl.contracts.kind import Demand, Mix, Problem, Purpose, Requirement, Uses, WorldKind
from opencda_marl.contracts.reports import Axis, Breakdown, Suggestion
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.views import RecordsView
from opencda_marl.contracts.world import Policy, World
from opencda_marl.envs.traffic.config import MOST_WORLDS, IntersectionConfig, RewardWeights
from opencda_marl.envs.traffic.constants import KMH_PER_MPS
from opencda_marl.envs.traffic.cues import WITHOUT_PLANNER, allows
from opencda_marl.envs.traffic.feature_table import FEATURES_OF_VEHICLE_DATA
from opencda_marl.envs.traffic.requirements import unmet_requirement
from opencda_marl.envs.traffic.spec import intersection_spec
from opencda_marl.errors import ConfigError
from opencda_marl.support.files import is_file
from opencda_marl.support.plugins import load_plugin

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording
    from opencda_marl.envs.traffic.world import IntersectionWorld

MAX_CARS_AT_ONCE = 10_000_000
DEMANDS_VPH = (100.0, 200.0, 300.0, 400.0, 500.0, 600.0)
EPISODES_FOR_EACH_DEMAND = 12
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
    policy_keys = ("shield", "decision_ticks", "cruise_speed_kmh", "cues")
    inherited_keys = ("cues",)
    input_files = ("map", "replay_file")
    local_keys = ("record_file", "carla.host")
    incidental_keys = (
        "record_file",
        *(f"carla.{key}" for key in ("host", "port", "timeout", "reconnects", "rendering")),
    )
    alternatives = (
        ("env.rate_vph", "env.flows", "env.replay_file"),
        ("training.mix.rate_vph", "env.flows", "env.replay_file"),
        ("training.mix.lane_choice", "env.replay_file"),
    )
    dependent_keys: ClassVar[Mapping[str, str]] = {"junction": "map"}

    def build(self, purpose: Purpose) -> World:
        from opencda_marl.envs.traffic.world import IntersectionWorld

        return IntersectionWorld(self.env, training=purpose.training, mix=purpose.mix)

    @cached_property
    def spec(self) -> WorldSpec:
        return intersection_spec(self.env)

    def driver(self, name: str, world: World | None, seed: int) -> Policy:
        from opencda_marl.envs.traffic.drivers import DRIVERS, junction_controller

        if name in DRIVERS:
            return DRIVERS[name](self.env.cruise_speed_kmh)
        return junction_controller(name, world)

    def problems(self, trains: bool, mix: Mix) -> Iterator[Problem]:
        env = self.env
        for name in env.reward.custom:
            try:
                if not callable(load_plugin(name)):
                    raise ConfigError(f"{name} is not a function")
            except ConfigError as error:
                yield Problem("env.reward.custom", f"cannot be used: {error}")
        if env.junction is not None and not (env.map or env.carla.town):
            yield Problem("env.junction", "picks a junction of env.map, and there is none")
        if env.carla.town and not env.town and not env.map:
            cause = "is read from a CARLA server; for another simulator, give its file as env.map"
            yield Problem("env.carla.town", cause)
        yield from self._problems_of_demand(trains, mix)

    def requirement(self, uses: Uses) -> Requirement | None:
        return unmet_requirement(self.env, uses)

    def requirement_of(self, trained_env: Mapping[str, Any]) -> Requirement | None:
        if allows(self.env.cues, trained := trained_env.get("cues")):
            return None
        return Requirement("cues", trained, "the trained policy", self.env.cues in WITHOUT_PLANNER)

    def _problems_of_demand(self, trains: bool, mix: Mix) -> Iterator[Problem]:
        env = self.env
        if env.replay_file:
            if not is_file(env.replay_file):
                yield Problem("env.replay_file", f"names no file; got {env.replay_file!r}")
            for key in sorted(mix.keys() - {"vary_vehicles"}):
                yield Problem(f"training.mix.{key}", "has no effect beside env.replay_file")
        elif env.flows is not None:
            if "rate_vph" in mix:
                yield Problem("training.mix.rate_vph", "has no effect beside env.flows")
            if trains and not env.mean_cars:
                yield Problem("env.flows", "demand no cars, so there would be none to train on")
        elif trains and not any(mix.get("rate_vph", [env.rate_vph])):
            key = "training.mix.rate_vph" if "rate_vph" in mix else "env.rate_vph"
            yield Problem(key, "is 0, so there would be no cars to train on")

    def demands(self, observation_size: int, mix: Mix) -> Iterator[Demand]:
        mixed = (self.env.model_copy(update={"rate_vph": rate}) for rate in mix.get("rate_vph", ()))
        cars = max(scenario.mean_cars for scenario in (self.env, *mixed)) * self.env.num_worlds
        yield Demand(("env", "num_worlds"), cars, MAX_CARS_AT_ONCE, "cars at once")

    def findings(self) -> Iterator[str]:
        if self.env.map:
            from opencda_marl.envs.traffic.maps import road_of

            yield road_of(self.env).description

    @property
    def agents_per_episode(self) -> float:
        return self.env.mean_cars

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
        return {"cues": self.env.cues}

    def axis(self) -> Axis:
        return Axis(
            "rate_vph",
            DEMANDS_VPH,
            title="Against demand",
            label="Demand, vehicles an hour in each lane",
            metrics=("success_rate", "collision_rate", "mean_delay_s", "throughput_vph"),
            logarithmic=("mean_delay_s",),
            most_episodes=EPISODES_FOR_EACH_DEMAND,
            # The costly reward terms play no part in what is charted.
            also={"flows": None, "replay_file": None, "reward": RewardWeights(hazard=0, idling=0)},
            unreported=("mean_return",),
        )

    def breakdown(self) -> Breakdown:
        return Breakdown(
            of="delay_s",
            by="movement",
            title="Delay by movement",
            label="Mean delay, seconds",
            note="A car that never finished counts with its time so far.",
            log_range=(0.2, 30),
        )

    def recording(self, world: World) -> "Recording":
        from opencda_marl.envs.traffic.replay.recording import TrafficRecording

        return TrafficRecording(cast("IntersectionWorld", world))

    @property
    def first_preset(self) -> str:
        return "td3_simple_v4"

    @property
    def baselines(self) -> Sequence[str]:
        return "traffic_light", "gap_rule", "reservation"

    def suggestions(self, features: Sequence[str], trained: Path | None) -> Iterator[Suggestion]:
        heavier = "env.rate_vph=500", "env.lane_choice=any"
        yield Suggestion("Heavier traffic, with lane changes", heavier)

    def test_record(self, world: World, seed: int) -> tuple[Path, bytes] | None:
        if not self.env.record_file:
            return None
        world.reset(seed)
        return Path(self.env.record_file), cast("IntersectionWorld", world).recording()

    def export(self) -> tuple[str, dict[str, bytes]]:
        """The OpenDRIVE that a CARLA server is sent, and the network that SUMO drives on."""
        from opencda_marl.envs.traffic.demand.arrivals import usable_routes
        from opencda_marl.envs.traffic.maps import road_of
        from opencda_marl.envs.traffic.road.opendrive.export import built_in_opendrive
        from opencda_marl.envs.traffic.simulators.sumo.network import Network

        road = road_of(self.env)
        network = Network.of(road, usable_routes(self.env, road.routes.table))
        files = {".xodr": road.site.opendrive or built_in_opendrive(), ".net.xml": network.xml()}
        stem = Path(self.env.map).stem if self.env.map else self.env.name
        return stem, {suffix: text.encode() for suffix, text in files.items()}

    def view_of_records(self, records: Sequence[Mapping[str, Any]]) -> RecordsView:
        from opencda_marl.envs.traffic.maps import road_of
        from opencda_marl.envs.traffic.observation.vehicle_data import VehicleDataView

        return VehicleDataView(records, road_of(self.env))

    def is_record(self, seen: Mapping[Any, Any]) -> bool:
        return not FEATURES_OF_VEHICLE_DATA.keys().isdisjoint(seen)

    def from_env(self, agent: Hashable, observation: Any) -> Any:
        return observation

    def to_env(self, actions: np.ndarray) -> list[Any]:
        return list((actions * KMH_PER_MPS).astype(np.float32))
