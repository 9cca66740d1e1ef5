"""The roads and junctions of an OpenDRIVE file as records, with every number checked."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from scipy.interpolate import PPoly

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.opendrive.geometry import SHAPES, Piece

START, END = "start", "end"
LINKS = {START: "predecessor", END: "successor"}
LONGEST_ROAD_M = 100_000
LANES_FOR_CARS = frozenset(
    {"driving", "entry", "exit", "onramp", "offramp", "connectingramp", "sliplane"}
    | {"mwyentry", "mwyexit"}
)


@dataclass(frozen=True)
class Lane:
    kind: str
    reversed: bool  # whether it runs against the other lanes of its side
    links: dict[str, list[int]]  # the ids of the lanes at its START and its END
    width: PPoly | None  # by distance into the section
    border: PPoly | None  # or else its outer edge, to the left of the reference line

    @property
    def for_cars(self) -> bool:
        return self.kind.lower() in LANES_FOR_CARS


@dataclass(frozen=True)
class LaneSection:
    s: float
    lanes: dict[int, Lane]
    one_sided: bool


@dataclass(frozen=True)
class Link:
    kind: str  # road or junction
    id: str
    contact: str | None  # which end of the other road


@dataclass(frozen=True)
class Road:
    id: str
    number: int  # its place in the file
    junction: str | None
    length: float
    keeps_left: bool
    links: dict[str, Link]  # at its START and its END
    pieces: list[Piece]
    sections: list[LaneSection]
    offset: PPoly | None
    elevation: PPoly | None


@dataclass(frozen=True)
class Connection:
    id: str
    incoming: str
    connecting: str
    contact: str | None
    lanes: list[tuple[int, int]]  # from, to


@dataclass(frozen=True)
class Junction:
    id: str
    kind: str
    connections: list[Connection]
    priority_roads: frozenset[str]  # connecting roads with priority, which give way to none


@dataclass(frozen=True)
class Network:
    source: str  # for messages
    roads: dict[str, Road]
    junctions: dict[str, Junction]


def read_network(root: Element, source: str) -> Network:
    roads = {
        name: _road(element, name, number, f"{source}: road {name}")
        for number, (name, element) in enumerate(_by_id(root, "road", source))
    }
    if not roads:
        raise InputError(f"{source} is an empty map: it has no roads")
    junctions = {
        name: _junction(element, name, f"{source}: junction {name}")
        for name, element in _by_id(root, "junction", source)
    }
    return Network(source, roads, junctions)


def word(element: Element, key: str) -> str:
    return element.get(key, "").strip()


def _by_id(root: Element, kind: str, source: str) -> Iterator[tuple[str, Element]]:
    seen = set()
    for element in root.findall(kind):
        if (name := word(element, "id")) in seen:
            raise InputError(f"{source} has two of {kind} {name}")
        seen.add(name)
        yield name, element


def _number(element: Element, key: str, owner: str) -> float:
    if (text := element.get(key)) is None:
        raise InputError(f"{owner} has no {key} in its <{element.tag}>")
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or "_" in text:
        hint = "; decimals take a point" * ("," in text)
        raise InputError(
            f"{owner} has {key}={text!r} in its <{element.tag}>, which is not a number{hint}"
        )
    return value


def _lane_id(element: Element, key: str, owner: str) -> int:
    if not (value := _number(element, key, owner)).is_integer():
        raise InputError(f"{owner} has {key}={value:g} in its <{element.tag}>, which is no lane id")
    return int(value)


def _length(element: Element, owner: str) -> float:
    if not 0 <= (length := _number(element, "length", owner)) <= LONGEST_ROAD_M:
        raise InputError(
            f"{owner} has length={length:g} in its <{element.tag}>; "
            f"a length must be from 0 to {LONGEST_ROAD_M:,} m"
        )
    return length


def _start(element: Element, owner: str) -> float:
    if abs(s := _number(element, "s", owner)) > LONGEST_ROAD_M:
        raise InputError(
            f"{owner} has s={s:g} in its <{element.tag}>; no road is over {LONGEST_ROAD_M:,} m long"
        )
    return s


def _cubics(records: list[Element], start: str, owner: str) -> PPoly | None:
    """A piecewise cubic. If two records start at one place, the later one is used."""
    by_start = {
        _number(record, start, owner): [_number(record, key, owner) for key in "dcba"]
        for record in records
    }
    if not (starts := sorted(by_start)):
        return None
    terms = list(zip(*(by_start[s] for s in starts), strict=True))
    return PPoly(terms, [*starts, starts[-1] + LONGEST_ROAD_M])


def _road(road: Element, name: str, number: int, owner: str) -> Road:
    pieces = [_piece(piece, owner) for piece in road.findall("planView/geometry")]
    sections = [_section(section, owner) for section in road.findall("lanes/laneSection")]
    if not pieces or not sections:
        raise InputError(f"{owner} has no {'lanes' if pieces else 'geometry'}")
    links = {
        end: Link(word(link, "elementType") or "road", word(link, "elementId"), _contact(link))
        for end, tag in LINKS.items()
        if (link := road.find(f"link/{tag}")) is not None
    }
    return Road(
        id=name,
        number=number,
        junction=None if word(road, "junction") in ("", "-1") else word(road, "junction"),
        length=_length(road, owner),
        keeps_left=word(road, "rule").upper() == "LHT",
        links=links,
        pieces=sorted(pieces, key=lambda piece: piece.s),
        sections=sorted(sections, key=lambda section: section.s),
        offset=_cubics(road.findall("lanes/laneOffset"), "s", owner),
        elevation=_cubics(road.findall("elevationProfile/elevation"), "s", owner),
    )


def _contact(element: Element) -> str | None:
    return contact if (contact := word(element, "contactPoint")) in LINKS else None


def _piece(geometry: Element, owner: str) -> Piece:
    s = _start(geometry, owner)
    x, y, heading = (_number(geometry, key, owner) for key in ("x", "y", "hdg"))
    if (shape := next((child for child in geometry if child.tag in SHAPES), None)) is None:
        raise InputError(
            f"{owner} is broken: its <geometry> at s={s:g} is none of {', '.join(SHAPES)}"
        )
    values = {key: _number(shape, key, owner) for key in SHAPES[shape.tag]}
    normalised = word(shape, "pRange") != "arcLength"
    return Piece(s, complex(x, y), heading, _length(geometry, owner), shape.tag, values, normalised)


def _section(section: Element, owner: str) -> LaneSection:
    s, lanes = _start(section, owner), {}
    for lane in (*section.findall("left/lane"), *section.findall("right/lane")):
        if (number := _lane_id(lane, "id", owner)) in lanes:
            raise InputError(f"{owner} has two of lane {number} at s={s:g}")
        lanes[number] = _lane(lane, f"{owner}, lane {number},")
    lanes.pop(0, None)
    return LaneSection(s, lanes, word(section, "singleSide") == "true")


def _lane(lane: Element, owner: str) -> Lane:
    links = {
        end: [_lane_id(link, "id", owner) for link in lane.findall(f"link/{tag}")]
        for end, tag in LINKS.items()
    }
    width, border = (_cubics(lane.findall(tag), "sOffset", owner) for tag in ("width", "border"))
    return Lane(word(lane, "type"), word(lane, "direction") == "reversed", links, width, border)


def _junction(junction: Element, name: str, owner: str) -> Junction:
    connections = [
        Connection(
            id=word(connection, "id"),
            incoming=word(connection, "incomingRoad"),
            connecting=word(connection, "connectingRoad") or word(connection, "linkedRoad"),
            contact=_contact(connection),
            lanes=[
                (_lane_id(link, "from", owner), _lane_id(link, "to", owner))
                for link in connection.findall("laneLink")
            ],
        )
        for connection in junction.findall("connection")
    ]
    direct = junction.find("connection[@linkedRoad]") is not None
    kind = "direct" if direct else word(junction, "type") or "default"
    high, low = (
        {word(each, key) for each in junction.findall("priority")} for key in ("high", "low")
    )
    return Junction(name, kind, connections, frozenset(high - low))
