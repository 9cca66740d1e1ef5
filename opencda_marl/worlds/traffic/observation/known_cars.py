"""The `known_cars` of a `vehicle_data` dict: the cars on the road, as that car knows them.

Without it, a car is taken to know the other dicts. That would miss people, and would be the truth.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.worlds.traffic.constants import KMH_PER_MPS
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.locating import routes_of
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import CAR, DRIVING, UNUSED

KEY = "known_cars"


def known_cars(view: TrafficView) -> list[dict[str, Any]]:
    """What to add to the dict of each row: nothing, where the dicts themselves tell it all."""
    scene, cars = view.scene, view.scene.cars
    if not (cars["person"].any() or (cars["status"] == UNUSED).any()):
        return [{}] * len(view.rows)
    seen = np.flatnonzero(cars["status"] == DRIVING)
    entries = {row: _entry(cars[row], scene.time_on_road[row], scene.road) for row in seen}
    return [
        {
            KEY: [
                entries[other] | {"is_self": bool(other == row - cars["echoed"][row])}
                for other in seen[scene.worlds[seen] == scene.worlds[row]]
            ]
        }
        for row in view.rows
    ]


def _entry(car: np.void, time_on_road: float, road: RoadMap) -> dict[str, Any]:
    return {
        "position_x": float(car["x"] + road.site.centre.real),
        "position_y": float(car["y"] + road.site.centre.imag),
        "heading_angle": float(car["heading"]),
        "speed": float(car["speed"] * KMH_PER_MPS),
        "route": str(road.route_names[car["route"]]),
        "distance_along_route": float(car["distance"]),
        "time_on_road": float(time_on_road),
        "is_person": bool(car["person"]),
        "message_age": float(car["age_s"]),
    }


def with_known_cars(scene: Scene, records: Sequence[Mapping[str, Any]]) -> tuple[Scene, np.ndarray]:
    """The scene of the dicts with a further world for each that has the key, and their rows."""
    rows, cars, times = np.arange(len(records)), [scene.cars], [scene.time_on_road]
    for row, record in enumerate(records):
        if KEY in record:
            known, known_times, place = _read(record[KEY], scene.road)
            own = scene.cars[[row]]
            own["status"], own["echoed"] = UNUSED, place is not None
            place = len(known) if place is None else place + 1
            rows[row] = sum(map(len, cars)) + place
            cars.append(np.insert(known, place, own))
            times.append(np.insert(known_times, place, scene.time_on_road[row]))
    if len(cars) == 1:
        return scene, rows
    starts = np.cumsum([0, *map(len, cars)])
    return Scene(scene.road, np.concatenate(cars), starts, np.concatenate(times)), rows


def _read(entries: Any, road: RoadMap) -> tuple[np.ndarray, np.ndarray, int | None]:
    """The cars, their times on the road, and the place of the one that is the car itself."""
    keys = "position_x", "position_y", "heading_angle", "speed", "distance_along_route"
    try:
        cars = np.zeros(len(entries), CAR)
        names = [entry["route"] for entry in entries]
        numbers = np.array(
            [[entry[key] for key in (*keys, "time_on_road")] for entry in entries], float
        )
        cars["person"] = [entry.get("is_person", False) for entry in entries]
        cars["age_s"] = [entry.get("message_age", 0) for entry in entries]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{KEY} must be a list of dicts with a route of this map and numbers for "
            f"{', '.join(keys)} and time_on_road ({type(error).__name__}: {error})"
        ) from error
    if not np.isfinite(numbers).all():
        raise ValueError(f"{KEY} has NaN, None or infinity")
    x, y, cars["heading"], kmh, cars["distance"], times = numbers.reshape(-1, len(keys) + 1).T
    cars["x"], cars["y"] = x - road.site.centre.real, y - road.site.centre.imag
    cars["route"] = routes_of(cars, names, road)
    cars["distance"] = cars["distance"].clip(0, road.routes.table["length"][cars["route"]])
    cars["speed"], cars["status"], cars["heard"] = kmh.clip(min=0) / KMH_PER_MPS, DRIVING, True
    own = [place for place, entry in enumerate(entries) if entry.get("is_self")]
    return cars, times, own[0] if own else None
