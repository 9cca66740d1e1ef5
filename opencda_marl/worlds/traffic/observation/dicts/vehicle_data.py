"""`vehicle_data` dicts, the per-agent description of a car, to and from scenes."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from opencda_marl.contracts.observation.isolation import Groups, grouped_by
from opencda_marl.contracts.sections import NEARBY_RADIUS_M, NEARBY_VEHICLES
from opencda_marl.contracts.spec import WEIGHT_SUFFIX
from opencda_marl.contracts.views import RecordsView
from opencda_marl.worlds.traffic.config.cues import MOST_URGENT
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS
from opencda_marl.worlds.traffic.observation.dicts.known_cars import (
    KEY,
    known_cars,
    with_known_cars,
)
from opencda_marl.worlds.traffic.observation.dicts.locating import locate
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES_OF_VEHICLE_DATA
from opencda_marl.worlds.traffic.observation.features import TrafficView, lane_onehot
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.road.road_map import RoadMap, default_map
from opencda_marl.worlds.traffic.road.routes import wrap_angle
from opencda_marl.worlds.traffic.vehicles.cars import CAR, DRIVING, equip

VehicleData = Mapping[str, Any]

# The features that a dict may state itself, and the dict's key for each.
_STATED = {
    names[0]: key
    for key, names in FEATURES_OF_VEHICLE_DATA.items()
    if names[0] not in ("speed", "heading_angle", "rel_x")  # these need converting
}


def describe(
    view: TrafficView,
    *,
    hazards: bool = False,
    weights: Sequence[str] = (),
    name_of: Callable[[int], Any] = int,
) -> dict[Any, dict[str, Any]]:
    """A `vehicle_data` dict for each row of a view of one world, by the name of its agent id.

    `weights` are the features that hold the weights of reward terms.
    """
    ids = list(map(name_of, view.agent_ids.tolist()))
    names = {"speed", "heading_angle", "rel_x", "rel_y", *_STATED, *weights}
    columns = {name: view.feature(name)[:, 0].tolist() for name in names}
    for name, offset in _centre_by_feature(view.scene.road).items():
        columns[name] = [value + offset for value in columns[name]]
    cars, poses = view.scene.cars[view.rows], view.scene.poses[view.rows]
    vx, vy = ((poses["speed"] * poses[axis]).tolist() for axis in ("cos", "sin"))
    known = known_cars(view, ids, hazards)
    return {
        agent: {
            "vehicle_id": agent,
            "route": str(view.scene.road.route_names[cars["route"][row]]),
            "speed": columns["speed"][row] * KMH_PER_MPS,
            "target_speed": float(cars["target_speed"][row]) * KMH_PER_MPS,
            "heading_angle": columns["heading_angle"][row],
            "velocity": {"x": vx[row], "y": vy[row]},
            "relative_position_to_intersection": {
                "x": columns["rel_x"][row],
                "y": columns["rel_y"][row],
            },
            **{key: columns[name][row] for name, key in _STATED.items()},
            **{name: columns[name][row] for name in weights},
            **known[row],
        }
        for row, agent in enumerate(ids)
    }


def _centre_by_feature(road: RoadMap) -> dict[str, float]:
    """A dict's position is in the map's frame, and a feature's is from the junction's centre."""
    return {"position_x": road.site.centre.real, "position_y": road.site.centre.imag}


class VehicleDataView(RecordsView):
    """A feature that all the dicts state is taken from them. Others are measured on a scene."""

    def __init__(self, records: Sequence[VehicleData], road: RoadMap | None = None) -> None:
        super().__init__(records)
        self._road = road or default_map()
        self._centre = _centre_by_feature(self._road)

    def feature(self, name: str) -> np.ndarray:
        if name.endswith(WEIGHT_SUFFIX):
            if not all(name in record for record in self.records):
                term = name.removesuffix(WEIGHT_SUFFIX)
                raise ValueError(
                    f"every vehicle_data needs '{name}', which it has from "
                    f"IntersectionEnv(preference={{'{term}': WEIGHT}})"
                )
            return self._numbers(name)[:, None]
        key, read = _READERS.get(name, (None, None))
        if read is None or not all(key in record for record in self.records):
            return self._measured.feature(name)
        values = np.array([read(record) for record in self.records], dtype=np.float64)
        if np.isnan(values).any():
            raise ValueError(f"vehicle_data has NaN or None in '{key}'")
        return values.reshape(len(self.records), -1) - self._centre.get(name, 0)

    def nearby(self, vehicles: int, radius_m: float) -> np.ndarray:
        if not all("nearby_vehicles" in record for record in self.records):
            return self._measured.nearby(vehicles, radius_m)
        return np.array([_nearby(record, vehicles, radius_m) for record in self.records])

    def context(
        self, names: Sequence[str], limit: int, choice: str = MOST_URGENT
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._measured.context(names, limit, choice)

    def senders(self, limit: int, choice: str = MOST_URGENT) -> np.ndarray:
        return self._measured.senders(limit, choice)

    def groups(self) -> Groups:
        """A dict with `known_cars` is grouped with those cars, and not with the other dicts."""
        if not any(KEY in record for record in self.records):
            return grouped_by(self, self.worlds)
        groups = self._measured.groups()
        return groups._replace(view=_AmongKnownCars(self, groups))

    @cached_property
    def _measured(self) -> TrafficView:
        road = self._road
        cars = np.zeros(len(self.records), CAR)
        cars["status"] = DRIVING
        equip(cars, road.vehicle)
        cars["x"], cars["y"] = (self._numbers(key) - at for key, at in self._centre.items())
        cars["heading"] = self._numbers("heading_angle")
        cars["speed"] = np.maximum(self._numbers("speed"), 0) / KMH_PER_MPS
        cars["acceleration"] = self._numbers("acceleration", 0)
        cars["standing_s"] = self._numbers("standing_time", 0)
        for car, record in zip(cars, self.records, strict=True):
            stated = record.get("route"), record.get("distance_to_destination")
            car["route"], car["distance"] = locate(car, *stated, road)
        timed = all("time_on_road" in record for record in self.records)
        time_on_road = self._numbers("time_on_road") if timed else None
        scene = Scene(road, cars, np.array([0, len(cars)]), time_on_road)
        return TrafficView(*with_known_cars(scene, self.records), self.agent_ids)

    def _numbers(self, key: str, default: float | None = None) -> np.ndarray:
        values = np.array([record.get(key, default) for record in self.records], dtype=np.float64)
        if not np.isfinite(values).all():
            raise ValueError(f"every vehicle_data needs a finite number for '{key}'")
        return values


class _AmongKnownCars:
    """A view of groups whose features are measured, except that each dict keeps what it states."""

    def __init__(self, stated: VehicleDataView, groups: Groups) -> None:
        self._stated, self._groups = stated, groups
        self.agent_ids, self.context = groups.view.agent_ids, groups.view.context

    def feature(self, name: str) -> np.ndarray:
        values = self._groups.view.feature(name).astype(np.float64)
        values[self._groups.agents] = self._stated.feature(name)
        return values


def _nearby(
    record: VehicleData, vehicles: int = NEARBY_VEHICLES, radius_m: float = NEARBY_RADIUS_M
) -> np.ndarray:
    nobody = (0, 0, 0, 0, 0, radius_m, math.inf)
    try:
        rows = np.array(record["nearby_vehicles"], dtype=np.float64).reshape(-1, len(nobody))
    except (TypeError, ValueError) as error:
        raise ValueError(
            "nearby_vehicles must be rows of dx, dy, dvx, dvy, heading difference, distance, TTC"
        ) from error
    return np.vstack([rows, [nobody] * vehicles])[:vehicles]


def _reader(key: str, convert: Callable[[Any], Any] = lambda value: value) -> Any:
    return key, lambda record: convert(record[key])


_READERS: dict[str, Any] = {
    **{name: _reader(key) for name, key in _STATED.items()},
    "rel_x": _reader("relative_position_to_intersection", lambda offset: offset["x"]),
    "rel_y": _reader("relative_position_to_intersection", lambda offset: offset["y"]),
    "speed": _reader("speed", lambda kmh: kmh / KMH_PER_MPS),
    "heading_angle": _reader("heading_angle", wrap_angle),
    "lane_position_onehot": _reader("lane_position", lambda lane: lane_onehot(np.array([lane]))),
    "nearby_vehicles": ("nearby_vehicles", _nearby),
}
