"""Chooses a trip's lanes, and cuts its way into sections that many trips can share."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.constants import BRAKING_MPS2, SAMPLE_M
from opencda_marl.worlds.traffic.road.network.streets import Lane, Link, Street, Trip

CHANGE_S = 1.2  # a change of lane begins this long before the car crosses the line
NOTICE_S = 0.8  # before a car that has just entered brakes fully
SHORTEST_CHANGE_M = 6.0  # the same as a distance, on a short street
SHORT_STREET_M = 30.0  # a change on a street of this length counts twice
CLOSED_LANE_COST = 1e6  # so that a lane for others is crossed only if there is no other way
LONGEST_SECTION_M, SHORTEST_SECTION_M = 30.0, 6.0
CLEAR_OF_ENDS_M = 2.0  # a cut lies where the whole vehicle is at least this far inside its street


class Span(NamedTuple):
    """A part of one lane."""

    lane: Lane
    start_m: float
    end_m: float
    turn: int = 0


Section = tuple[Span, ...]  # from one cut to the next; it may cross junctions and change lanes


def sections_of(trip: Trip) -> list[Section]:
    sections: list[Section] = [()]
    lane, start_m = trip.lane, trip.start_m
    for street, link in zip(trip.streets, [*choose_links(trip), None], strict=True):
        lanes = lane, lane if link is None else link.lane
        end_m = max(trip.end_m, start_m + SAMPLE_M) if link is None else street.length
        settled_m = start_m + _stopping_m(trip.speed) if street is trip.streets[0] else 0.0
        first, *others = _along(street, lanes, start_m, end_m, trip.body.length, settled_m)
        sections[-1] += first
        sections += others
        if link is not None:
            sections[-1] += tuple(Span(way, 0.0, way.length, link.turn) for way in link.via)
            lane, start_m = link.onto, 0.0
    return sections


def entering_speed(trip: Trip, sections: list[Section]) -> float:
    """A car enters no faster than lets it stop before it first leaves its lane."""
    free_m, lane = -trip.body.length / 2, trip.streets[0].lanes[trip.lane]
    for section in sections:
        begins_m = free_m
        for span in section:
            if span.lane is not lane:
                drifts_m = max(begins_m, free_m - CHANGE_S * lane.speed)
                room_m = max(drifts_m if span.start_m else free_m, 0.0)
                lag = NOTICE_S * BRAKING_MPS2
                return min(trip.speed, math.sqrt(lag**2 + 2 * BRAKING_MPS2 * room_m) - lag)
            free_m += span.end_m - span.start_m
    return trip.speed


def _stopping_m(speed: float) -> float:
    return speed * (NOTICE_S + speed / (2 * BRAKING_MPS2))


def choose_links(trip: Trip) -> list[Link]:
    """The links with the fewest changes of lane between them. A short street is worst for one."""
    best: dict[int, tuple[float, tuple[Link, ...]]] = {trip.lane: (0.0, ())}
    for street, onward in pairwise(trip.streets):
        reached: dict[int, tuple[float, tuple[Link, ...]]] = {}
        change = 1 + (SHORT_STREET_M / max(street.length, SAMPLE_M)) ** 2
        for link in open_links(street, onward, trip.kind):
            for lane, (cost, links) in best.items():
                crossed = street.lanes[min(lane, link.lane) + 1 : max(lane, link.lane)]
                cost += change * abs(link.lane - lane)
                cost += CLOSED_LANE_COST * sum(not each.allows(trip.kind) for each in crossed)
                if link.onto not in reached or cost < reached[link.onto][0]:
                    reached[link.onto] = cost, (*links, link)
        if not reached:
            raise InputError(
                f"no lane leads a {trip.kind} vehicle from the edge {street.name!r} to "
                f"{onward.name!r}; mend the route, or connect the two edges"
            )
        best = reached
    return list(min(best.values(), key=lambda way: way[0])[1])


@lru_cache(maxsize=2**16)
def open_links(street: Street, onward: Street, kind: str) -> list[Link]:
    return [
        link
        for link in street.links.get(onward, ())
        if all(way.allows(kind) for way in (street.lanes[link.lane], *link.via))
        and onward.lanes[link.onto].allows(kind)
    ]


@lru_cache(maxsize=2**16)
def _along(
    street: Street,
    lanes: tuple[int, int],
    start_m: float,
    end_m: float,
    body_m: float,
    settled_m: float,
) -> list[Section]:
    """The way along one street from one lane to another, in parts with a cut between each two.

    A car changes lane as early as it can, so that it has done so before it reaches a queue.
    Where there is room, it first keeps its lane until `settled_m`.
    """
    room = SHORTEST_SECTION_M / 2
    cuts = [cut for cut in _cuts(street.length, body_m) if start_m + room < cut < end_m - room]
    (first, last), switches = lanes, list[float]()
    if changes := abs(last - first):
        wanted = (changes + 1) * CHANGE_S * street.lanes[first].speed + body_m
        begin = start_m if start_m or not cuts else cuts[0]
        for cut in cuts:
            if begin < settled_m and cut + wanted <= cuts[-1]:
                begin = cut
        finish = next((cut for cut in cuts if cut >= begin + wanted), max(cuts, default=begin))
        if finish - begin < min(wanted, (changes + 1) * SHORTEST_CHANGE_M + body_m):
            begin, finish = start_m, end_m
        cuts = [cut for cut in cuts if not begin < cut < finish]
        each = min(wanted, finish - begin) / (changes + 1)
        switches = [begin + each * (number + 1) for number in range(changes)]
    parts: list[Section] = [()]
    lane = first
    for begin, finish in pairwise([start_m, *sorted(cuts + switches), end_m]):
        parts[-1] += (Span(street.lanes[lane], begin, finish),)
        if finish in switches:
            lane += 1 if last > first else -1
        elif finish < end_m:
            parts.append(())
    return parts


def _cuts(length_m: float, body_m: float) -> list[float]:
    margin = body_m / 2 + CLEAR_OF_ENDS_M
    usable = length_m - 2 * margin
    if usable < SHORTEST_SECTION_M:
        return [length_m / 2] * (usable >= 0)
    count = math.ceil(usable / LONGEST_SECTION_M)
    return [margin + usable * n / count // SAMPLE_M * SAMPLE_M for n in range(count + 1)]
