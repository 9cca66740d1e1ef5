"""A whole SUMO network as streets."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.network.streets import (
    CARS,
    NEAR_JUNCTION_M,
    Lane,
    Link,
    Street,
)
from opencda_marl.worlds.traffic.road.sumo.files import MOST_EDGES, count_edges, reading
from opencda_marl.worlds.traffic.road.sumo.reading import network_in

# By SUMO's `dir`. It calls a U-turn `t` where traffic keeps right, and `T` where it keeps left.
_TURNS = {"l": -1, "L": -1, "t": -1, "r": 1, "R": 1, "T": 1}
MOST_VIA_LANES = 10


def read_streets(path: Path, names: Iterable[str]) -> dict[str, Street]:
    """The edges with those ids, and the links between them."""
    network = network_in(path)
    with reading(path):
        places = _places([network.getEdge(name) for name in names])
        streets = {
            edge: Street(edge.getID(), [_lane(lane, own) for lane in edge.getLanes()])
            for edge, own in places.items()
        }
        for edge, street in streets.items():
            for onward, connections in edge.getOutgoing().items():
                if onward in streets:
                    links = [_link(network, each, places[edge][-1]) for each in connections]
                    street.links[streets[onward]] = links
    return {street.name: street for street in streets.values()}


def streets_for_cars(path: Path, named: Path | None = None) -> list[Street]:
    """Every edge that cars may use. Messages call the file `named`."""
    if (count := count_edges(path)) > MOST_EDGES:
        raise InputError(
            f"{named or path} has {count:,} edges, and random trips can be drawn on "
            f"{MOST_EDGES:,}. Cut it down with netconvert, give it routes, or choose a "
            "junction with env.junction=ID"
        )
    edges = network_in(path).getEdges(withInternal=False)
    return list(read_streets(path, [edge.getID() for edge in edges if edge.allows(CARS)]).values())


def _places(edges: list[Any]) -> dict[Any, tuple[int, int, int]]:
    """Each edge's `Lane.places`. Junctions with only a short edge between them count as one."""
    ends = {edge: (edge.getFromNode().getID(), edge.getToNode().getID()) for edge in edges}
    junctions = DisjointSet(node for pair in ends.values() for node in pair)
    for edge in edges:
        if edge.getLength() < NEAR_JUNCTION_M:
            junctions.merge(*ends[edge])
    numbers = {node: number for number, node in enumerate(junctions)}
    return {
        edge: (numbers[junctions[behind]], street, numbers[junctions[ahead]])
        for street, (edge, (behind, ahead)) in enumerate(ends.items(), len(numbers))
    }


def _lane(lane: Any, places: tuple[int, int, int]) -> Lane:
    edge = lane.getEdge()
    number = 0 if edge.getFunction() else edge.getLaneNumber() - lane.getIndex()
    shape = np.array([complex(x, -y) for x, y in lane.getShape()])  # CARLA's y is the opposite
    allowed = frozenset(lane.getPermissions())
    return Lane(lane.getID(), shape, lane.getLength(), lane.getSpeed(), number, allowed, places)


def _link(network: Any, connection: Any, junction: int) -> Link:
    via, name = list[Lane](), connection.getViaLaneID()
    while name and len(via) < MOST_VIA_LANES:
        via.append(_lane(lane := network.getLane(name), (junction, junction, junction)))
        name = next((step.getViaLaneID() for step in lane.getOutgoing()), "")
    lanes = connection.getFromLane().getIndex(), connection.getToLane().getIndex()
    return Link(*lanes, tuple(via), _TURNS.get(connection.getDirection(), 0))
