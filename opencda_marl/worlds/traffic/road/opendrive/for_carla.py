"""Rewrites a checked map into the spellings that a CARLA server reads correctly."""

from collections.abc import Sequence
from itertools import count
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from scipy.interpolate import PPoly

from opencda_marl.worlds.traffic.road.opendrive.geometry import SHAPES
from opencda_marl.worlds.traffic.road.opendrive.network import LaneSection, Network, Road, word
from opencda_marl.worlds.traffic.road.xml_files import add

FAR_M = 5000  # CARLA's coordinates are float32, so a map further out than this is moved in
GEO_REFERENCE = "+proj=tmerc +lat_0=0 +lon_0=0"  # without one, CARLA prints a warning
SAME_LINE_M = 0.02
APRON_WIDTH_M = 4.0


def rewrite(root: Element, network: Network) -> complex:
    """Rewrite the map in place, and return how far it was moved."""
    for element, road in zip(root.findall("road"), network.roads.values(), strict=True):
        for geometry in element.findall("planView/geometry"):
            _simplify(geometry)
        sections = sorted(element.findall("lanes/laneSection"), key=lambda s: float(s.attrib["s"]))
        for written, section in zip(sections, road.sections, strict=True):
            _plain_lanes(written, section, road)
    if (header := root.find("header")) is None:
        root.insert(0, header := Element("header"))
    for reference in header.findall("geoReference"):
        header.remove(reference)
    add(header, "geoReference").text = GEO_REFERENCE
    _renumber(root, network)
    return _move_in(root)


def with_aprons(text: str, aprons: Sequence[tuple[complex, complex, float]]) -> str:
    """Add a straight road for each start, end and height. CARLA has no ground but roads."""
    root = ElementTree.fromstring(text)
    ids = count(len(root.findall("road")) + len(root.findall("junction")))
    for start, end, height in aprons:
        x, y, heading, length = start.real, -start.imag, -np.angle(end - start), abs(end - start)
        road = add(root, "road", name="apron", id=next(ids), junction=-1, length=length)
        plan = add(road, "planView")
        add(add(plan, "geometry", s=0, x=x, y=y, hdg=heading, length=length), "line")
        add(add(road, "elevationProfile"), "elevation", s=0, a=height, b=0, c=0, d=0)
        add(lanes := add(road, "lanes"), "laneOffset", s=0, a=APRON_WIDTH_M / 2, b=0, c=0, d=0)
        section = add(lanes, "laneSection", s=0)
        add(add(section, "center"), "lane", id=0, type="none")
        lane = add(add(section, "right"), "lane", id=-1, type="driving")
        add(lane, "width", sOffset=0, a=APRON_WIDTH_M, b=0, c=0, d=0)
    root[:] = sorted(root, key=lambda child: child.tag not in ("header", "road"))
    return ElementTree.tostring(root, "unicode")


def _simplify(geometry: Element) -> None:
    """CARLA takes the first child for the shape, and divides by a curvature or its change."""
    shape = next(child for child in geometry if child.tag in SHAPES)
    length = float(geometry.attrib["length"])
    if shape.tag == "spiral":
        first, last = (float(shape.attrib[key]) for key in SHAPES["spiral"])
        if abs(last - first) * length**2 / 12 < SAME_LINE_M:
            shape = Element("arc", curvature=repr((first + last) / 2))
    if shape.tag == "arc" and abs(float(shape.attrib["curvature"])) * length**2 / 2 < SAME_LINE_M:
        shape = Element("line")
    if shape.tag == "paramPoly3":
        shape.attrib.setdefault("pRange", "normalized")
    geometry[:] = [shape]


def _plain_lanes(written: Element, section: LaneSection, road: Road) -> None:
    """CARLA drives only on `driving` lanes, and ignores borders."""
    for side, tag in ((1, "left"), (-1, "right")):
        # Cubics that add up to the outer edge of the lanes so far, each with its start and sign.
        edge = [(road.offset, section.s, 1)] if road.offset else []
        elements = {int(float(each.attrib["id"])): each for each in written.findall(f"{tag}/lane")}
        for number in sorted(elements.keys() - {0}, key=abs):
            element, lane = elements[number], section.lanes[number]
            if lane.for_cars:
                element.set("type", "driving")
            if lane.width:
                edge.append((lane.width, 0, side))
            elif lane.border:
                inner = [(cubics, start, -side * sign) for cubics, start, sign in edge]
                _add_widths(element, [(lane.border, 0, side), *inner])
                edge = [(lane.border, 0, 1)]


def _add_widths(lane: Element, terms: Sequence[tuple[PPoly, float, int]]) -> None:
    breaks = {max(s - start, 0.0) for cubics, start, _ in terms for s in cubics.x[:-1]}
    for s in sorted(breaks):
        taylor = {
            key: float(
                sum(sign * cubics(s + start, n) for cubics, start, sign in terms) / factorial
            )
            for n, (key, factorial) in enumerate(zip("abcd", (1, 1, 2, 6), strict=True))
        }
        add(lane, "width", sOffset=float(s), **taylor)
    lane[:] = [child for child in lane if child.tag != "border"]


def _renumber(root: Element, network: Network) -> None:
    """CARLA needs ids to be numbers, and never enters a junction that has the id of a road.

    It crashes on a reference to something that the file lacks, so those are dropped.
    """
    roads = {name: road.number for name, road in network.roads.items()}
    junctions = {name: len(roads) + place for place, name in enumerate(network.junctions)}

    def renamed(element: Element, key: str, ids: dict[str, int]) -> bool:
        element.set(key, str(number := ids.get(word(element, key), -1)))
        return number >= 0

    for road in root.findall("road"):
        renamed(road, "id", roads)
        renamed(road, "junction", junctions)
        for links in road.findall("link"):
            links[:] = [
                link
                for link in links
                if renamed(
                    link, "elementId", junctions if link.get("elementType") == "junction" else roads
                )
            ]
    for junction in root.findall("junction"):
        renamed(junction, "id", junctions)
        for priority in junction.findall("priority"):
            if not all(renamed(priority, key, roads) for key in ("high", "low")):
                junction.remove(priority)
        for number, connection in enumerate(junction.findall("connection")):
            connection.set("id", str(number))
            keys = connection.attrib.keys() & {"incomingRoad", "connectingRoad", "linkedRoad"}
            if not all(renamed(connection, key, roads) for key in keys):
                junction.remove(connection)


def _move_in(root: Element) -> complex:
    pieces = root.findall("road/planView/geometry")
    places = [complex(float(piece.attrib["x"]), float(piece.attrib["y"])) for piece in pieces]
    middle = sum(places) / len(places)
    if abs(middle) < FAR_M:
        return 0
    shift = complex(round(middle.real), round(middle.imag))
    for piece, place in zip(pieces, places, strict=True):
        piece.attrib |= {"x": repr((place - shift).real), "y": repr((place - shift).imag)}
    return shift.conjugate()
