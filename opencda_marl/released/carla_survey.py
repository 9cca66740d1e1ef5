"""Release 0.2's map reader, which follows lanes with CARLA's offline `Map`.

A script, run in a process of its own, because that library crashes on some broken maps. It takes
a map's file, the file for its JSON answer, and optionally the id of the junction to survey.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SURVEY, PATIENCE_S = Path(__file__), 120
STEP_M = 0.25
REACH_M = 50.0  # how far lanes are followed from the junction
LONGEST_WAY_M = 300.0  # through one junction
STRAIGHT_DEG = 30.0

Waypoint = Any


def main(map_file: str, answer_file: str, junction: str | None = None) -> None:
    try:
        import carla
    except ImportError as error:
        Path(answer_file).write_text(json.dumps({"missing": str(error)}))
        return
    topology = carla.Map("map", Path(map_file).read_text("utf-8")).get_topology()
    entries: dict[int, dict[tuple, Waypoint]] = {}
    for start, _ in topology:
        before = _onward(start, "previous")
        if start.is_junction and any(w.junction_id != start.junction_id for w in before):
            lane = start.road_id, start.section_id, start.lane_id
            entries.setdefault(start.junction_id, {})[lane] = start
    junctions = {number: _summary(list(found.values())) for number, found in entries.items()}
    chosen = int(junction) if junction else next(iter(entries)) if len(entries) == 1 else None
    starts = sorted(entries[chosen].items()) if chosen in entries else []
    ways = [way for _, start in starts for way in _ways_from(start)]
    Path(answer_file).write_text(json.dumps({"junctions": junctions, "ways": ways}))


def _summary(starts: list[Waypoint]) -> dict[str, Any]:
    arms = {_side(w) for start in starts for w in _onward(start, "previous")}
    return {"arms": len(arms), "places": [_point(start) for start in starts]}


def _ways_from(start: Waypoint) -> Iterator[dict[str, Any]]:
    inside = _across(start, "next")
    for before in _onward(start, "previous"):
        for after in _onward(inside[-1], "next"):
            if start.junction_id not in (before.junction_id, after.junction_id):
                yield {
                    "approach": _lane(before, "previous", start.junction_id),
                    "inside": [_point(waypoint) for waypoint in inside],
                    "departure": _lane(after, "next", start.junction_id),
                }


def _lane(first: Waypoint, direction: str, junction: int) -> dict[str, Any]:
    """Away from the junction, going straight across any other."""
    line, end = [first], "open"
    while len(line) * STEP_M < REACH_M and end == "open":
        onward = _onward(line[-1], direction)
        stretches = [_across(w, direction) if w.is_junction else [w] for w in onward]
        best = min(stretches, key=lambda stretch: _bend(line[-1], stretch[-1]), default=None)
        if best is None:
            end = "dead"
        elif best[0].junction_id == junction:
            end = "loop"
        elif _bend(line[-1], best[-1]) > STRAIGHT_DEG:
            end = "junction"
        else:
            line += best
    points = [_point(waypoint) for waypoint in line]
    return {"side": _side(first), "lane": abs(first.lane_id), "points": points, "end": end}


def _across(start: Waypoint, direction: str) -> list[Waypoint]:
    line = [start]
    while len(line) * STEP_M < LONGEST_WAY_M:
        within = [w for w in _onward(line[-1], direction) if w.junction_id == start.junction_id]
        if not within:
            break
        line.append(min(within, key=lambda waypoint: _bend(line[-1], waypoint)))
    return line


def _onward(waypoint: Waypoint, direction: str) -> list[Waypoint]:
    """Without lanes that are not for driving, or that a faulty link enters the wrong way."""
    found = getattr(waypoint, direction)(STEP_M)
    return [w for w in found if str(w.lane_type) == "Driving" and _bend(waypoint, w) < 90]


def _bend(one: Waypoint, other: Waypoint) -> float:
    return abs((other.transform.rotation.yaw - one.transform.rotation.yaw + 180) % 360 - 180)


def _side(waypoint: Waypoint) -> tuple[int, bool]:
    """The lanes of one road that run the same way."""
    return waypoint.road_id, waypoint.lane_id > 0


def _point(waypoint: Waypoint) -> tuple[float, float, float, float]:
    location = waypoint.transform.location
    return location.x, location.y, location.z, waypoint.lane_width


if __name__ == "__main__":
    main(*sys.argv[1:])
