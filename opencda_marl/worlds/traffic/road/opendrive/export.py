"""The built-in junction as OpenDRIVE, whose y axis is the opposite of CARLA's."""

from functools import cache
from itertools import pairwise
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from opencda_marl.worlds.traffic.config.layout import LANE_WIDTH_M, USUAL_LAYOUT, Layout
from opencda_marl.worlds.traffic.road.centre_line import CentreLine
from opencda_marl.worlds.traffic.road.junction import ARMS, four_way_junction
from opencda_marl.worlds.traffic.road.opendrive.for_carla import GEO_REFERENCE
from opencda_marl.worlds.traffic.road.xml_files import add, xml_text

JUNCTION_ID = 1000  # higher than any road's id
SPARE_ROAD_M = 14  # behind a start and past a finish
ARCS = 20  # for each way through the junction


@cache
def built_in_opendrive(layout: Layout = USUAL_LAYOUT) -> str:
    """Arms point away from the junction, so cars enter on their left lanes, with ids above 0."""
    root = ElementTree.Element("OpenDRIVE")
    header = add(root, "header", revMajor=1, revMinor=4, name="opencda-marl intersection")
    add(header, "geoReference").text = GEO_REFERENCE
    arm_m = layout.approach_m + SPARE_ROAD_M
    for arm, (name, entering) in enumerate(ARMS.items()):
        if (lanes := layout.arms[arm]) is None:
            continue
        outwards = -np.conj(entering)
        road = add(root, "road", name=name, length=arm_m, id=arm, junction=-1)
        add(add(road, "link"), "predecessor", elementType="junction", elementId=JUNCTION_ID)
        plan = add(road, "planView")
        add(_piece(plan, 0, layout.half_m * outwards, np.angle(outwards), arm_m), "line")
        section = add(add(road, "lanes"), "laneSection", s=0)
        _add_lanes(add(section, "left"), [*range(len(lanes), 0, -1)])
        add(add(section, "center"), "lane", id=0, type="none", level="false")
        _add_lanes(add(section, "right"), [-lane - 1 for lane in range(layout.exits(arm))])
    junction = Element("junction", id=str(JUNCTION_ID), name="centre")
    lines = [
        line
        for line in four_way_junction(layout)
        if line.lane[0] - 1 in layout.serving(line.arm, line.movement.split()[1])
    ]
    for number, line in enumerate(lines, start=len(ARMS)):
        arm = _add_way(root, number, line)
        ends = {"incomingRoad": arm, "connectingRoad": number, "contactPoint": "start"}
        connection = add(junction, "connection", id=number, **ends)
        add(connection, "laneLink", **{"from": line.lane[0], "to": -1})
    root.append(junction)
    return xml_text(root)


def _add_way(root: Element, number: int, line: CentreLine) -> int:
    """A road of one lane, centred on its reference line. Returns the arm that it starts from."""
    places = line.xy @ np.array([1, -1j])
    inside = places[line.lane == 0]
    outwards = -np.conj(list(ARMS.values()))
    first, last = (int((end / outwards).real.argmax()) for end in (inside[0], inside[-1]))
    road = add(root, "road", name=line.name, length=0, id=number, junction=JUNCTION_ID)
    link = add(road, "link")
    for kind, arm in (("predecessor", first), ("successor", last)):
        add(link, kind, elementType="road", elementId=arm, contactPoint="start")
    plan, length, directions = add(road, "planView"), 0.0, np.gradient(inside, edge_order=2)
    for start, end in pairwise(np.linspace(0, len(inside) - 1, ARCS + 1).astype(int)):
        chord = inside[end] - inside[start]
        turn = np.angle(directions[end] / directions[start])
        arc_m = abs(chord) / np.sinc(turn / (2 * np.pi))
        piece = _piece(plan, length, inside[start], np.angle(chord) - turn / 2, arc_m)
        add(piece, "arc", curvature=turn / arc_m) if abs(turn) > 1e-6 else add(piece, "line")
        length += arc_m
    road.set("length", repr(float(length)))
    lanes = add(road, "lanes")
    add(lanes, "laneOffset", s=0, a=LANE_WIDTH_M / 2, b=0, c=0, d=0)
    section = add(lanes, "laneSection", s=0)
    add(add(section, "center"), "lane", id=0, type="none", level="false")
    _add_lanes(add(section, "right"), [-1], predecessor=line.lane[0], successor=line.lane[-1])
    return first


def _piece(plan: Element, s: float, start: complex, heading: float, length: float) -> Element:
    return add(plan, "geometry", s=s, x=start.real, y=start.imag, hdg=heading, length=length)


def _add_lanes(side: Element, ids: list[int], **links: Any) -> None:
    for number in ids:
        lane = add(side, "lane", id=number, type="driving", level="false")
        link = add(lane, "link")
        for kind, other in links.items():
            add(link, kind, id=other)
        add(lane, "width", sOffset=0, a=LANE_WIDTH_M, b=0, c=0, d=0)
        if not links:
            mark = "solid" if abs(number) == len(ids) else "broken"
            add(lane, "roadMark", sOffset=0, type=mark, weight="standard", color="standard")
