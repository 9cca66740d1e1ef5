"""The map of `env.map: streets`: many random districts side by side, each with its trips."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opencda_marl.worlds.traffic.road.network.districts import draw_district
from opencda_marl.worlds.traffic.road.network.graph import LaneGraph, lane_graph
from opencda_marl.worlds.traffic.road.network.junctions import streets_of
from opencda_marl.worlds.traffic.road.network.streets import USUAL_BODY, Body, Street, Trip

APART_M = 2000.0
MOST_TRIPS, FEWEST_TRIPS = 64, 3
BUSES = Body(12.0, 2.5), Body(18.0, 2.55)
BUS_SHARE, LEFT_HAND_SHARE = 0.04, 0.25
INSIDE_SHARE = 0.15  # of the trips that start or end on any street, and not at the district's edge
ROOMY_M = 22  # a trip starts and ends on a street that is longer


class Districts(NamedTuple):
    graph: LaneGraph
    names: list[str]  # of the routes
    starts: np.ndarray  # district d has the routes from `starts[d]` up to `starts[d + 1]`


def generate(count: int, *, for_tests: bool) -> Districts:
    """The districts for tests are never among those for training."""
    each = [_district(number, for_tests) for number in range(count)]
    trips, sizes = [trip for own in each for trip in own], [len(own) for own in each]
    graph, starts = lane_graph(trips), np.cumsum([0, *sizes])
    # A world plays one district at a time, so the districts can share their queues' numbers.
    graph.routes.table["entry"] -= graph.routes.table["entry"][starts[:-1]].repeat(sizes)
    return Districts(graph, [trip.name for trip in trips], starts)


def trips_on(streets: list[Street]) -> Iterator[Trip]:
    """Random trips of cars on a map's streets. The fewer its ways in, the more start inside it."""
    entered = {onward for street in streets for onward in street.links}
    ways_in = sum(street not in entered and street.length > ROOMY_M for street in streets)
    inside_share = max(1 - 2 * ways_in / len(streets), INSIDE_SHARE)
    for trip in _trips(streets, np.random.default_rng(0), inside_share):
        first, last, half_m = trip.streets[0], trip.streets[-1], USUAL_BODY.length / 2
        lanes = [number for number, lane in enumerate(first.lanes) if lane.allows(trip.kind)]
        lane = min(lanes, key=lambda number: abs(number - trip.lane))
        speed = first.lanes[lane].speed * bool(trip.speed)
        yield Trip(trip.streets, lane, half_m, last.length - half_m, speed)


def _district(number: int, for_tests: bool) -> list[Trip]:
    rng, trips = np.random.default_rng([number, for_tests]), list[Trip]()
    while len(trips) < FEWEST_TRIPS:
        streets = streets_of(draw_district(rng), f"{number}.", rng)
        _move(streets, number * APART_M * 1j, mirrored=rng.random() < LEFT_HAND_SHARE)
        trips = list(dict.fromkeys(_trips(streets, rng)))[:MOST_TRIPS]
    return trips


def _move(streets: list[Street], by: complex, *, mirrored: bool) -> None:
    for street in streets:
        ways = [lane for links in street.links.values() for link in links for lane in link.via]
        for lane in street.lanes + ways:
            lane.shape = by + (lane.shape.conj() if mirrored else lane.shape)
        for links in street.links.values() if mirrored else ():
            links[:] = [link._replace(turn=-link.turn) for link in links]


def _trips(
    streets: list[Street], rng: np.random.Generator, inside_share: float = INSIDE_SHARE
) -> Iterator[Trip]:
    entered = {onward for street in streets for onward in street.links}
    roomy = [street for street in streets if street.length > ROOMY_M]
    outer = [street for street in roomy if street not in entered]
    for _ in range(6 * len(streets) if outer or (roomy and inside_share == 1) else 0):
        inside = rng.random(2) < inside_share
        first = (roomy if inside[0] else outer)[rng.integers(len(roomy if inside[0] else outer))]
        paths = _shortest_paths(first, rng)
        ends = [s for s in roomy if s in paths and s is not first and (inside[1] or not s.links)]
        if ends:
            last = ends[rng.integers(len(ends))]
            body = BUSES[rng.integers(len(BUSES))] if rng.random() < BUS_SHARE else USUAL_BODY
            lane = int(rng.integers(len(first.lanes)))
            at_speed = not inside[0] and rng.random() < (0.8 if first.lanes[0].speed > 20 else 0.3)
            half_m, speed = body.length / 2, first.lanes[lane].speed * at_speed
            yield Trip(paths[last], lane, half_m, last.length - half_m, speed, body)


def _shortest_paths(first: Street, rng: np.random.Generator) -> dict[Street, tuple[Street, ...]]:
    """Each street's length is scaled at random, so that trips between two places differ."""
    paths: dict[Street, tuple[Street, ...]] = {}
    open_paths: list[tuple[float, tuple[Street, ...]]] = [(0.0, (first,))]
    while open_paths:
        metres, path = heapq.heappop(open_paths)
        if paths.setdefault(path[-1], path) is path:
            for onward in path[-1].links:
                further = (onward.length + 20) * rng.uniform(1, 2)
                heapq.heappush(open_paths, (metres + further, (*path, onward)))
    return paths
