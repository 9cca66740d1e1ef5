"""SUMO on a scenario's whole network, with every vehicle automated and the signals off.

SUMO inserts the vehicles, moves them at the commanded speeds, finds the collisions and reports the
delay. Each world has its own copy of the network, and each vehicle is named by its place in the
flattened fleet.
"""

from collections import deque
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from opencda_marl.errors import InputError, RunError
from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.records import get, put
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, SAMPLE_M
from opencda_marl.worlds.traffic.road.free_flow import entry_speed
from opencda_marl.worlds.traffic.road.network.lanes import sections_of
from opencda_marl.worlds.traffic.road.network.streets import Trip
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.road.sumo.programs import run_in_study
from opencda_marl.worlds.traffic.road.sumo.session import Session
from opencda_marl.worlds.traffic.road.xml_files import add, xml_text
from opencda_marl.worlds.traffic.simulators.base import Simulator
from opencda_marl.worlds.traffic.simulators.sumo.simulator import KEEP_LANE, OPTIONS, step_length
from opencda_marl.worlds.traffic.simulators.sumo.trip_info import (
    TripInfo,
    read_trip_info,
    trip_info_options,
)
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, CRASHED, DRIVING, QUEUED, UNUSED
from opencda_marl.worlds.traffic.vehicles.motion import next_speeds, note_standing, place
from opencda_marl.worlds.traffic.vehicles.queues import Queues, index_worlds

if TYPE_CHECKING:
    from opencda_marl.worlds.traffic.demand.sumo_trips import SumoTrips
    from opencda_marl.worlds.traffic.study.sumo.trips import StudyTrips

# It ignores safe gaps, the right of way and the speed limit, and drives as it is told.
OBEY_SPEED = 0b1100000
ROUTES_APART_M = 1e6


class _Stint(NamedTuple):
    """A vehicle's time on one lane. Distances are those that it has driven."""

    lane: str
    origin_m: float  # at which its front is at the lane's start
    from_m: float  # at which it is put on this lane, if it is not there already
    by_m: float  # after a change of lane: the end of the street, which it must not reach first


