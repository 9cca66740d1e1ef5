"""A map's lanes as a graph: where the middle of each runs, and which lanes it leads to."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.opendrive.geometry import ReferenceLine
from opencda_marl.worlds.traffic.road.opendrive.network import END, START, Lane, Network, Road

STEP_M = 0.25
SEAM_M = 0.3  # surveyed maps have gaps this wide everywhere, so they get no notice
WIDEST_GAP_M = 1.5  # a gap up to this wide is bridged
OUTERMOST_LANE_M = 12.0  # the furthest that a lane is assumed to lie from its reference line
WRONG_LENGTH_M, WRONG_LENGTH_SHARE = 1.0, 0.25


class Segment(NamedTuple):
    """One lane of one lane section."""

    road: str
    section: int
    lane: int

    def __str__(self) -> str:
        return f"lane {self.lane} of road {self.road}"


class Trace(NamedTuple):
    """Points on the middle of a lane, in OpenDRIVE's frame."""

    places: np.ndarray
    heights: np.ndarray
    widths: np.ndarray

    def backwards(self) -> "Trace":
        return Trace(*(column[::-1] for column in self))


class LaneGraph:
    """Only lanes for cars are linked. A road's geometry is worked out when it is first needed."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.notices: list[str] = []
        self.after: dict[Segment, list[Segment]] = defaultdict(list)
        self.before: dict[Segment, list[Segment]] = defaultdict(list)
        self.trace, self._reference_line = cache(self._trace), cache(self._checked_line)
        for one, other in self._joins():
            for (first, exit_), (second, entry) in ((one, other), (other, one)):
                if (
                    self.is_for_cars(first)
                    and self.is_for_cars(second)
                    and self._exit(first) == exit_
                    and self._exit(second) != entry
                    and second not in self.after[first]
                ):
                    self.after[first].append(second)
                    self.before[second].append(first)

    def lane(self, segment: Segment) -> Lane | None:
        return self.network.roads[segment.road].sections[segment.section].lanes.get(segment.lane)

    def is_for_cars(self, segment: Segment) -> bool:
        return (lane := self.lane(segment)) is not None and lane.for_cars

    def gap(self, first: Segment, second: Segment) -> float:
        """The gap between two lanes, minus the part that a corner in the road explains."""
        (behind, end), (start, ahead) = self.trace(first).places[-2:], self.trace(second).places[:2]
        corner = np.angle((ahead - start) * np.conj(end - behind))
        step = (start - end) * np.exp(-1j * (np.angle(end - behind) + corner / 2))
        swing = OUTERMOST_LANE_M * abs(corner) * (abs(corner) < np.pi / 2)
        return float(np.hypot(step.imag, max(abs(step.real) - swing, 0)))

    def _exit(self, segment: Segment) -> str:
        lane, road = self.lane(segment), self.network.roads[segment.road]
        assert lane is not None
        return END if (segment.lane < 0) ^ road.keeps_left ^ lane.reversed else START

    def _joins(self) -> Iterator[tuple[tuple[Segment, str], tuple[Segment, str]]]:
        """The pairs of lane ends that the file joins, whichever way cars pass between them."""
        for road in self.network.roads.values():
            for index, section in enumerate(road.sections):
                for number, lane in section.lanes.items():
                    own = Segment(road.id, index, number)
                    for end, others in lane.links.items():
                        for other in others:
                            beyond = self._beyond(road, index, end, other)
                            yield from (((own, end), each) for each in beyond)
        for junction in self.network.junctions.values():
            for connection in junction.connections:
                for start, to in connection.lanes:
                    for one in self.ends_at(junction.id, connection.incoming, start):
                        beyond = self.ends(connection.connecting, connection.contact, to)
                        yield from ((one, each) for each in beyond)

    def _beyond(self, road: Road, section: int, end: str, lane: int) -> list[tuple[Segment, str]]:
        section += 1 if end == END else -1
        if 0 <= section < len(road.sections):
            return [(Segment(road.id, section, lane), START if end == END else END)]
        link = road.links.get(end)
        return self.ends(link.id, link.contact, lane) if link and link.kind == "road" else []

    def ends(self, road: str, contact: str | None, lane: int) -> list[tuple[Segment, str]]:
        """A lane at one end of a road, or at both if the file does not say which."""
        if road not in self.network.roads:
            return []
        sections = {START: 0, END: len(self.network.roads[road].sections) - 1}
        return [
            (Segment(road, section, lane), end)
            for end, section in sections.items()
            if contact in (end, None)
        ]

    def ends_at(self, junction: str, road: str, lane: int) -> list[tuple[Segment, str]]:
        links = self.network.roads[road].links if road in self.network.roads else {}
        at = [end for end, link in links.items() if (link.kind, link.id) == ("junction", junction)]
        return self.ends(road, at[0] if len(at) == 1 else None, lane)

    def _trace(self, segment: Segment) -> Trace:
        """The middle of a lane, in the direction of travel."""
        road = self.network.roads[segment.road]
        line = self._reference_line(road.id)
        starts = [each.s for each in road.sections] + [road.pieces[-1].s + road.pieces[-1].length]
        first, last = starts[segment.section : segment.section + 2]
        s = np.linspace(first, max(first, last), max(round((last - first) / STEP_M), 1) + 1)
        s[-1] = max(first, s[-1] - 1e-6)  # a record that starts there is the next section's
        inner, outer = self._edges(road, segment, s)
        heights = road.elevation(s) if road.elevation else np.zeros_like(s)
        trace = Trace(line.beside(s, (inner + outer) / 2), heights, np.abs(outer - inner))
        return trace if self._exit(segment) == END else trace.backwards()

    def _edges(self, road: Road, segment: Segment, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far a lane's inner and outer edges are to the left of the reference line."""
        section, side = road.sections[segment.section], int(np.sign(segment.lane))
        inner = outer = np.zeros_like(s)
        if road.offset:
            inner = outer = np.where(s >= road.offset.x[0], road.offset(s), 0)
        for number in range(side, segment.lane + side, side):
            name = f"{self.network.source}: road {road.id}"
            if (lane := section.lanes.get(number)) is None:
                raise InputError(f"{name} has lane {segment.lane} but no lane {number}")
            if lane.width:
                inner, outer = outer, outer + side * lane.width(s - section.s)
            elif lane.border:
                inner, outer = outer, lane.border(s - section.s)
            else:
                raise InputError(f"{name}, lane {number}, has neither a width nor a border")
            if (side * (outer - inner)).min() < -SEAM_M:
                cause = "a negative width" if lane.width else "a border on the wrong side"
                raise InputError(f"{name}, lane {number}, has {cause}")
        return inner, outer

    def _checked_line(self, name: str) -> ReferenceLine:
        road, owner = self.network.roads[name], f"{self.network.source}: road {name}"
        if any(section.one_sided for section in road.sections[1:]):
            raise InputError(f"{owner} has a singleSide lane section, which cannot be read")
        if not (pieces := [piece for piece in road.pieces if piece.length]):
            raise InputError(f"{owner} has no length")
        line = ReferenceLine(pieces)
        for piece, length in zip(pieces, line.lengths, strict=True):
            if abs(length - piece.length) > max(WRONG_LENGTH_M, WRONG_LENGTH_SHARE * piece.length):
                raise InputError(
                    f"{owner} has a {piece.shape} at s={piece.s:g} that is {length:.1f} m long, "
                    f"and not the {piece.length:g} m that it states; check its pRange"
                )
        for piece, gap in zip(pieces[1:], line.gaps, strict=True):
            fault = f"a gap of {gap:.1f} m in its geometry at s={piece.s:g}"
            if gap > WIDEST_GAP_M:
                raise InputError(f"{owner} has {fault}")
            if gap > SEAM_M:
                self.notices.append(f"road {name} has {fault}, which is bridged")
        if abs((drawn := pieces[-1].s + pieces[-1].length) - road.length) > WRONG_LENGTH_M:
            self.notices.append(
                f"road {name} states a length of {road.length:g} m, but the {drawn:.1f} m of its "
                "geometry are used"
            )
        return line
