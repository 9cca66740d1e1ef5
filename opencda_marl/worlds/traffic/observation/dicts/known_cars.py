"""The `known_cars` of a `vehicle_data` dict: the cars on the road, as that car knows them.

A dict without this key is assumed to know exactly the cars of the other dicts. That is wrong where
there are people or hazards, which have no dicts, and where messages are imperfect.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.worlds.traffic.constants import KMH_PER_MPS
from opencda_marl.worlds.traffic.observation.dicts.locating import routes_of
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.geometry import RECEPTION
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import CAR, DRIVING, UNUSED, equip

KEY = "known_cars"


def known_cars(view: TrafficView, ids: Sequence[Any], hazards: bool) -> list[dict[str, Any]]:
    """What to add to each row's dict. It is nothing if the other dicts say the same."""
    scene, cars = view.scene, view.scene.cars
    if not (hazards or cars["person"].any() or (cars["status"] == UNUSED).any()):
        return [{}] * len(view.rows)
    seen = np.flatnonzero(cars["status"] == DRIVING)
    seen = seen[np.isin(scene.worlds[seen], scene.worlds[view.rows])]
    agents = dict(zip(scene.true_rows[view.rows].tolist(), ids, strict=True))
    entries = {
        row: _entry(scene, row) | {"vehicle_id": agents.get(scene.true_rows[row])}
        for row in seen.tolist()
    }
    own_rows = np.arange(len(cars)) - scene.reception["has_message"]
    return [
        {
            KEY: [
                entries[other] | {"is_self": bool(other == own_rows[row])}
                for other in seen[scene.worlds[seen] == scene.worlds[row]]
            ]
        }
        for row in view.rows
    ]


def _entry(scene: Scene, row: int) -> dict[str, Any]:
    car, road = scene.cars[row], scene.road
    return {
        "position_x": float(car["x"] + road.site.centre.real),
        "position_y": float(car["y"] + road.site.centre.imag),
        "heading_angle": float(car["heading"]),
        "speed": float(car["speed"] * KMH_PER_MPS),
        "acceleration": float(car["acceleration"]),
        "route": str(road.route_names[car["route"]]),
        "distance_along_route": float(car["distance"]),
        "time_on_road": float(scene.time_on_road[row]),
        "is_person": bool(car["person"]),
        "message_age": float(scene.reception["age_s"][row]),
        "message_lost": bool(scene.reception["is_stale"][row]),
    }


def with_known_cars(scene: Scene, records: Sequence[Mapping[str, Any]]) -> tuple[Scene, np.ndarray]:
    """Add a world to the scene for each dict that has the key. Also returns each dict's row."""
    worlds: list[tuple[np.ndarray, ...]] = [(scene.cars, scene.time_on_road, scene.reception)]
    rows, starts = np.arange(len(records)), [0, len(scene.cars)]
    places = {record.get("vehicle_id"): row for row, record in enumerate(records)} | {None: -1}
    senders = list(range(len(records)))  # for each row, the dict of its car; -1 if it has none
    for row, record in enumerate(records):
        if KEY in record:
            known, own_message = _read(record[KEY], scene.road)
            car, reception = scene.cars[[row]], np.zeros(1, RECEPTION)
            car["status"], reception["has_message"] = UNUSED, own_message is not None
            place = len(record[KEY]) if own_message is None else own_message + 1
            listener = zip(known, (car, scene.time_on_road[row], reception), strict=True)
            worlds.append(tuple(np.insert(others, place, own) for others, own in listener))
            known_ids = [places.get(entry.get("vehicle_id"), -1) for entry in record[KEY]]
            senders += [*known_ids[:place], row, *known_ids[place:]]
            rows[row] = starts[-1] + place
            starts.append(starts[-1] + len(record[KEY]) + 1)
    if len(worlds) == 1:
        return scene, rows
    cars, times, reception = map(np.concatenate, zip(*worlds, strict=True))
    heard = Scene(scene.road, cars, np.array(starts), times, reception)
    heard.true_rows = np.where(np.less(senders, 0), np.arange(len(cars)), senders)
    return heard, rows


def _read(entries: Any, road: RoadMap) -> tuple[tuple[np.ndarray, ...], int | None]:
    """The cars, their times on the road and their reception; and which entry is the car itself."""
    keys = "position_x", "position_y", "heading_angle", "speed", "distance_along_route"
    try:
        cars, reception = np.zeros(len(entries), CAR), np.zeros(len(entries), RECEPTION)
        names = [entry["route"] for entry in entries]
        numbers = np.array(
            [[entry[key] for key in (*keys, "time_on_road")] for entry in entries], float
        )
        cars["person"] = [entry.get("is_person", False) for entry in entries]
        cars["acceleration"] = [entry.get("acceleration", 0) for entry in entries]
        reception["age_s"] = [entry.get("message_age", 0) for entry in entries]
        reception["is_stale"] = [entry.get("message_lost", False) for entry in entries]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{KEY} must be a list of dicts with a route of this map and numbers for "
            f"{', '.join(keys)} and time_on_road ({type(error).__name__}: {error})"
        ) from error
    if not (np.isfinite(numbers).all() and np.isfinite(cars["acceleration"]).all()):
        raise ValueError(f"{KEY} has NaN, None or infinity")
    x, y, cars["heading"], kmh, cars["distance"], times = numbers.reshape(-1, len(keys) + 1).T
    cars["x"], cars["y"] = x - road.site.centre.real, y - road.site.centre.imag
    cars["route"] = routes_of(cars, names, road)
    cars["distance"] = cars["distance"].clip(0, road.routes.table["length"][cars["route"]])
    cars["speed"], cars["status"] = kmh.clip(min=0) / KMH_PER_MPS, DRIVING
    equip(cars, road.vehicle)
    reception["is_message"] = True
    own = [place for place, entry in enumerate(entries) if entry.get("is_self")]
    return (cars, times, reception), own[0] if own else None
