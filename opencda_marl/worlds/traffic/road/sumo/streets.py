"""A whole SUMO network as streets."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from opencda_marl.worlds.traffic.road.network.streets import Lane, Link, Street
from opencda_marl.worlds.traffic.road.sumo.files import reading
from opencda_marl.worlds.traffic.road.sumo.reading import network_in

# By SUMO's `dir`. It calls a U-turn `t` where traffic keeps right, and `T` where it keeps left.
_TURNS = {"l": -1, "L": -1, "t": -1, "r": 1, "R": 1, "T": 1}
MOST_VIA_LANES = 10


def read_streets(path: Path, names: Iterable[str]) -> dict[str, Street]:
    """The edges with those ids, and the links between them."""
    network = network_in(path)
    with reading(path):
        edges = {name: network.getEdge(name) for name in names}
        streets = {
            name: Street(name, [_lane(lane) for lane in edge.getLanes()])
            for name, edge in edges.items()
        }
        for name, edge in edges.items():
            for onward, connections in edge.getOutgoing().items():
                if onward.getID() in streets:
                    links = [_link(network, connection) for connection in connections]
                    streets[name].links[streets[onward.getID()]] = links
    return streets


def _lane(lane: Any) -> Lane:
    edge = lane.getEdge()
    number = 0 if edge.getFunction() else edge.getLaneNumber() - lane.getIndex()
    shape = np.array([complex(x, -y) for x, y in lane.getShape()])  # CARLA's y is the opposite
    allowed = frozenset(lane.getPermissions())
    return Lane(lane.getID(), shape, lane.getLength(), lane.getSpeed(), number, allowed)


def _link(network: Any, connection: Any) -> Link:
    via, name = list[Lane](), connection.getViaLaneID()
    while name and len(via) < MOST_VIA_LANES:
        via.append(_lane(lane := network.getLane(name)))
        name = next((step.getViaLaneID() for step in lane.getOutgoing()), "")
    lanes = connection.getFromLane().getIndex(), connection.getToLane().getIndex()
    return Link(*lanes, tuple(via), _TURNS.get(connection.getDirection(), 0))
