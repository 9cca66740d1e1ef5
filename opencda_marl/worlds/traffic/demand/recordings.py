"""Recorded arrivals, matched to a map's routes by their poses."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS
from opencda_marl.worlds.traffic.demand.recording_file import (
    VERSION,
    Event,
    Transform,
    timed_events,
)
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.routes import wrap_angle
from opencda_marl.worlds.traffic.vehicles.cars import CAR, QUEUED

# How far a recorded pose may lie from a route's end: across it, along it, and in heading.
ACROSS_M, ALONG_M, TURNED_RAD = 1.5, 35.0, np.radians(30)


class Recorded(NamedTuple):
    cars: np.ndarray  # in order of demand
    flow_names: list[str]  # a car's `flow` is an index into these
    ticks: int = 0  # the length of the period in which the cars arrive


def read_recording(path: Path, road: RoadMap, usual_ticks: int = 0) -> Recorded:
    """A car is placed by its poses and never by the name of an arm, so no compass matters."""
    events, due, ticks = timed_events(path, road.tick_s, usual_ticks)
    labels = [event.flow_name or "" for event in events]
    names = {name: index for index, name in enumerate(dict.fromkeys(labels))}
    cars = np.zeros(len(events), CAR)
    cars["status"], cars["route"] = QUEUED, _routes_of(events, road, path)
    cars["demand_tick"] = due
    cars["recorded_speed"] = [(event.target_speed or 0) / KMH_PER_MPS for event in events]
    cars["flow"] = [names[label] for label in labels]
    return Recorded(cars[np.argsort(cars["demand_tick"], kind="stable")], list(names), ticks)


def _route_ends(road: RoadMap) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last point of each route, in the map's own frame."""
    table, points, _ = road.routes
    ends = np.stack([points[:, 0], points[np.arange(len(table)), table["samples"] - 1]])
    ends["x"] += road.site.centre.real
    ends["y"] += road.site.centre.imag
    return ends[0], ends[1]


def _routes_of(events: list[Event], road: RoadMap, path: Path) -> np.ndarray:
    """Match routes by their two end poses, since a recording's `lane_id` does not give the lane."""
    starts, ends = _route_ends(road)
    misfit = _misfit([event.spawn_transform for event in events], starts)
    misfit += _misfit([event.destination_transform for event in events], ends)
    for index in np.flatnonzero(np.isinf(misfit.min(axis=1))):
        event = events[index]
        start, end = event.spawn_transform, event.destination_transform
        raise InputError(
            f"{path}: events[{index}] ({event.vehicle_id or 'no id'}) fits no route of this map: "
            f"from {_described(start)} to {_described(end)}"
        )
    return misfit.argmin(axis=1)


def _misfit(poses: list[Transform], points: np.ndarray) -> np.ndarray:
    """[poses, points]: the distance across each point's heading, or inf where it is no match."""
    places = np.array([complex(pose.location.x, pose.location.y) for pose in poses])[:, None]
    headings = np.radians([pose.rotation.yaw for pose in poses])[:, None]
    offset = (places - points["x"] - 1j * points["y"]) * np.exp(-1j * points["heading"])
    fits = (np.abs(offset.real) <= ALONG_M) & (np.abs(offset.imag) <= ACROSS_M)
    fits &= np.abs(wrap_angle(headings - points["heading"])) <= TURNED_RAD
    return np.where(fits, np.abs(offset.imag), np.inf)


def _described(pose: Transform) -> str:
    return f"({pose.location.x:g}, {pose.location.y:g}) at yaw {pose.rotation.yaw:g}"


def recording_of(recorded: Recorded, road: RoadMap) -> bytes:
    """The file that `read_recording` turns back into these arrivals."""
    starts, ends = _route_ends(road)
    events = [
        {
            "event_id": f"e{index}",
            "vehicle_id": f"car_{index}",
            "flow_name": recorded.flow_names[car["flow"]] if recorded.flow_names else "",
            "route_id": int(car["route"]),
            "spawn_step": int(car["demand_tick"]),
            "target_speed": round(float(car["recorded_speed"]) * KMH_PER_MPS, 6),
            "spawn_transform": _transform(starts[car["route"]]),
            "destination_transform": _transform(ends[car["route"]]),
            "metadata": {"route": str(road.route_names[car["route"]])},
        }
        for index, car in enumerate(recorded.cars)
    ]
    content = {
        "version": VERSION,
        "tick_s": road.tick_s,
        "total_steps": recorded.ticks,
        "total_events": len(events),
        "events": events,
    }
    return json.dumps(content, indent=1).encode() + b"\n"


def _transform(point: np.void) -> dict[str, dict[str, float]]:
    x, y, yaw = (round(float(v), 3) for v in (point["x"], point["y"], np.degrees(point["heading"])))
    return {
        "location": {"x": x, "y": y, "z": 0.0},
        "rotation": {"pitch": 0.0, "yaw": yaw % 360, "roll": 0.0},
    }
