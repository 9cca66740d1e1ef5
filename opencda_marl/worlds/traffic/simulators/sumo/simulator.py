"""SUMO, in this process. It moves the cars at the commanded speeds, and judges the collisions."""

from collections import deque

import numpy as np

from opencda_marl.errors import ConfigError
from opencda_marl.worlds.traffic import constants as c
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.sumo.session import Session
from opencda_marl.worlds.traffic.simulators.external import ExternalSimulator, Key
from opencda_marl.worlds.traffic.simulators.sumo.network import Network, edge_name
from opencda_marl.worlds.traffic.vehicles.cars import CRASHED
from opencda_marl.worlds.traffic.vehicles.motion import next_speeds
from opencda_marl.worlds.traffic.vehicles.queues import Queues

# A car keeps to its acceleration and braking, and ignores safe gaps and the right of way.
OBEY_SPEED, KEEP_LANE = 0b100110, 0
OPTIONS: dict[str, object] = {
    "collision.check-junctions": "true",
    "collision.action": "warn",  # both cars are removed here, after their last pose is read
    "collision.mingap-factor": "0",
    "time-to-teleport": "-1",
    "insertion-checks": "none",
    "default.speeddev": "0",
}


def step_length(tick_s: float) -> float:
    if abs(tick_s * 1000 - round(tick_s * 1000)) > 1e-9:
        raise ConfigError(f"SUMO counts in milliseconds, and env.tick_s is {tick_s}")
    return tick_s


class SumoSimulator(ExternalSimulator):
    """Each world drives on its own copy of the network."""

    def __init__(self, road: RoadMap, first_target: float, used: np.ndarray, worlds: int) -> None:
        super().__init__(road, first_target)
        self._step_length, self._network = step_length(road.tick_s), Network.of(road, used)
        self._session = Session()
        self._sumo, self._prefixes = self._session.sumo, [f"w{n}." for n in range(worlds)]
        self._names: dict[Key, str] = {}
        self._placed_at: dict[str, float] = {}  # the distance from which SUMO's odometer counts
        self._added = 0

    def forget(self) -> None:
        with self._session.turn():
            if self._session.is_running:
                self._remove(list(self._names))

    def close(self) -> None:
        self._session.close()

    def advance(
        self, fleet: np.ndarray, clocks: np.ndarray, ticks: np.ndarray, queues: Queues
    ) -> None:
        with self._session.turn():
            if not self._session.is_running:
                self._load()
            super().advance(fleet, clocks, ticks, queues)

    def _load(self) -> None:
        path = self._session.folder / "roads.net.xml"
        path.write_text(self._network.xml(tuple(self._prefixes)), "utf-8")
        self._session.start(OPTIONS | {"net-file": path, "step-length": self._step_length})
        self._names, self._placed_at = {}, {}
        kind = self._sumo.vehicletype
        kind.setWidth("DEFAULT_VEHTYPE", c.CAR_WIDTH_M)
        kind.setImperfection("DEFAULT_VEHTYPE", 0)
        kind.setShapeClass("DEFAULT_VEHTYPE", "truck")  # a box; a car's outline has cut corners
        for prefix in self._prefixes:
            for route, way in self._network.passages.items():
                self._sumo.route.add(f"{prefix}{route}", [prefix + way.entry, prefix + way.exit])

    def _tick(self, cars: np.ndarray, keys: list[Key]) -> None:
        vehicle = self._sumo.vehicle
        self._remove(sorted(self._names.keys() - keys))
        names = [self._names.get(key) or self._add(key, cars[row]) for row, key in enumerate(keys)]
        speeds = next_speeds(cars, self.road.routes, self.road.tick_s)
        deque(map(vehicle.setSpeed, names, speeds.tolist()), maxlen=0)
        self._sumo.simulationStep()
        if not names:
            return
        speeds = np.array(list(map(vehicle.getSpeed, names)))
        cars["acceleration"], cars["speed"] = (speeds - cars["speed"]) / self.road.tick_s, speeds
        cars["distance"] = list(map(vehicle.getDistance, names))
        cars["distance"] += list(map(self._placed_at.__getitem__, names))
        # SUMO gives the front bumper, and degrees clockwise from its north.
        cars["heading"] = heading = np.radians(list(map(vehicle.getAngle, names))) - np.pi / 2
        x, y = np.array(list(map(vehicle.getPosition, names))).T
        half = (c.CAR_LENGTH_M + cars["extra_length"]) / 2
        cars["x"], cars["y"] = x - half * np.cos(heading), -y - half * np.sin(heading)
        for collision in self._sumo.simulation.getCollisions():
            rows = [names.index(collision.collider), names.index(collision.victim)]
            cars["status"][rows] = CRASHED

    def _add(self, key: Key, car: np.void) -> str:
        vehicle, prefix = self._sumo.vehicle, self._prefixes[key[0]]
        self._added += 1
        name = self._names[key] = str(self._added)
        length = c.CAR_LENGTH_M + car["extra_length"]
        braking = c.BRAKING_MPS2 + car["extra_braking"]
        vehicle.add(name, f"{prefix}{car['route']}")
        vehicle.setLength(name, length)
        vehicle.setAccel(name, c.ACCELERATION_MPS2 + car["extra_acceleration"])
        vehicle.setDecel(name, braking)
        vehicle.setEmergencyDecel(name, braking)
        vehicle.setSpeedMode(name, OBEY_SPEED)
        vehicle.setLaneChangeMode(name, KEEP_LANE)
        way, front = self._network.passages[int(car["route"])], car["distance"] + length / 2
        part = int(np.searchsorted(way.starts_m, front)) - 1
        vehicle.moveTo(name, f"{edge_name(prefix, way[part])}_0", front - way.starts_m[part])  # type: ignore[arg-type]
        vehicle.setPreviousSpeed(name, car["speed"])
        self._placed_at[name] = car["distance"] - vehicle.getDistance(name)
        return name

    def _remove(self, keys: list[Key]) -> None:
        for key in keys:
            del self._placed_at[name := self._names.pop(key)]
            self._sumo.vehicle.remove(name)
