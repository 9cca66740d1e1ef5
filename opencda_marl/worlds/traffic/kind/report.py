"""How the intersection is tested, compared and shown."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from opencda_marl.contracts.reports import (
    Appendix,
    Axis,
    Breakdown,
    Details,
    Episodes,
    Report,
    Suggestion,
)
from opencda_marl.contracts.world import Episode, World
from opencda_marl.support.plugins import is_reference
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.flows import Flow
from opencda_marl.worlds.traffic.config.quantities import LANES
from opencda_marl.worlds.traffic.config.rewards import RewardWeights
from opencda_marl.worlds.traffic.kind.networks import common_ground
from opencda_marl.worlds.traffic.kind.size import size_of

if TYPE_CHECKING:
    from opencda_marl.worlds.traffic.measures.tracks.tracker import TrackedWorld

DEMANDS_VPH = (100.0, 200.0, 300.0, 400.0, 500.0, 600.0)
EPISODES_FOR_EACH_DEMAND = 12
REPEATS_OF_A_SCHEDULE, REPEATS_IN_SUMO = 10, 5
TOP_KMH = 65
MAPPED_DISTRICTS = 3
NO_CRASH = "Where no car crashed, the figure beneath is an upper bound on the share that would. "
DELAY = "Delay leaves out the cars that crashed."
DELAY_IN_SUMO = (
    " It includes the wait to enter. In SUMO it is SUMO's own time loss, and in the embedded "
    "simulator it is measured against a lone car."
)


@dataclass(frozen=True)
class DemandAxis(Axis):
    """Its values are the rate of the busiest flow, and the other flows keep their proportions."""

    flows: Sequence[Flow] = ()

    def changes_at(self, value: Any) -> dict[str, Any]:
        changes = super().changes_at(value)
        if self.flows:
            scale = value / max(flow.rate_vph for flow in self.flows)
            changes["flows"] = tuple(
                flow.model_copy(update={"rate_vph": flow.rate_vph * scale}) for flow in self.flows
            )
        return changes


def _naming_scenario(env: IntersectionConfig) -> Iterator[str]:
    ignored = env.ignore and f"[{','.join(env.ignore)}]"
    values: dict[str, Any] = {"map": env.map, "route_file": env.route_file, "ignore": ignored}
    values |= {key: getattr(env, key) for key in ("counts", "counts_site", "counts_from")}
    if env.is_study:
        lanes = env.lanes != len(LANES) and json.dumps(env.lanes)
        values |= {"junction": env.junction and json.dumps(env.junction), "lanes": lanes}
    return (f"env.{key}={value}" for key, value in values.items() if value)


class TrafficReport(Report):
    env: IntersectionConfig

    note = NO_CRASH + DELAY

    def __init__(self, env: IntersectionConfig) -> None:
        super().__init__(env)
        self.shield, self.has_base_case = env.shield, env.is_study
        self.knowledge = {"cues": env.cues if env.automated_share else "none"}
        if env.is_network:
            self.note = self.note if env.has_random_trips else DELAY + DELAY_IN_SUMO
            self.first_preset = "mappo_streets"
            self.baselines = ("map_rule",) if env.has_random_trips else ("sumo",)
            self.unused = ("decision_ticks", "vehicle", "cruise_speed_kmh") * env.has_sumo_drivers
            self.repeated = () if env.is_generated else tuple(_naming_scenario(env))
        elif env.is_study_in_sumo or env.is_on_study_network:
            self.first_preset = "mappo_streets"
            self.baselines = "people_signal", "sumo" if env.has_sumo_map else "people_roundabout"
            self.unused = ("decision_ticks", "vehicle", "cruise_speed_kmh") * env.has_sumo_drivers
            self.repeated = tuple(_naming_scenario(env))
        elif env.automated_share < 1:
            self.first_preset = "mappo_mixed"
            self.baselines = f"people_{env.people.control}", "reservation"
        else:
            self.first_preset = "td3_simple_v4"
            self.baselines = "map_rule", "traffic_light", "reservation"

    @cached_property
    def episodes(self) -> Episodes:
        env = self.env
        by_chance = (
            env.vary_vehicles
            or (env.automated_share < 1 and not env.is_network)
            or not env.v2x.is_perfect
            or env.hazards.any
        )
        is_fixed = bool(env.replay_file) or (env.is_network and env.is_scheduled)
        # A SUMO scenario has its own seed, and so one run.
        all_alike = (is_fixed and not by_chance) or (env.is_study_in_sumo and not env.counts)
        repeats = REPEATS_IN_SUMO if env.is_study_in_sumo else REPEATS_OF_A_SCHEDULE
        return Episodes(
            agents=size_of(env).cars,
            default_count=(1 if all_alike else repeats) if env.is_scheduled else None,
            all_alike=all_alike,
        )

    def axis(self) -> Axis | None:
        """A recording or a schedule has one demand, and flows without cars cannot be scaled."""
        flows = self.env.flows
        if (
            self.env.replay_file
            or self.env.is_scheduled
            or (flows is not None and not self.env.mean_cars)
        ):
            return None
        where = "in each lane" + " of the busiest flow" * bool(flows)
        return DemandAxis(
            "rate_vph",
            DEMANDS_VPH,
            title="Against demand",
            label="Demand, env.rate_vph"
            if self.env.is_network
            else f"Demand, vehicles an hour {where}",
            metrics=("success_rate", "collision_rate", "mean_delay_s", "throughput_vph"),
            logarithmic=("mean_delay_s",),
            most_episodes=EPISODES_FOR_EACH_DEMAND,
            # The costly reward terms play no part in what is charted.
            also={"reward": RewardWeights(hazard=0, idling=0)},
            unreported=("mean_return",),
            flows=flows or (),
        )

    def axis_of(self, key: str, values: Sequence[Any]) -> Axis:
        if not key.startswith(("preference.", "reward.")):
            return super().axis_of(key, values)
        metrics = "mean_delay_s", "fuel_ml", "discomfort_rate", "success_rate"
        return Axis(key, values, metrics=metrics, trade_off="mean_delay_s")

    def breakdown(self) -> Breakdown | None:
        if self.env.is_network:
            return None
        return Breakdown(
            of="delay_s",
            by="movement",
            title="Delay by movement",
            label="Mean delay, seconds",
            note="A car that never finished counts with its time so far.",
            log_range=(0.2, 30),
        )

    def follow(self, world: World) -> None:
        if self.env.is_network:
            count = MAPPED_DISTRICTS if self.env.is_generated else 1
            cast("TrackedWorld", world).keep_tracks(range(count))

    def details(self, episodes: Sequence[Episode], driver: str | None) -> Details:
        from opencda_marl.worlds.traffic.reports.study.details import details_of

        return details_of(self.env, episodes, driver)

    def appendix(self, details: Mapping[str, Details]) -> Appendix | None:
        from opencda_marl.worlds.traffic.reports.network.played import Played

        kept = {name: each for name, each in details.items() if each.kept is not None}
        if studied := {n: each for n, each in kept.items() if not isinstance(each.kept, Played)}:
            from opencda_marl.worlds.traffic.reports.study.appendix import cases_of, study_appendix

            return study_appendix(cases_of(studied))
        from opencda_marl.worlds.traffic.reports.network.appendix import network_appendix

        return network_appendix({name: each.kept for name, each in kept.items()}) if kept else None

    def suggestions(self, features: Sequence[str], trained: Path | None) -> Iterator[Suggestion]:
        heavier = "env.rate_vph=500", "env.lane_choice=any"
        if self.env.is_network and self.episodes.all_alike:  # another seed would change nothing
            other = "embedded" if self.env.simulator == "sumo" else "sumo"
            yield Suggestion("The same trips in the other simulator", [f"env.simulator={other}"])
        elif ranges := self.env.terms.ranges:
            term, (low, _) = next(iter(ranges.items()))
            yield Suggestion("Every car at one end of the dial", [f"env.preference.{term}={low:g}"])
        elif self.env.is_scheduled or self.env.is_network:
            yield from super().suggestions(features, trained)
        elif self.env.automated_share < 1:
            yield Suggestion(
                "Fewer automated cars", [f"env.automated_share={self.env.automated_share / 2:g}"]
            )
        else:
            yield Suggestion("Heavier traffic, with lane changes", heavier)

    def driver_label(self, driver: str) -> str:
        return driver if self.env.automated_share or self.env.is_network else "people"

    def common_ground(self, envs: Sequence[IntersectionConfig]) -> dict[str, Any]:
        """The driver `sumo` always plays in SUMO, and does not take the others there."""
        others = {env.simulator for env in envs if not (env.has_sumo_drivers and env.is_network)}
        has_sumo = any(env.has_sumo_drivers and env.is_network for env in envs)
        own = {"simulator": others.pop()} if has_sumo and len(others) == 1 else {}
        return own | self._common_reward(envs) | common_ground(envs)

    def _common_reward(self, envs: Sequence[IntersectionConfig]) -> dict[str, Any]:
        """Every policy's costs are measured, and its cars draw the weights that it observes."""
        reward, every = self.env.reward, [env.terms for env in envs]
        ranges = {t.sources[name]: r for t in reversed(every) for name, r in t.ranges.items()}
        costs = [terms.sources[name] for terms in every for name in terms.costs]
        custom = {key: ends for key, ends in ranges.items() if is_reference(key)}
        changes = {key: ranges[key] for key in ranges.keys() - custom}
        return {
            "reward": reward.model_copy(update=changes | {"custom": reward.custom | custom}),
            "costs": tuple(key for key in dict.fromkeys(costs) if key not in ranges),
        }

    def equal_terms(
        self, envs: Sequence[IntersectionConfig], user_keys: Collection[str]
    ) -> dict[str, Any]:
        """One speed limit for people and automated cars: the people's, unless the user sets it."""
        peoples = [env.people.speed_kmh for env in envs if env.automated_share < 1]
        by_default = self.env.has_study_network and "env.simulator" not in user_keys
        if by_default and self.env.study_network and peoples:  # the counts came with a trained run
            return {"simulator": "sumo"}
        if self.env.is_study_in_sumo:  # unless a site has its own limit, it is the people's speed
            return {"people.speed_kmh": peoples[0]} if len(set(peoples)) == 1 else {}
        if self.env.is_network or not peoples or not any(env.automated_share for env in envs):
            return {}
        if "env.max_speed_kmh" not in user_keys:
            limit = min(self.env.max_speed_kmh or TOP_KMH, max(peoples))
            return {"max_speed_kmh": limit}
        limits = {env.max_speed_kmh or TOP_KMH for env in envs}
        follows = "env.people.speed_kmh" not in user_keys and len(limits) == 1
        return {"people.speed_kmh": max(*limits, 10)} if follows else {}
