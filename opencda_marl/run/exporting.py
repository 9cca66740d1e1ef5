"""Writing a junction's roads as files for other programs."""

from pathlib import Path

from opencda_marl.envs import EnvConfig
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.errors import InputError
from opencda_marl.run.folders import write_new


def export_roads(env: EnvConfig, out: Path) -> list[Path]:
    """The OpenDRIVE that a CARLA server is sent, and the network that SUMO drives on."""
    if not isinstance(env, IntersectionConfig):
        raise InputError(f"only the intersection has roads, and this world is {env.name}")
    from opencda_marl.envs.traffic.demand.arrivals import usable_routes
    from opencda_marl.envs.traffic.maps import road_of
    from opencda_marl.envs.traffic.road.opendrive.export import built_in_opendrive
    from opencda_marl.envs.traffic.simulators.sumo.network import Network

    road = road_of(env)
    files = {
        ".xodr": road.site.opendrive or built_in_opendrive(),
        ".net.xml": Network.of(road, usable_routes(env, road.routes.table)).xml(),
    }
    stem = out / "maps" / (Path(env.map).stem if env.map else "intersection")
    return write_new(stem, {suffix: text.encode() for suffix, text in files.items()})
