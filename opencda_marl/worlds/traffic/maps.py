"""Loads the map that a config names: a built-in or generated one, a file or a CARLA town."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opencda_marl.errors import ConfigError
from opencda_marl.support.files import located, version_of
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.road.centre_line import Ids, Site
from opencda_marl.worlds.traffic.road.opendrive.document import (
    Document,
    parse_document,
    read_document,
)
from opencda_marl.worlds.traffic.road.road_map import RoadMap, default_map
from opencda_marl.worlds.traffic.road.sumo.files import sumo_files

if TYPE_CHECKING:
    from opencda_marl.worlds.traffic.demand.sumo_trips import SumoTrips

TRAINING_DISTRICTS, TEST_DISTRICTS = 256, 30


def road_of(config: IntersectionConfig, *, is_test: bool = True) -> RoadMap:
    """Generated streets are other ones for training and validation than for a test."""
    driving = config.tick_s, config.vehicle.limits, config.speed_limit_mps
    if config.is_generated:
        count = TEST_DISTRICTS if is_test else min(6 * config.num_worlds, TRAINING_DISTRICTS)
        return _generated(count, is_test, *driving)
    if config.is_network:
        from opencda_marl.worlds.traffic.demand.sumo_trips import trips_of

        return _network(trips_of(config), *driving)
    return _driven_by(_named_road(config), *driving[1:])


@lru_cache(maxsize=2)
def _generated(count: int, is_test: bool, tick_s: float, *driven: Any) -> RoadMap:
    from opencda_marl.worlds.traffic.road.network.generated import generate

    (routes, pieces, _), names, starts = generate(count, for_tests=is_test)
    road = RoadMap(routes, pieces, names, tick_s, Site(), *driven)
    road.districts = starts
    return road


@lru_cache(maxsize=1)
def _network(trips: "SumoTrips", tick_s: float, *driven: Any) -> RoadMap:
    names = [trip.name for trip in trips.trips]
    return RoadMap(trips.graph.routes, trips.graph.pieces, names, tick_s, Site(), *driven)


_driven_by = lru_cache(maxsize=8)(RoadMap.driven_by)


def _named_road(config: IntersectionConfig) -> RoadMap:
    junction, tick_s, geographic = config.junction, config.tick_s, config.is_geographic
    if config.has_sumo_map:
        path = located(sumo_files(config.map or "").network)
        return _sumo_map(path, version_of(path), junction, tick_s)
    if config.map:
        path = located(config.map)
        return _map_in_file(path, version_of(path), junction, tick_s, geographic)
    if config.town:
        from opencda_marl.worlds.traffic.simulators.carla.server import town_opendrive

        town = parse_document(town_opendrive(config.carla, tick_s), config.town)
        return _map_in(town, junction, tick_s, geographic)
    if fault := config.layout.fault(config.arm_names):
        raise ConfigError(f"env.lanes {fault}")
    return default_map(tick_s, config.layout, geographic)


@lru_cache(maxsize=4)
def _sumo_map(path: Path, _version: object, junction: Ids, tick_s: float) -> RoadMap:
    from opencda_marl.worlds.traffic.road.sumo.reading import read_junction

    lines, site = read_junction(path, junction)
    return RoadMap.of_junction(lines, tick_s, site, geographic=True)


@lru_cache(maxsize=4)
def _map_in_file(
    path: Path, _version: object, junction: Ids, tick_s: float, geographic: bool
) -> RoadMap:
    return _map_in(read_document(path), junction, tick_s, geographic)


def _map_in(document: Document, junction: Ids, tick_s: float, geographic: bool) -> RoadMap:
    from opencda_marl.worlds.traffic.road.opendrive.reading import read_junction

    lines, site = read_junction(document, junction)
    return RoadMap.of_junction(lines, tick_s, site, geographic)
