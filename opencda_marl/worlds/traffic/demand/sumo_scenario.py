"""The road users of a SUMO scenario, as SUMO itself loads them.

SUMO plays the scenario once on roads that are kept nearly empty, and each departure is noted.
"""

from collections import Counter, deque
from contextlib import closing
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from opencda_marl.errors import InputError, RunError
from opencda_marl.support.files import located, version_of
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import EMPTYING_S
from opencda_marl.worlds.traffic.road.sumo.files import every_file, sumo_files
from opencda_marl.worlds.traffic.road.sumo.session import Session

LONGEST_S, MOST_VEHICLES = 18_000, 300_000
STAY_S = 4.0  # a vehicle stays on the road this long, so that the next may choose a freer lane
# What `env.ignore` calls each of SUMO's classes that is not a road vehicle.
OTHER_USERS = {
    **dict.fromkeys(("pedestrian", "wheelchair"), "pedestrian"),
    **dict.fromkeys(("bicycle", "scooter"), "bicycle"),
    "tram": "tram",
    **dict.fromkeys(("rail", "rail_urban", "rail_electric", "rail_fast", "subway"), "rail"),
}
_EMPTY_ROADS = {
    "insertion-checks": "none",
    "collision.action": "none",
    "tls.all-off": "true",
    "max-num-vehicles": "-1",
    "device.rerouting.adaptation-interval": "0",
}


class Departure(NamedTuple):
    name: str
    time_s: float  # at which it wants to depart
    edges: tuple[str, ...]
    lane: int
    front_m: float  # its position on that lane
    speed: float
    kind: str  # SUMO's class of vehicle
    length: float
    width: float
    has_stops: bool


@dataclass(frozen=True, eq=False)
class Scenario:
    source: Path  # the file to name in messages
    options: dict[str, object]  # with which SUMO plays it
    departures: list[Departure]  # of the road vehicles, in order
    others: Counter[str]  # the other road users, by their name in `env.ignore`
    begin_s: float
    end_s: float
    emptying_s: float  # the time that a test adds to `drain_steps`

    def require_only_road_vehicles(self, ignored: tuple[str, ...]) -> None:
        if unseen := sorted(self.others.keys() - ignored):
            counts = ", ".join(f"{name} ({self.others[name]:,})" for name in unseen)
            raise InputError(
                f"{self.source} has road users that the cars cannot see: {counts}. To take them "
                f"out for every policy, set env.ignore=[{','.join(sorted(self.others))}]"
            )


def scenario_of(config: IntersectionConfig) -> Scenario:
    named = config.map or "", config.route_file
    paths = [located(path) for path in every_file(*named)]
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} cannot be read: there is no such file")
    return _scenario(*named, tuple((path.resolve(), version_of(path)) for path in paths))


@lru_cache(maxsize=2)
def _scenario(map_file: str, route_file: str | None, _versions: object) -> Scenario:
    source, files = Path(route_file or map_file), sumo_files(map_file, route_file)
    is_config = map_file.lower().endswith(".sumocfg")
    options: dict[str, object] = {
        "configuration-file" if is_config else "net-file": located(map_file)
    }
    options |= {"route-files": located(route_file)} if route_file else {}
    with closing(Session()) as session:
        try:
            with session.turn() as sumo:
                session.start(options | _EMPTY_ROADS)
                departures, others = _play(sumo, source)
                seconds = cache(lambda edge: _seconds_along(sumo, edge))
                routes = {each.edges for each in departures}
                longest_s = max((sum(map(seconds, edges)) for edges in routes), default=0.0)
        except RunError as error:
            raise InputError(f"{source} cannot be played. {error}") from error
    if not departures:
        raise InputError(f"{source} brings no road vehicle within its period")
    departures.sort(key=lambda each: each.time_s)
    begin_s = departures[0].time_s // 60 * 60 if files.begin_s is None else files.begin_s
    end_s = min(files.end_s or departures[-1].time_s + 1, begin_s + LONGEST_S)
    emptying_s = EMPTYING_S + 2 * longest_s
    return Scenario(source, options, departures, others, begin_s, end_s, emptying_s)


def _seconds_along(sumo: Any, edge: str) -> float:
    return sumo.lane.getLength(f"{edge}_0") / max(sumo.lane.getMaxSpeed(f"{edge}_0"), 1.0)


def _play(sumo: Any, source: Path) -> tuple[list[Departure], Counter[str]]:
    simulation, departures, others = sumo.simulation, list[Departure](), Counter[str]()
    end_s, leaving, on_road = simulation.getEndTime(), deque[tuple[float, str]](), set[str]()
    routes: dict[tuple[str, ...], tuple[str, ...]] = {}  # so that equal routes share their memory
    while not 0 <= end_s <= (now := simulation.getTime()) and simulation.getMinExpectedNumber():
        sumo.simulationStep()
        for name in simulation.getDepartedPersonIDList():
            others["pedestrian"] += 1
            sumo.person.remove(name)
        for name in simulation.getDepartedIDList():
            if other := OTHER_USERS.get(sumo.vehicle.getVehicleClass(name)):
                others[other] += 1
            else:
                departures.append(_departure(sumo.vehicle, name, routes))
            on_road.add(name)
            leaving.append((now + STAY_S, name))
        on_road.difference_update(simulation.getArrivedIDList())
        while leaving and leaving[0][0] <= now:
            if (name := leaving.popleft()[1]) in on_road:
                sumo.vehicle.remove(name)
        _require_within_limits(departures, source)
    return departures, others


def _departure(vehicle: Any, name: str, routes: dict[tuple[str, ...], Any]) -> Departure:
    edges = tuple(vehicle.getRoute(name)[vehicle.getRouteIndex(name) :])
    return Departure(
        name,
        vehicle.getDeparture(name) - vehicle.getDepartDelay(name),
        routes.setdefault(edges, edges),
        vehicle.getLaneIndex(name),
        vehicle.getLanePosition(name),
        vehicle.getSpeed(name),
        vehicle.getVehicleClass(name),
        vehicle.getLength(name),
        vehicle.getWidth(name),
        bool(vehicle.getStops(name)),
    )


def _require_within_limits(departures: list[Departure], source: Path) -> None:
    if len(departures) > MOST_VEHICLES:
        cause = f"has over the limit of {MOST_VEHICLES:,} vehicles"
    elif departures and departures[-1].time_s - departures[0].time_s >= LONGEST_S:
        cause = f"lasts longer than the limit of {LONGEST_S // 3600} hours"
    else:
        return
    raise InputError(f"{source} {cause}; choose a period with `begin` and `end` in a .sumocfg")
