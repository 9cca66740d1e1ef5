"""The `env` section for the intersection, with what follows from its keys."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any

from opencda_marl.worlds.traffic.config.cues import WITHOUT_PLANNER
from opencda_marl.worlds.traffic.config.flows import Flow
from opencda_marl.worlds.traffic.config.keys import IntersectionKeys
from opencda_marl.worlds.traffic.config.layout import Layout
from opencda_marl.worlds.traffic.config.quantities import (
    ARM_NAMES,
    GEOGRAPHIC_ARM_NAMES,
    LANES,
)
from opencda_marl.worlds.traffic.config.terms import RewardTerms
from opencda_marl.worlds.traffic.constants import (
    CAR_LENGTH_M,
    CONTROL_S,
    FASTEST_MPS,
    KMH_PER_MPS,
    TOP_SPEED_MPS,
    VARIATION,
)

MOST_WORLDS = {"sumo": 10, "carla": 1}
PHYSICAL_OVERRUN = 0.4
STREETS, WHOLE_NETWORK = "streets", "all"  # values of `map` and of `junction`
# The sections that a result shows as one short text.
_LABELLED = ("v2x", "vehicle", "hazards", "site", "study")
# A scenario leaves out the aids to training, an output, and the keys that it shows in another form.
_NOT_OF_THE_SCENARIO = (
    *(
        "reward",
        "costs",
        "preference",
        "stagger_starts",
        "stuck_after_s",
        "rehearsal_share",
        "record_file",
    ),
    *("flows", "replay_file", "carla", "people", *_LABELLED),
)


class IntersectionConfig(IntersectionKeys):
    @property
    def scenario(self) -> dict[str, Any]:
        """The settings that tell one row of results from another."""
        always = ("rate_vph", "lane_choice", "simulator", "max_steps", "shield", "cues")
        usual = {key: getattr(self, key) for key in always}
        changed = self.changed_from_default(*always, *_NOT_OF_THE_SCENARIO)
        if self.automated_share < 1 and not self.is_network:
            changed["people"] = self.people.label
        elif self.people.control == "roundabout":  # it shapes the junction, whoever drives
            changed["people"] = self.people.control
        for key in _LABELLED:
            if (section := getattr(self, key)) != type(section)():
                changed[key] = section.label
        changed |= {f"preference.{term}": weight for term, weight in self.preference.items()}
        if self.simulator == "carla":
            changed |= {k: v for k in ("town", "blueprint") if (v := getattr(self.carla, k))}
        if self.second_policy:
            changed["second_share"] = self.second_share
        if self.ignore:
            changed["ignore"] = ",".join(sorted(self.ignore))
        if isinstance(self.lanes, dict):
            changed["lanes"] = self.label_of("lanes")
        if self.is_scheduled:
            del usual["max_steps"]
            usual["rate_vph"] = "counts" if self.counts else "routes"
        if self.has_streets:
            del usual["lane_choice"]
        if self.replay_file:
            return usual | {"rate_vph": self.replay_file, "lane_choice": "recorded"} | changed
        if self.flows is not None:
            flows = repr(
                [flow.model_dump(exclude=None if flow.turn else {"turn"}) for flow in self.flows]
            ).encode()
            changed["flows"] = f"{len(self.flows)}#{hashlib.sha256(flows).hexdigest()[:6]}"
            usual["rate_vph"] = "flows"
        return usual | changed

    def scenario_with(self, keys: Iterable[str]) -> dict[str, Any]:
        """`scenario`, plus the keys that vary between episodes, even if they are at the default."""
        also = {key: self.label_of(key) for key in keys}
        if "automated_share" in also:
            also["people"] = self.people.label
        return self.scenario | also

    def label_of(self, key: str) -> Any:
        if key == "people":
            return self.people.label if self.automated_share < 1 else "none"
        if key == "lanes" and isinstance(self.lanes, dict):
            return ",".join(f"{arm}:{'/'.join(own)}" for arm, own in self.lanes.items())
        if key == "map":
            return self.map or "built-in"
        return getattr(self, key).label if key in _LABELLED else super().label_of(key)

    @property
    def terms(self) -> RewardTerms:
        return RewardTerms(self.reward, self.costs, self.preference, self.cues)

    @property
    def layout(self) -> Layout:
        if not isinstance(self.lanes, dict):
            return Layout(self.lanes, self.approach_m)
        return Layout(tuple(map(self.lanes.get, self.arm_names)), self.approach_m)  # type: ignore[arg-type]

    @property
    def has_sumo_map(self) -> bool:
        return (self.map or "").lower().removesuffix(".gz").endswith(("net.xml", ".sumocfg"))

    @property
    def is_generated(self) -> bool:
        return self.map == STREETS

    @property
    def is_network(self) -> bool:
        return self.is_generated or self.junction == WHOLE_NETWORK

    @property
    def has_random_trips(self) -> bool:
        return self.is_network and not self.is_scheduled

    @property
    def has_sumo_drivers(self) -> bool:
        in_sumo = self.is_study_in_sumo or (self.is_network and self.simulator == "sumo")
        return in_sumo and not self.automated_share

    @property
    def is_study(self) -> bool:
        """Whether one junction is judged under counts or SUMO's routes."""
        return self.is_scheduled and not self.is_network

    @property
    def has_study_network(self) -> bool:
        """Several junctions of an OpenDRIVE map cannot be built again from their lanes."""
        return self.is_study and (self.has_sumo_map or not isinstance(self.junction, tuple))

    @property
    def is_study_in_sumo(self) -> bool:
        return self.has_study_network and self.simulator == "sumo"

    @property
    def is_on_study_network(self) -> bool:
        """A planner, messages and a mix with people need our own model of the junction."""
        needs_model = (
            self.cues not in WITHOUT_PLANNER
            or self.automated_share < 1
            or not self.v2x.is_perfect
            or self.hazards.runner_share > 0
            or self.lane_choice == "any"
            or bool(self.record_file)
        )
        is_wanted = self.simulator == "sumo" or (
            self.study_network and self.simulator == "embedded"
        )
        return self.has_study_network and is_wanted and (self.has_sumo_drivers or not needs_model)

    @property
    def warm_up_s(self) -> float:
        """A SUMO scenario starts as it says itself, and the embedded simulator with empty roads."""
        return self.study.warm_up_s if self.counts and self.is_study_in_sumo else 0.0

    @property
    def has_streets(self) -> bool:
        """Whether cars drive on a network's streets, and not on the routes of one junction."""
        return self.is_network or self.is_on_study_network

    @property
    def is_geographic(self) -> bool:
        return self.compass == "geographic"

    @property
    def geographic_file(self) -> str | None:
        """The key of a file that needs the geographic compass, if there is one."""
        return "counts" if self.counts else "map" if self.has_sumo_map else None

    @property
    def names_arms(self) -> bool:
        """Whether the compass changes the traffic, and not only the names in the results."""
        return bool(self.flows or self.people.major or isinstance(self.lanes, dict))

    @property
    def arm_names(self) -> tuple[str, ...]:
        """The name of each `arm` of a route. An arm keeps its number under either compass."""
        return GEOGRAPHIC_ARM_NAMES if self.is_geographic else ARM_NAMES

    @property
    def is_scheduled(self) -> bool:
        """Whether the demand is a period of turning counts or of SUMO's routes."""
        by_default = (self.map or "").lower().endswith(".sumocfg") and not (
            self.flows or self.replay_file
        )
        return bool(self.counts or self.route_file or by_default)

    @property
    def worlds(self) -> int:
        """`num_worlds`, or as many as the simulator can hold."""
        return min(self.num_worlds, self.most_worlds or self.num_worlds)

    @property
    def most_worlds(self) -> int | None:
        plays_scenario = self.simulator == "sumo" and self.has_streets and not self.counts
        return 1 if plays_scenario else MOST_WORLDS.get(self.simulator)

    @property
    def control_ticks(self) -> int:
        """The ticks between two actions of the shield or a driver, which divide a decision's."""
        most = int(CONTROL_S / self.tick_s + 1e-9)
        return max(n for n in range(1, most + 1) if self.decision_ticks % n == 0)

    @property
    def town(self) -> str | None:
        return self.carla.town if self.simulator == "carla" else None

    @property
    def max_speed_mps(self) -> float:
        """The highest target speed of an automated car."""
        return min(self.speed_limit_mps, self.vehicle.top_speed_mps)

    @property
    def speed_limit_mps(self) -> float:
        highest = FASTEST_MPS if self.has_streets else TOP_SPEED_MPS
        if self.is_study_in_sumo and not (self.has_streets or self.has_sumo_map):
            highest = min(highest, max(map(self.posted_mps, ARM_NAMES)))
        elif self.site.speed_limit_kmh and not self.has_streets:
            highest = min(highest, max(self.site.speed_limit_kmh.values()) / KMH_PER_MPS)
        return min(self.max_speed_kmh / KMH_PER_MPS, highest) if self.max_speed_kmh else highest

    def posted_mps(self, arm: Any) -> float:
        """The speed limit on an arm of a study's junction, unless a SUMO network has its own."""
        usual_kmh = self.max_speed_kmh or self.people.speed_kmh
        return self.site.speed_limit_kmh.get(arm, usual_kmh) / KMH_PER_MPS

    @property
    def longest_car_m(self) -> float:
        varied = self.vary_vehicles or self.simulator == "carla"  # its saloons are 4.9 m long
        return VARIATION["length"][1] if varied or self.has_streets else CAR_LENGTH_M

    @property
    def overrun(self) -> float:
        """The share of extra stopping distance that the shield and the stop lines allow for."""
        return PHYSICAL_OVERRUN if self.simulator == "carla" else 0.0

    @property
    def mean_cars(self) -> float:
        """The mean number of cars that the rate or the flows demand on the built-in junction."""
        arms, any_lane = self.layout.arms, self.lane_choice == "any"

        def count_lanes(flow: Flow) -> int:
            lanes = enumerate(arms[self.arm_names.index(flow.direction)] or ())
            own = [turns for lane, turns in lanes if min(lane, LANES[-1]) in flow.lanes]
            return sum(any_lane or flow.turn in (None, *turns) for turns in own)

        return self.mean_cars_given(count_lanes)

    def mean_cars_given(self, count_lanes: Callable[[Flow], int]) -> float:
        """The same on a map where each flow enters by `count_lanes(flow)` lanes."""
        flows = self.flows
        if flows is None:
            flows = tuple(Flow(direction=arm, rate_vph=self.rate_vph) for arm in ARM_NAMES)
        lane_ticks = (f.rate_vph * count_lanes(f) * len(f.ticks(self.max_steps)) for f in flows)
        return sum(lane_ticks) * self.tick_s / 3600
