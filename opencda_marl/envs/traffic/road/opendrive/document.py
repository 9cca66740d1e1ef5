"""An OpenDRIVE file, checked and rewritten into a form that CARLA's parser reads correctly."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from opencda_marl.errors import InputError

MAX_BYTES = 100_000_000
FAR_M = 5000  # CARLA's coordinates are float32, so a map further out than this is moved in
GEO_REFERENCE = "+proj=tmerc +lat_0=0 +lon_0=0"  # without one, CARLA prints a warning
_GEOMETRY_NUMBERS = ("s", "x", "y", "hdg", "length")


@dataclass(frozen=True)
class Document:
    source: str  # for messages
    text: str
    junctions: dict[str, int]  # from each id in the file to its id in `text`
    shift: complex  # a place in the file's frame, less that in `text`'s; both as CARLA has them


def read_document(path: Path) -> Document:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        return parse_document(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def parse_document(content: bytes | str, source: str) -> Document:
    root = _root_of(content, source)
    roads = root.findall("road")
    if not roads:
        raise InputError(f"{source} is an empty map: it has no roads")
    for road in roads:
        _check_geometry(road, source)
    junctions, shift = _renumber(root, source), _move_in(root)
    if (header := root.find("header")) is None:
        root.insert(0, header := Element("header"))
    for reference in header.findall("geoReference"):
        header.remove(reference)
    ElementTree.SubElement(header, "geoReference").text = GEO_REFERENCE
    return Document(source, ElementTree.tostring(root, "unicode"), junctions, shift)


class _NoEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ValueError("it has a DOCTYPE, which OpenDRIVE does not use")


def _root_of(content: bytes | str, source: str) -> Element:
    if not content.strip():
        raise InputError(f"{source} is an empty file")
    try:
        root = ElementTree.fromstring(content, ElementTree.XMLParser(target=_NoEntities()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source} is not valid OpenDRIVE XML: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # without a namespace
    if root.tag != "OpenDRIVE":
        raise InputError(f"{source} is not OpenDRIVE: its root element is <{root.tag}>")
    return root


def _check_geometry(road: Element, source: str) -> None:
    """CARLA reads what is missing or is no number as 0, or crashes on it."""
    name = f"{source}: road {road.get('id')}"
    pieces = road.findall("planView/geometry")
    if not pieces or road.find("lanes/laneSection") is None:
        raise InputError(f"{name} has no {'lanes' if pieces else 'geometry'}")
    for element, keys in [(road, ("length",)), *((piece, _GEOMETRY_NUMBERS) for piece in pieces)]:
        for key in keys:
            if not _is_number(value := element.get(key, "")):
                raise InputError(f"{name} has {key}={value!r}, which is not a number")


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _renumber(root: Element, source: str) -> dict[str, int]:
    """CARLA needs ids to be numbers, and never enters a junction that has the id of a road."""
    ids: dict[str, dict[str, int]] = {"road": {}, "junction": {}}
    for kind, known in ids.items():
        for element in root.findall(kind):
            if (name := element.get("id", "").strip()) in known:
                raise InputError(f"{source} has two of {kind} {name}")
            known[name] = sum(map(len, ids.values()))

    def rename(element: Element, key: str, kind: str, owner: str) -> None:
        if (name := element.get(key, "").strip()) not in ids[kind]:
            raise InputError(f"{source}: {owner} refers to {kind} {name!r}, which does not exist")
        element.set(key, str(ids[kind][name]))

    for road in root.findall("road"):
        owner = f"road {road.get('id')}"
        if road.get("junction", "").strip() in ("-1", ""):
            road.set("junction", "-1")
        else:
            rename(road, "junction", "junction", owner)
        for link in (*road.findall("link/predecessor"), *road.findall("link/successor")):
            kind = "junction" if link.get("elementType") == "junction" else "road"
            rename(link, "elementId", kind, owner)
        rename(road, "id", "road", owner)
    for junction in root.findall("junction"):
        owner = f"junction {junction.get('id')}"
        for connection in junction.findall("connection"):
            for key in connection.attrib.keys() & {"incomingRoad", "connectingRoad", "linkedRoad"}:
                if connection.get(key) != "-1":
                    rename(connection, key, "road", owner)
        rename(junction, "id", "junction", owner)
    return ids["junction"]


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
