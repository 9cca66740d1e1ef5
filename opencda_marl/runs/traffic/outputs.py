"""An episode's trajectories and arrivals, and the roads as files and as a description."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from opencda_marl.config import Config
from opencda_marl.contracts.progress import Reporter
from opencda_marl.contracts.world import World
from opencda_marl.errors import InputError
from opencda_marl.runs.request import Request
from opencda_marl.storage.folders import write_new
from opencda_marl.worlds.traffic.config import IntersectionConfig

if TYPE_CHECKING:
    import pandas as pd

    from opencda_marl.worlds.traffic.world import IntersectionWorld


def trajectories_in(world: World, play: Callable[[], object]) -> "pd.DataFrame":
    """Those of the episode that `play` plays in a world of one copy."""
    kept = cast("IntersectionWorld", world).keep_trajectories()
    play()
    return kept.table


def record_first_episode(request: Request, world: World, seed: int, reporter: Reporter) -> None:
    """Writes its arrivals to `env.record_file`, if that is set."""
    if path := record_file(request):
        world.reset(seed)
        content = cast("IntersectionWorld", world).arrivals_file()
        (written,) = write_new(path.with_suffix(""), {path.suffix: content})
        reporter.note(f"Recorded the first episode in {written}")


def record_file(request: Request) -> Path | None:
    env = request.config.env
    if isinstance(env, IntersectionConfig) and env.record_file:
        return request.out / Path(env.record_file).expanduser()
    return None


def road_findings(config: Config) -> Iterator[str]:
    """What `check` says of the simulator and the map."""
    if not isinstance(env := config.env, IntersectionConfig):
        return
    if env.simulator == "carla":
        yield "everything but the CARLA server, which only a run contacts"
    if env.is_study:
        from opencda_marl.worlds.traffic.study.study import study_of

        yield study_of(env).description
    elif env.map or isinstance(env.lanes, dict):
        from opencda_marl.worlds.traffic.maps import road_of

        yield road_of(env).description


def export_roads(config: Config, out: Path) -> list[Path]:
    if not isinstance(env := config.env, IntersectionConfig):
        raise InputError(f"only the intersection has roads, and this world is {env.name}")
    if env.is_generated:
        raise InputError("export writes a single junction, and env.map=streets is whole networks")
    if env.is_network:  # its only junction, or else an error that lists those to choose from
        env = env.model_copy(update={"junction": None, "simulator": "embedded"})
    elif env.is_study:
        env = env.model_copy(update={"simulator": "embedded", "study_network": False})
    stem = Path(env.map).stem.removesuffix(".net") if env.map else env.name
    files = {suffix: text.encode() for suffix, text in road_files(env).items()}
    return write_new(out / "maps" / stem, files)


def road_files(env: IntersectionConfig) -> dict[str, str]:
    """By suffix: the OpenDRIVE that a CARLA server is sent, and the network that SUMO drives on."""
    from opencda_marl.worlds.traffic.demand.arrivals import usable_routes
    from opencda_marl.worlds.traffic.maps import road_of
    from opencda_marl.worlds.traffic.road.opendrive.export import built_in_opendrive
    from opencda_marl.worlds.traffic.simulators.sumo.network import Network

    road = road_of(env)
    network = Network.of(road, usable_routes(env, road.routes.table))
    opendrive = road.site.opendrive or built_in_opendrive(road.site.layout)
    files = {".xodr": opendrive, ".net.xml": network.xml()}
    if env.has_sumo_map:
        del files[".xodr"]
    return files
