"""Loads the map that a config names: the built-in junction, an OpenDRIVE file or a CARLA town."""

from functools import lru_cache
from pathlib import Path

from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.road.opendrive.document import (
    Document,
    parse_document,
    read_document,
)
from opencda_marl.envs.traffic.road.road_map import RoadMap, default_map
from opencda_marl.support.files import located, version_of


def road_of(config: IntersectionConfig) -> RoadMap:
    return _named_road(config).capped(config.max_speed_mps)


def _named_road(config: IntersectionConfig) -> RoadMap:
    if config.map:
        path = located(config.map)
        return _map_in_file(path, version_of(path), config.junction, config.tick_s)
    if config.town:
        from opencda_marl.envs.traffic.simulators.carla.server import town_opendrive

        town = parse_document(town_opendrive(config.carla, config.tick_s), config.town)
        return _map_in(town, config.junction, config.tick_s)
    return default_map(config.tick_s, config.layout)


@lru_cache(maxsize=4)
def _map_in_file(
    path: Path, _version: object, junction: int | str | None, tick_s: float
) -> RoadMap:
    return _map_in(read_document(path), junction, tick_s)


def _map_in(document: Document, junction: int | str | None, tick_s: float) -> RoadMap:
    from opencda_marl.envs.traffic.road.opendrive.reading import read_junction

    lines, site = read_junction(document, junction)
    return RoadMap(lines, tick_s, site)
