"""Finds every way through one junction, and accounts for each connection that the file lists."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.opendrive.geometry import distance_along
from opencda_marl.worlds.traffic.road.opendrive.lanes import (
    SEAM_M,
    WIDEST_GAP_M,
    LaneGraph,
    Segment,
    Trace,
)
from opencda_marl.worlds.traffic.road.opendrive.network import Connection, Junction

REACH_M = 50.0  # how far lanes are followed from the junction
STRAIGHT_RAD = np.radians(30)
WIDEST_FORK_M = 4.5  # a lane may branch off at its full width, a whole lane to the side
EASING, LONGEST_EASING_M = 6.0, 20.0  # metres of road for each metre of a gap
MOST_WAYS = 400


class Way(NamedTuple):
    before: Segment
    inside: tuple[Segment, ...]
    after: Segment


class Survey:
    def __init__(self, graph: LaneGraph, junction: Junction, *others: Junction) -> None:
        """With `others`, the junctions and the short roads between them are taken as one."""
        self._graph, self._junction, self._roads = graph, junction, graph.network.roads
        ids = {each.id for each in (junction, *others)}
        listed = {each.connecting for own in (junction, *others) for each in own.connections}
        self._listed = listed & self._roads.keys()
        self._inside = self._listed | {
            road.id
            for road in self._roads.values()
            if road.junction in ids or (others and self._lies_between(road.id, ids))
        }

    def _lies_between(self, road: str, junctions: set[str]) -> bool:
        chain, ends = [road], []
        for name in chain:
            for link in self._roads[name].links.values():
                if link.kind == "junction":
                    ends.append(link.id)
                elif link.id in self._roads and link.id not in chain:
                    chain.append(link.id)
        joins_two = len(set(ends)) == len(ends) == 2 and set(ends) <= junctions
        return joins_two and not self._roads[road].junction

    @property
    def entries(self) -> list[tuple[Segment, Segment]]:
        """Each lane that the file leads into the junction, with a lane that it leads to."""
        pairs = [
            (before, first)
            for first in self._segments(self._listed)
            for before in self._graph.before[first]
            if before.road not in self._inside
        ]
        return sorted(pairs, key=lambda pair: (self._roads[pair[1].road].number, pair[1][1:]))

    def ways(self) -> list[Way]:
        found = (
            Way(before, inside, after)
            for before, first in self.entries
            if self._graph.gap(before, first) <= WIDEST_GAP_M
            for inside, after in self._across((first,))
        )
        if len(ways := list(islice(found, MOST_WAYS + 1))) > MOST_WAYS:
            raise InputError(
                f"{self._graph.network.source}: junction {self._junction.id} has more than the "
                f"limit of {MOST_WAYS} ways through it"
            )
        return ways

    def measure(self, way: Way) -> dict[str, Any]:
        """A way as `centre_lines` takes it."""
        for first, second in pairwise((way.before, *way.inside, way.after)):
            if (gap := self._graph.gap(first, second)) > SEAM_M:
                self._graph.notices.append(f"{first} ends {gap:.1f} m from {second}; it is bridged")
        inside = _joined([self._graph.trace(segment) for segment in way.inside])
        return {
            "approach": self._arm(way.before, leaving=False),
            "inside": _points(inside),
            "departure": self._arm(way.after, leaving=True),
        }

    def unused(self, ways: Sequence[Way]) -> Iterator[str]:
        """Each connection, lane link or connecting road that is in none of `ways`, and why."""
        used = {segment for way in ways for segment in way.inside}
        steps = {step for way in ways for step in pairwise((way.before, *way.inside, way.after))}
        joined = {frozenset((each.road, each.lane) for each in step) for step in steps}
        driven = {segment.road for segment in used}
        for connection in self._junction.connections:
            name = f"connection {connection.id}"
            has_route = connection.connecting in driven
            if not has_route and not connection.lanes:
                yield f"{name}: it links no lanes"
            for start, to in connection.lanes:
                if {(connection.incoming, start), (connection.connecting, to)} not in joined:
                    reason, matters = self._why_not(connection, start, to)
                    if matters or not has_route:
                        yield f"{name} (lane {start} to {to}): {reason}"
        for road in sorted(self._inside - self._listed - driven):
            if any(map(self._graph.is_for_cars, self._segments({road}))):
                yield f"road {road}: no connection of the junction lists it"

    def _why_not(self, connection: Connection, start: int, to: int) -> tuple[str, bool]:
        """The reason, and whether cars lose anything by it."""
        graph = self._graph
        outer = [end for end, _ in graph.ends_at(self._junction.id, connection.incoming, start)]
        inner = [end for end, _ in graph.ends(connection.connecting, connection.contact, to)]
        for ends in (inner, outer):
            if not (lanes := [lane for lane in map(graph.lane, ends) if lane]):
                return f"there is no {ends[0]}", True
            if not any(lane.for_cars for lane in lanes):
                return f"{ends[0]} is of type {lanes[0].kind!r}, which is not for cars", False
        pairs = [(one, other) for one in outer for other in inner]
        steps = [(a, b) for pair in pairs for a, b in (pair, pair[::-1]) if b in graph.after[a]]
        if not steps:
            return f"{outer[0]} and {inner[0]} do not run the same way", True
        first, second = min(steps, key=lambda step: graph.gap(*step))
        seen = {first}
        while graph.gap(first, second) <= WIDEST_GAP_M:
            if second in seen or second.road not in self._inside:
                return f"no lane for cars enters the junction and leaves it by {second}", True
            if not graph.after[second]:
                return f"{second} leads to no lane for cars", True
            seen.add(first := second)
            second = min(graph.after[first], key=lambda onward: graph.gap(first, onward))
        return f"{first} ends {graph.gap(first, second):.1f} m from {second}", True

    def _segments(self, roads: set[str]) -> Iterator[Segment]:
        for road in roads:
            for index, section in enumerate(self._roads[road].sections):
                yield from (Segment(road, index, lane) for lane in section.lanes)

    def _across(self, path: tuple[Segment, ...]) -> Iterator[tuple[tuple[Segment, ...], Segment]]:
        for onward in self._onward(path[-1], WIDEST_GAP_M, leaving=True):
            if onward.road not in self._inside:
                yield path, onward
            elif onward not in path:
                yield from self._across((*path, onward))

    def _onward(self, segment: Segment, widest_gap_m: float, *, leaving: bool) -> list[Segment]:
        graph = self._graph
        if leaving:
            return [to for to in graph.after[segment] if graph.gap(segment, to) <= widest_gap_m]
        return [to for to in graph.before[segment] if graph.gap(to, segment) <= widest_gap_m]

    def _arm(self, first: Segment, *, leaving: bool) -> dict[str, Any]:
        """Follow a lane away from the junction, going straight across any other junction."""
        path, end = [first], "open"
        while end == "open" and distance_along(self._outwards(path, leaving).places)[-1] < REACH_M:
            choices = [
                self._past_junction(path, onward, leaving)
                for onward in self._onward(path[-1], WIDEST_FORK_M, leaving=leaving)
                if onward not in path
            ]
            best = min(choices, key=lambda each: self._detour(path, each, leaving), default=None)
            if best is None:
                end = "dead"
            elif best[0].road in self._inside:
                end = "loop"
            elif (
                self._roads[best[0].road].junction
                and self._bend(path, best, leaving) > STRAIGHT_RAD
            ):
                end = "junction"
            else:
                path += best
        trace = self._outwards(path, leaving)
        points = _points(trace)[distance_along(trace.places) <= REACH_M]
        side = self._roads[first.road].number, first.lane > 0
        end = end if len(points) == len(trace.places) else "open"
        return {"side": side, "lane": abs(first.lane), "points": points, "end": end}

    def _past_junction(self, path: list[Segment], first: Segment, leaving: bool) -> list[Segment]:
        """`first`, and if that is in a junction, the straightest way on to its other side."""
        run, junction = [first], self._roads[first.road].junction
        while junction and (
            within := [
                onward
                for onward in self._onward(run[-1], WIDEST_FORK_M, leaving=leaving)
                if self._roads[onward.road].junction == junction and onward not in run
            ]
        ):
            run.append(min(within, key=lambda each: self._detour(path, [each], leaving)))
        return run

    def _outwards(self, path: Sequence[Segment], leaving: bool) -> Trace:
        traces = map(self._graph.trace, path)
        return _joined([trace if leaving else trace.backwards() for trace in traces])

    def _bend(self, path: list[Segment], onward: list[Segment], leaving: bool) -> float:
        ends = (self._outwards(each[-1:], leaving).places[-2:] for each in (path, onward))
        before, after = (last - first for first, last in ends)
        return abs(np.angle(after * np.conj(before)))

    def _detour(self, path: list[Segment], onward: list[Segment], leaving: bool) -> float:
        """How far a way strays from straight on: its bend in radians plus its offset in lanes."""
        step = (path[-1], onward[0]) if leaving else (onward[0], path[-1])
        return self._bend(path, onward, leaving) + self._graph.gap(*step) / WIDEST_FORK_M


def _joined(traces: Sequence[Trace]) -> Trace:
    """Join traces end to end. Each gap is closed gradually, over the road before it."""
    whole = traces[0]
    for trace in traces[1:]:
        gap, behind = trace.places[0] - whole.places[-1], distance_along(whole.places)
        easing_m = np.clip(EASING * abs(gap), 1, LONGEST_EASING_M)
        along = np.r_[behind, behind[-1] + distance_along(trace.places)]
        along -= max(behind[-1] - easing_m, 0)
        eased = (1 - np.cos(np.pi * np.clip(along / easing_m, 0, 1))) / 2
        places = np.r_[whole.places, trace.places - gap] + eased * gap
        whole = Trace(
            places, np.r_[whole.heights, trace.heights], np.r_[whole.widths, trace.widths]
        )
    return whole


def _points(trace: Trace) -> np.ndarray:
    """Rows of x, y, z and width in CARLA's frame, whose y is the opposite of OpenDRIVE's."""
    return np.column_stack([trace.places.real, -trace.places.imag, trace.heights, trace.widths])