class WholeNetworkSimulator(Simulator):
    in_lockstep = True

    def __init__(
        self,
        road: RoadMap,
        trips: "SumoTrips | StudyTrips",
        first_target: float,
        worlds: int,
        step_ticks: int = 1,
    ) -> None:
        self._road, self._trips, self._first_target = road, trips, first_target
        _require_internal_lanes(trips)
        self._session, self._step_length = Session(), step_length(road.tick_s) * step_ticks
        self.least_ticks = step_ticks
        self._prefixes = [f"{world}." * (worlds > 1) for world in range(worlds)]
        self._networks = [_copy(trips.network, each, self._session) for each in self._prefixes]
        self._ended: dict[str, TripInfo] | None = None  # the trips, once SUMO has stopped
        self._stints_of = lru_cache(maxsize=16384)(_stints)
        table, _, legs = road.routes
        routes = np.arange(len(table)).repeat(table["last_leg"] - table["first_leg"] + 1)
        ends, beyond_m = table["last_leg"] + 1, ROUTES_APART_M / 2
        along = trips.graph.measured_m + routes * ROUTES_APART_M, legs["start"] * SAMPLE_M
        # From the distance along SUMO's lanes to that along the route, for all routes in one line.
        self._to_route = [np.insert(each, ends, each[ends - 1] + beyond_m) for each in along]

    def advance(
        self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray, queues: Queues
    ) -> None:
        with self._session.turn() as sumo:
            if clocks[0] == 0:
                self._start(fleet)
            elif not self._session.is_running:
                raise RunError("another simulation took this process's SUMO in mid-episode")
            self._drive(sumo, fleet, clocks, ticks, queues)
        index_worlds(queues, fleet, self._road.routes.table, 0, len(fleet))

    def delays_s(self, world: int) -> np.ndarray:
        if self._ended is None:
            with self._session.turn() as sumo:
                end_s = sumo.simulation.getTime()
            self._session.stop()
            self._ended = read_trip_info(self._session.folder / "trips.xml", end_s)
        names = map(str, range(world * self._width, (world + 1) * self._width))
        return np.array([self._ended[name].delay_s for name in names if name in self._ended])

    def close(self) -> None:
        self._session.close()

    def _start(self, fleet: np.ndarray) -> None:
        folder, self._width = self._session.folder, fleet.shape[1]
        (folder / "cars.rou.xml").write_text(self._vehicles(fleet), "utf-8")
        files = {"net-file": ",".join(self._networks), "route-files": folder / "cars.rou.xml"}
        own = {"tls.all-off": "true", "insertion-checks": "all", "collision.action": "remove"}
        options = OPTIONS | files | own | {"step-length": self._step_length}
        self._session.start(options | trip_info_options(folder / "trips.xml"))
        self._slots = np.zeros(0, np.int64)  # of the cars on the road
        self._names = list[str]()
        # By slot: the distance driven, what to add to SUMO's odometer for it, and the next stint.
        self._driven_m, self._offset_m, self._from_m, self._by_m = np.zeros((4, fleet.size))
        self._next_stint = np.zeros(fleet.size, np.int64)
        self._ended = None

    def _vehicles(self, fleet: np.ndarray) -> str:
        root, types, road = Element("routes"), dict[tuple, str](), self._road
        slots = np.flatnonzero(fleet["status"] != UNUSED)
        slots = slots[np.argsort(fleet["demand_tick"].take(slots), kind="stable")]
        cars = fleet.take(slots)
        departures = self._trips.departures(cars)
        for key in dict.fromkeys((each.kind, each.length, each.width) for each in departures):
            size = dict(zip(("vClass", "length", "width"), key, strict=True))
            types[key] = f"type{len(types)}"
            # Time loss is then counted against the speed limits. A truck's outline is a full box.
            same = {"maxSpeed": road.top_speed_mps, "speedFactor": 1, "speedDev": 0}
            add(root, "vType", id=types[key], **size, **same, guiShape="truck", decel=3.5)
        for slot, each, car in zip(slots.tolist(), departures, cars, strict=True):
            vehicle = add(
                root,
                "vehicle",
                id=slot,
                type=types[each.kind, each.length, each.width],
                depart=float(car["demand_tick"] * road.tick_s),
                departLane=each.lane,
                departPos=each.front_m,
                departSpeed=entry_speed(road.routes, car["route"]),
                arrivalPos=each.end_m or "max",
            )
            prefix = self._prefixes[slot // self._width]
            add(vehicle, "route", edges=" ".join(_prefixed(edge, prefix) for edge in each.edges))
        return xml_text(root)

    def _drive(
        self, sumo: Any, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray, queues: Queues
    ) -> None:
        for tick in range(clocks[0], clocks[0] + ticks[0]):
            self._tick(sumo, fleet.reshape(-1), tick)

    def _tick(self, sumo: Any, fleet: np.ndarray, tick: int) -> None:
        road, slots = self._road, self._slots
        cars = get(fleet, slots)
        speeds = next_speeds(cars, road.routes, road.tick_s)
        self._keep_all_to_lanes(sumo.vehicle, fleet, speeds * road.tick_s)
        deque(map(sumo.vehicle.setSpeed, self._names, speeds.tolist()), maxlen=0)
        self._step(sumo, fleet, tick + 1)
        if self._slots is not slots:
            slots, cars = self._slots, get(fleet, self._slots)
        driven_m = (
            np.array(list(map(sumo.vehicle.getDistance, self._names))) + self._offset_m[slots]
        )
        speeds = (driven_m - self._driven_m[slots]).clip(min=0) / road.tick_s
        self._driven_m[slots] = driven_m
        lanes_m, route_m = self._to_route
        distances = np.interp(driven_m + cars["route"] * ROUTES_APART_M, lanes_m, route_m)
        _note_motion(cars, distances, speeds, road.routes, road.tick_s)
        put(fleet, slots, cars)
        self._take_over_newcomers(sumo, fleet, tick + 1)

    def _step(self, sumo: Any, fleet: np.ndarray, end_tick: int) -> None:
        sumo.simulationStep()
        ended = dict.fromkeys(sumo.simulation.getArrivedIDList(), ARRIVED)
        for collision in sumo.simulation.getCollisions():
            ended |= dict.fromkeys((collision.collider, collision.victim), CRASHED)
        for name, status in ended.items():
            if fleet["status"][int(name)] != CRASHED:  # SUMO lists a removed vehicle as arrived
                fleet["status"][int(name)], fleet["end_tick"][int(name)] = status, end_tick
        if ended:
            self._forget_ended(fleet)

    def _forget_ended(self, fleet: np.ndarray) -> None:
        if not (stay := fleet["status"][self._slots] == DRIVING).all():
            self._slots, self._names = self._slots[stay], list(compress(self._names, stay))

    def _take_over_newcomers(self, sumo: Any, fleet: np.ndarray, tick: int) -> None:
        for name in sumo.simulation.getDepartedIDList():
            has_ended = fleet["status"][int(name)] != QUEUED
            fleet["start_tick"][int(name)] = tick - has_ended
            if not has_ended:
                self._take_over(sumo.vehicle, name, fleet[int(name)])
                self._slots, self._names = np.append(self._slots, int(name)), [*self._names, name]

    def _take_over(self, vehicle: Any, name: str, car: np.void) -> None:
        vehicle.setSpeedMode(name, OBEY_SPEED)
        vehicle.setLaneChangeMode(name, KEEP_LANE)
        car["status"], car["target_speed"] = DRIVING, self._first_target
        car["speed"], self._offset_m[int(name)] = vehicle.getSpeed(name), -vehicle.getDistance(name)
        place(car, self._road.routes)

    def _keep_all_to_lanes(self, vehicle: Any, fleet: np.ndarray, steps_m: np.ndarray) -> None:
        slots, driven_m = self._slots, self._driven_m[self._slots]
        is_due = (driven_m >= self._from_m[slots]) | (driven_m + steps_m >= self._by_m[slots])
        for row in np.flatnonzero(is_due).tolist():
            self._keep_to_lanes(vehicle, slots[row], fleet[slots[row]], steps_m[row])

    def _keep_to_lanes(self, vehicle: Any, slot: int, car: np.void, step_m: float) -> None:
        """SUMO's cars change lane at once, and choose for themselves where a lane fans out."""
        stints = self._stints_of(self._trips.trips[car["route"]], car["extra_length"])
        name, number, driven_m = str(slot), self._next_stint[slot], self._driven_m[slot]
        while driven_m >= stints[number].from_m or driven_m + step_m >= stints[number].by_m:
            number += 1
        self._next_stint[slot] = number
        self._from_m[slot], self._by_m[slot] = stints[number][2:]
        stint = stints[number - 1]
        lane = _prefixed(stint.lane, self._prefixes[slot // self._width])
        if vehicle.getLaneID(name) != lane:
            # On a street that it would cross within one tick, this moves it a little forwards.
            self._driven_m[slot] = driven_m = max(driven_m, stint.origin_m)
            vehicle.moveTo(name, lane, driven_m - stint.origin_m)
            self._offset_m[slot] = driven_m - vehicle.getDistance(name)


def _copy(network: Path, prefix: str, session: Session) -> str:
    """The path of the network with that prefix before each id."""
    if not prefix:
        return str(network)
    words = f"--sumo-net-file={network.resolve()}", f"--prefix={prefix}", f"-o={prefix}net.xml"
    run_in_study("netconvert", session.folder, *words)
    return str(session.folder / f"{prefix}net.xml")


def _prefixed(name: str, prefix: str) -> str:
    """The id of a lane inside a junction begins with a colon."""
    return f":{prefix}{name[1:]}" if name.startswith(":") else prefix + name


def _stints(trip: Trip, extra_length_m: float) -> list[_Stint]:
    """A car changes lane as its centre crosses the line, and enters a street with its front."""
    stints, half_m = list[_Stint](), (CAR_LENGTH_M + extra_length_m) / 2
    along_m, before = 0.0, None
    for span in (span for section in sections_of(trip) for span in section):
        if span.lane is not before:
            origin_m = along_m - span.start_m - half_m
            changes = bool(before and span.start_m)
            times = (along_m, origin_m + span.lane.length) if changes else (origin_m + 1e-6, np.inf)
            stints.append(_Stint(span.lane.name, origin_m, *times))
        along_m, before = along_m + span.end_m - span.start_m, span.lane
    return [*stints, _Stint("", np.inf, np.inf, np.inf)]


def _require_internal_lanes(trips: "SumoTrips | StudyTrips") -> None:
    streets = {street for trip in trips.trips for street in trip.streets}
    links = [link for street in streets for each in street.links.values() for link in each]
    if links and not any(link.via for link in links):
        raise InputError(
            f"{trips.network} has no internal lanes, so SUMO would find no collision in its "
            "junctions; build it again with netconvert --no-internal-links=false"
        )


@kernel
def _note_motion(
    cars: np.ndarray, distances: np.ndarray, speeds: np.ndarray, routes: Routes, tick_s: float
) -> None:
    for row, car in enumerate(cars):
        car.distance = min(distances[row], routes.table[car.route].length)
        car.speed, car.acceleration = speeds[row], (speeds[row] - car.speed) / tick_s
        note_standing(car, tick_s)
        place(car, routes)
