"""CARLA as a back end: physical cars that are steered along the routes, in one world."""

import logging
from itertools import count

import numpy as np

from opencda_marl.errors import InputError, WorldLostError
from opencda_marl.worlds.records import get, put
from opencda_marl.worlds.traffic.config.carla import CarlaConfig
from opencda_marl.worlds.traffic.road.opendrive.export import built_in_opendrive
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.simulators.carla.actors import Start
from opencda_marl.worlds.traffic.simulators.carla.calibration import Calibration, after_lags
from opencda_marl.worlds.traffic.simulators.carla.controls import CONTROL, control, follow
from opencda_marl.worlds.traffic.simulators.carla.server import Server
from opencda_marl.worlds.traffic.simulators.external import ExternalSimulator, Key
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, CRASHED, QUEUED
from opencda_marl.worlds.traffic.vehicles.queues import Queues, index_worlds

SAME_MAP_M = 1.0
BLOCKED_TICKS = 200  # after which a spawn that keeps failing is worth a warning

log = logging.getLogger(__name__)


class CarlaSimulator(ExternalSimulator):
    def __init__(self, road: RoadMap, first_target: float, config: CarlaConfig) -> None:
        super().__init__(road, first_target)
        self._config, site = config, road.site
        self._opendrive = site.opendrive or built_in_opendrive(site.layout)
        self._centre = complex(site.centre - (0 if config.town else site.shift))
        self._ids: dict[Key, int] = {}  # of the cars on the server
        self._keys: dict[int, Key] = {}  # of every car of this episode, for late contacts
        self._crashed: set[Key] = set()  # as reported in this step
        self._controls = np.zeros(0, CONTROL)  # by slot
        self._felt = np.zeros((0, 3))  # by slot, the controls after their lags
        self._calibration = Calibration()
        self._blocked_ticks = 0
        self._server, self._closed = Server.open(config), False
        try:
            self._take_over(self._server, reload=False)
            if config.town:
                self._require_same_map()
        except BaseException as error:
            address = self._server.address
            self.close()
            if isinstance(error, RuntimeError):
                raise InputError(f"the CARLA server at {address} failed: {error}") from error
            raise

    def forget(self) -> None:
        if self._server.holder is self:
            self._server.holder = None

    def close(self) -> None:
        self.forget()
        if not self._closed:
            self._closed = True
            self._server.close()

    def advance(
        self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray, queues: Queues
    ) -> None:
        """If the server is lost, reconnect and play the step again."""
        if self._closed:
            raise RuntimeError("this world has been closed")
        server = self._server
        before, tries = get(fleet, np.arange(len(fleet))), self._config.reconnects
        self._controls.resize(fleet.shape[1], refcheck=False)
        self._felt.resize((fleet.shape[1], 3), refcheck=False)
        for attempt in count(1):
            try:
                if not server.connected:
                    server.connect(wait=True)
                self._begin_step(server, new_episode=clocks[0] == 0)
                super().advance(fleet, clocks, ticks, queues)
                self._note_late_crashes(fleet)
                return
            except (RuntimeError, OSError) as error:
                fleet[:] = before
                index_worlds(queues, fleet, self.road.routes.table, 0, len(fleet))
                server.disconnect()
                lost = f"lost the CARLA server at {server.address} ({error})"
                if attempt > tries:
                    raise WorldLostError(f"{lost}; start it again") from error
                log.warning("%s; reconnecting, try %d of %d", lost, attempt, tries)

    def _begin_step(self, server: Server, *, new_episode: bool) -> None:
        if new_episode or server.holder is not self:
            due = new_episode and 0 < self._config.reload_episodes <= server.episodes
            self._take_over(server, reload=due)
            server.episodes += bool(new_episode)

    def _take_over(self, server: Server, *, reload: bool) -> None:
        """Make the server this simulator's, with an empty road."""
        server.load(self._opendrive, self.road.tick_s, self._config, anew=reload)
        server.holder, self._ids, self._keys, self._crashed = self, {}, {}, set()

    def _require_same_map(self) -> None:
        starts = self.road.routes.points[:, 0]
        places = (self._centre + starts["x"] + 1j * starts["y"]).tolist()
        roads = self._server.call("roads_near", places, self.road.site.height_m)
        for place, road in zip(places, roads, strict=True):
            if abs(road - place) > SAME_MAP_M:
                raise InputError(
                    f"{self._config.town} has no lane at ({place.real:.0f}, {place.imag:.0f}), so "
                    "env.map is not its map; use env.map=null, or env.carla.town=null"
                )

    def _tick(self, cars: np.ndarray, keys: list[Key]) -> None:
        points = self.road.routes.points
        gone = [self._ids.pop(key) for key in sorted(self._ids.keys() - keys)]
        rows = [row for row, key in enumerate(keys) if key in self._ids]
        missing = [row for row, key in enumerate(keys) if key not in self._ids]
        slots = [keys[row][1] for row in rows]
        controls = get(self._controls, slots)
        before, tick_s = get(cars, rows), self.road.tick_s
        control(before, controls, self.road.routes, tick_s, self._calibration.plant)
        cars["acceleration"][rows] = before["acceleration"]
        commanded = np.column_stack([controls[name] for name in ("throttle", "steer", "brake")])
        self._felt[slots] = after_lags(self._felt[slots], commanded, tick_s)
        put(self._controls, slots, controls)
        by_id = dict(zip((self._ids[keys[row]] for row in rows), controls.tolist(), strict=True))
        starts = [self._start_of(cars[row]) for row in missing]
        tick = self._server.call("tick", gone, starts, by_id, self.road.site.height_m)

        for row, car in zip(missing, tick.new, strict=True):
            if car is not None:
                self._ids[keys[row]], self._keys[car] = car, keys[row]
                self._controls[keys[row][1]] = 0, 0, 0, 0, cars["speed"][row]
                self._felt[keys[row][1]] = 0
                rows.append(row)
        self._blocked_ticks = 0 if any(tick.new) else self._blocked_ticks + bool(missing)
        if missing and self._blocked_ticks == BLOCKED_TICKS:
            log.warning("CARLA keeps refusing to spawn a car: %s", tick.refusal)
        follow(held := get(cars, rows), tick.motions, self._centre, points)
        self._calibration.add(self._felt[slots], before, held[: len(slots)], tick_s)
        self._crashed |= {self._keys[car] for car in tick.contacts if car in self._keys}
        if self._crashed:
            held["status"][np.array([keys[row] in self._crashed for row in rows], bool)] = CRASHED
        cars["status"] = QUEUED  # for those that were blocked
        put(cars, rows, held)

    def _start_of(self, car: np.void) -> Start:
        place = self._centre + complex(car["x"], car["y"])
        return Start(place, float(car["heading"]), float(car["speed"]))

    def _note_late_crashes(self, fleet: np.ndarray) -> None:
        """A car may finish before its crash is reported."""
        for key in self._crashed:
            if fleet[key]["status"] == ARRIVED:
                fleet[key]["status"] = CRASHED
        self._crashed.clear()
