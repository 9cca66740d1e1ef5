"""What a test at the intersection reports beside its metrics."""

from collections.abc import Sequence
from typing import Any

from opencda_marl.contracts.reports import Details
from opencda_marl.contracts.world import Episode
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.episodes import TrafficDemand
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.people.major_road import with_major_road
from opencda_marl.worlds.traffic.reports.network.played import Played
from opencda_marl.worlds.traffic.reports.study.service import service_of

GRIDLOCK = "Gridlock: {:,} of {:,} episodes ended with cars that could no longer move."
MAJOR_ROAD = "The major road is {}. Set env.people.major for another."
UNMEASURED = "Comfort, conflicts, fuel and the return are not measured for SUMO's own drivers."
STILL_GROWING = (
    "The queues were still growing when the arrivals ended, so the delay depends on the length of "
    "the test and has no level of service."
)


def details_of(env: IntersectionConfig, episodes: Sequence[Episode], driver: str | None) -> Details:
    """`notes` holds what a reader must be told beside the figures, as sentences."""
    locked = sum(episode.totals["gridlocked"] for episode in episodes)
    notes = [GRIDLOCK.format(locked, len(episodes))] if locked else []
    if env.is_network:
        notes += [UNMEASURED] * env.has_sumo_drivers
        return Details({"notes": notes}, Played.of(env, episodes))
    among_people, lights = env.automated_share < 1, driver == "traffic_light"
    signal = env.people.control == "signal" if among_people else lights
    service = service_of(episodes, signal, lights)
    figures: dict[str, Any] = {"movements": service.movements, "queues_growing": service.growing}
    if service.growing:
        notes.append(STILL_GROWING)
    if among_people and env.people.control == "two_way_stop":
        figures["major_road"] = _major_road(env)
        if env.people.major is None:
            notes.append(MAJOR_ROAD.format(figures["major_road"]))
    return Details(figures | {"notes": notes}, service if env.is_scheduled else None)


def _major_road(env: IntersectionConfig) -> str:
    road = road_of(env)
    chosen = with_major_road(env, road, TrafficDemand(env, road, {}, is_test=True))
    return "+".join(chosen.people.major or ())
