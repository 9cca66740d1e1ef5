"""SUMO's route files as a schedule for one junction."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.support.files import located
from opencda_marl.support.notices import notice
from opencda_marl.worlds.traffic.demand.counts.times import clock_text
from opencda_marl.worlds.traffic.demand.schedule import BATCH, MOST_CARS, Schedule
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.sumo.files import SumoFiles, beside, elements, seconds
from opencda_marl.worlds.traffic.road.sumo.reading import CARS, network_in

LONGEST_S = 3600
FLOW_END_S = 86_400  # SUMO's default for a flow with no end
_NOT_CARS = {"bicycle", "pedestrian", "tram", "rail", "rail_urban", "rail_electric", "ship"}


class _Stream(NamedTuple):
    """A vehicle, a trip or a flow."""

    begin_s: float
    end_s: float
    period_s: float  # the time between two cars; 0 for a single car
    by_chance: bool
    routes: Sequence[tuple[Sequence[str], float]]  # edges, and the share of cars that take them


@lru_cache(maxsize=4)
def schedule_of_routes(
    files: SumoFiles, _versions: object, ways: tuple[tuple[str, str, str], ...]
) -> Schedule:
    """`ways` has the entering edge, the leaving edge and the name of each movement.

    `_versions` are those of `every_file`, which has refused a file that includes itself.
    """
    period_s = (
        (-np.inf, np.inf) if files.begin_s is None else (files.begin_s, files.begin_s + LONGEST_S)
    )
    reader, names = (
        _Reader(network_in(located(files.network)), period_s),
        tuple(dict.fromkeys(way[2] for way in ways)),
    )
    streams = [stream for path in files.routes for stream in reader.streams(path)]
    source = files.routes[-1] if files.routes else files.network
    if not streams:
        raise InputError(
            f"{source} brings no vehicle, trip or flow; give env.route_file, or use the .net.xml"
        )
    first_s = min(stream.begin_s for stream in streams)
    begin_s = first_s // 60 * 60 if files.begin_s is None else files.begin_s
    last_s = files.end_s or max(stream.end_s + (not stream.period_s) for stream in streams)
    end_s = min(last_s, begin_s + LONGEST_S)
    leaving = {(entry, exit_): names.index(name) for entry, exit_, name in ways}
    batches, left_out = [], reader.left_out
    for stream in streams:
        for edges, share in stream.routes:
            own = list(_batches(stream, share, begin_s, end_s))
            if isinstance(movement := _movement(edges, leaving), str):
                left_out[movement] += sum(cars for _, _, cars, _ in own)
            else:
                batches += [
                    (at, length, movement, cars, chance) for at, length, cars, chance in own
                ]
            if len(batches) > MOST_CARS:
                raise InputError(
                    f"{source} sends over the limit of {MOST_CARS:,} cars through the junction"
                )
    found = np.array(batches, BATCH)
    about = "about " if found["by_chance"].any() else ""
    text = f"From {clock_text(begin_s)} to {clock_text(end_s)}, {about}"
    text += f"{found['cars'].sum():,.0f} vehicles pass the junction."
    text += " Only the first hour is played." * (last_s > end_s)
    if omitted := [f"{count:,.0f} {kind}" for kind, count in left_out.items() if count]:
        text += f" Left out: {', '.join(omitted)}."
    schedule = Schedule(found, names, end_s - begin_s, begin_s, text)
    schedule.require_sensible(source)
    notice(f"{source}: {text}")
    return schedule


def ways_of(road: RoadMap, usable: np.ndarray) -> tuple[tuple[str, str, str], ...]:
    sides: list[Any] = road.sides
    return tuple(
        dict.fromkeys(
            (sides[r][0][0], sides[r][1][0], str(road.movements[r])) for r in np.flatnonzero(usable)
        )
    )


def _movement(edges: Sequence[str], leaving: Mapping[tuple[str, str], int]) -> int | str:
    """The movement by which a route first passes the junction, or the reason why it does not."""
    entries, exits = zip(*leaving, strict=True)
    for place, edge in enumerate(edges[:-1]):
        if edge in entries:
            onward = next((each for each in edges[place + 1 :] if each in exits), "")
            return leaving.get((edge, onward), "that turn back or end inside the junction")
    return "whose routes avoid the junction"


def _batches(
    stream: _Stream, share: float, begin_s: float, end_s: float
) -> Iterator[tuple[float, float, float, bool]]:
    first, last = max(stream.begin_s, begin_s), min(stream.end_s, end_s)
    if not stream.period_s:
        yield from [(first - begin_s, 0.0, share, share < 1)] * (begin_s <= stream.begin_s < end_s)
    elif first < last and (
        stream.by_chance or share < 1 or last - first > MOST_CARS * stream.period_s
    ):
        yield first - begin_s, last - first, share * (last - first) / stream.period_s, True
    elif first < last:
        numbers = (np.ceil((at - stream.begin_s) / stream.period_s - 1e-9) for at in (first, last))
        for number in np.arange(*numbers):
            yield stream.begin_s + number * stream.period_s - begin_s, 0.0, 1.0, False


class _Reader:
    """Keeps the named routes and types, which later elements and files refer to."""

    def __init__(self, network: Any, period_s: tuple[float, float]) -> None:
        self._network, self._period_s = network, period_s
        self.left_out: defaultdict[str, float] = defaultdict(float)
        self._routes: dict[str, list[tuple[Sequence[str], float]]] = {}
        self._not_cars = {"DEFAULT_BIKETYPE", "DEFAULT_PEDTYPE"}
        self._shortest = cache(self._find_shortest)

    def streams(self, path: Path) -> list[_Stream]:
        found, interval = [], {}
        for event, element in elements(path):
            if element.tag == "interval":
                interval = dict(element.attrib) if event == "start" else {}
            elif event == "end" and element.tag == "include":
                found += self.streams(beside(path, element.get("href", "")))
            elif event == "end":
                found += self._take(element, interval, path)
        return found

    def _take(self, element: Element, interval: Mapping[str, str], path: Path) -> list[_Stream]:
        name = element.get("id", "")
        try:
            if element.tag == "vType" and element.get("vClass") in _NOT_CARS:
                self._not_cars.add(name)
            elif element.tag in ("route", "routeDistribution") and name:
                self._routes[name] = self._choices(element)
            elif element.tag in ("person", "personFlow"):
                self.left_out["entries for pedestrians"] += 1
            elif (
                element.tag in ("vehicle", "trip", "flow") and element.get("type") in self._not_cars
            ):
                self.left_out["entries for bicycles or trains"] += 1
            elif element.tag in ("vehicle", "trip", "flow"):
                timing = _timing(element.tag, {**interval, **element.attrib})
                in_time = timing[0] < self._period_s[1] and timing[1] >= self._period_s[0]
                stream = _Stream(
                    *timing, self._route_of(element) if in_time else ()
                )  # routing is slow
                element.clear()
                return [stream] * (stream.period_s < np.inf)
        except (LookupError, ValueError, ArithmeticError) as error:
            cause = f"lacks {error}" if isinstance(error, KeyError) else f"cannot be read: {error}"
            raise InputError(f"{path}: the {element.tag} {name!r} {cause}") from error
        return []

    def _choices(self, element: Element) -> list[tuple[Sequence[str], float]]:
        if element.tag == "route":
            if "refId" in element.attrib:
                return self._named(element.attrib["refId"])
            return [(self._known(element.attrib["edges"].split()), 1.0)]
        weighted = [
            (self._choices(each)[0][0], float(each.get("probability", 1)))
            for each in element.iter("route")
        ]
        total = sum(weight for _, weight in weighted)
        if not 0 < total < np.inf or min(weight for _, weight in weighted) < 0:
            raise ValueError("its routes need probabilities that are not negative, and not all 0")
        return [(edges, weight / total) for edges, weight in weighted]

    def _named(self, name: str) -> list[tuple[Sequence[str], float]]:
        if name not in self._routes:
            raise ValueError(f"no route {name!r} comes before it")
        return self._routes[name]

    def _route_of(self, element: Element) -> list[tuple[Sequence[str], float]]:
        for nested in element:
            if nested.tag in ("route", "routeDistribution"):
                return self._choices(nested)
        if name := element.get("route"):
            return self._named(name)
        stops = self._known(
            [element.attrib["from"], *element.get("via", "").split(), element.attrib["to"]]
        )
        return [
            ([stops[0], *(edge for leg in pairwise(stops) for edge in self._shortest(*leg))], 1.0)
        ]

    def _known(self, edges: list[str]) -> list[str]:
        for edge in edges:
            if not self._network.hasEdge(edge):
                raise ValueError(f"the network has no edge {edge!r}")
        return edges

    def _find_shortest(self, start: str, end: str) -> list[str]:
        """The fastest path, as SUMO's routers choose it, without its first edge."""
        ends = [*map(self._network.getEdge, (start, end))]
        paths = (self._network.getFastestPath(*ends, vClass=kind)[0] for kind in (CARS, "bus"))
        edges = next(filter(None, paths), None)
        if edges is None:
            raise ValueError(f"no road for cars leads from {start!r} to {end!r}")
        return [edge.getID() for edge in edges[1:]]


def _timing(tag: str, given: Mapping[str, str]) -> tuple[float, float, float, bool]:
    """The first four fields of a `_Stream`. A flow without cars has an endless period."""
    if tag != "flow":
        return *[seconds(given["depart"])] * 2, 0.0, False  # type: ignore[return-value]
    begin_s, period = seconds(given.get("begin", "0")), given.get("period", "")
    end_s = seconds(given["end"]) if "end" in given else begin_s + FLOW_END_S
    by_chance = "probability" in given or period.startswith("exp(")
    if hourly := given.get("vehsPerHour", given.get("perHour")):
        rate = float(hourly) / 3600
    elif by_chance:
        rate = float(given.get("probability") or period[4:-1])
    elif period:
        rate = 1 / max(seconds(period), 1e-9)
    else:
        rate = int(given["number"]) / max(end_s - begin_s, 1e-3)
    if not 0 <= rate < np.inf or end_s < begin_s:
        raise ValueError("its rate is negative, or it ends before it begins")
    if "number" in given and rate:
        end_s = begin_s + int(given["number"]) / rate
    return begin_s, end_s, 1 / rate if rate else np.inf, by_chance
