"""SUMO's own account of each trip."""

from pathlib import Path
from typing import NamedTuple

from opencda_marl.worlds.traffic.road.sumo.files import elements


class TripInfo(NamedTuple):
    arrived: bool
    demand_s: float  # when it wanted to depart
    trip_s: float  # from then
    delay_s: float  # its time loss, plus its wait to depart


def trip_info_options(path: Path) -> dict[str, object]:
    every = dict.fromkeys(("write-unfinished", "write-undeparted"), "true")
    return {"tripinfo-output": path, "human-readable-time": "false"} | {
        f"tripinfo-output.{key}": on for key, on in every.items()
    }


def read_trip_info(path: Path, end_s: float) -> dict[str, TripInfo]:
    """By vehicle. The file is complete only once SUMO has stopped, which it did at `end_s`."""
    trips = {}
    for event, element in elements(path):
        if event == "end" and element.tag == "tripinfo":
            loss_s, wait_s, drive_s, start_s, arrival_s = (
                float(element.attrib[key])
                for key in ("timeLoss", "departDelay", "duration", "depart", "arrival")
            )
            arrived = arrival_s >= 0 and not element.get("vaporized")
            demand_s = (start_s if start_s >= 0 else end_s) - wait_s
            trips[element.attrib["id"]] = TripInfo(
                arrived, demand_s, drive_s + wait_s, loss_s + wait_s
            )
    return trips
