"""Loads the map that a config names: the built-in junction, a file or a CARLA town."""

from functools import lru_cache
from pathlib import Path

from opencda_marl.errors import ConfigError
from opencda_marl.support.files import located, version_of
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.road.opendrive.document import (
    Document,
    parse_document,
    read_document,
)
from opencda_marl.worlds.traffic.road.road_map import RoadMap, default_map
from opencda_marl.worlds.traffic.road.routes import Ids
from opencda_marl.worlds.traffic.road.sumo.files import sumo_files


def road_of(config: IntersectionConfig) -> RoadMap:
    return _driven_by(_named_road(config), config.vehicle.limits, config.max_speed_mps)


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
    return RoadMap(lines, tick_s, site, geographic=True)


@lru_cache(maxsize=4)
def _map_in_file(
    path: Path, _version: object, junction: Ids, tick_s: float, geographic: bool
) -> RoadMap:
    return _map_in(read_document(path), junction, tick_s, geographic)


def _map_in(document: Document, junction: Ids, tick_s: float, geographic: bool) -> RoadMap:
    from opencda_marl.worlds.traffic.road.opendrive.reading import read_junction

    lines, site = read_junction(document, junction)
    return RoadMap(lines, tick_s, site, geographic)
