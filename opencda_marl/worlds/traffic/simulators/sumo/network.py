"""Routes as a SUMO network.

Each lane is an edge of its own, so that a SUMO route fixes the lanes. The junction takes in all
road on which routes part, merge or cross, lane changes included, because that is where SUMO tests
the cars' outlines against one another. SUMO's y axis is the opposite of CARLA's.
"""

from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from opencda_marl.errors import ConfigError
from opencda_marl.worlds.traffic.constants import SAMPLE_M, TOP_SPEED_MPS, VARIATION
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.road.xml_files import add, xml_text

MOST_CONNECTIONS = 256  # SUMO's limit for one junction
OVERHANG_M = 6.0  # lane behind a start and past a finish, for the car's body
SAME_LINE_M, OWN_LANE_M = 0.1, 2.4
STRAIGHT_M = 0.025  # a point this near the line between its neighbours is left out of a shape
LANE_WIDTH_M = 3.5


class Passage(NamedTuple):
    """One route in the network: three lanes, and the route's distance at the start of each."""

    entry: str
    inside: int
    exit: str
    starts_m: tuple[float, float, float]


@dataclass(frozen=True)
class Network:
    passages: dict[int, Passage]  # by route
    lines: dict[str | int, np.ndarray]  # x + iy, by the name of an edge or the number of a way
    foes: np.ndarray  # [ways, ways]
    keeps_left: bool

    @classmethod
    def of(cls, road: RoadMap, used: np.ndarray) -> "Network":
        table, routes = road.routes.table, np.flatnonzero(used).tolist()
        if len(routes) > MOST_CONNECTIONS:
            raise ConfigError(
                f"SUMO allows {MOST_CONNECTIONS} ways through a junction, and this one has "
                f"{len(routes)}; use env.lane_choice=dedicated"
            )
        length = table["length"][routes]
        forwards = [_stretch(road, route, 0, table["length"][route]) for route in routes]
        backwards = [_stretch(road, route, table["length"][route], 0) for route in routes]
        entries, enter_m = _own_lanes(forwards, table["junction_start"][routes])
        exits, leave_m = _own_lanes(backwards, length - table["junction_end"][routes])
        passages, lines = {}, dict[str | int, np.ndarray]()
        # SUMO numbers a junction's ways lane by lane.
        for way, row in enumerate(np.argsort(entries, kind="stable").tolist()):
            route, entry, exit_ = int(routes[row]), f"in{entries[row]}", f"out{exits[row]}"
            cuts = -OVERHANG_M, enter_m[row], length[row] - leave_m[row], length[row] + OVERHANG_M
            names: list[str | int] = [entry, way, exit_]
            for name, start, end in zip(names, cuts, cuts[1:], strict=False):
                lines.setdefault(name, _stretch(road, route, start, end))
            passages[route] = Passage(entry, way, exit_, cuts[:3])
        touch = road.zones_for(VARIATION["length"][1]).stop[np.ix_([*passages], [*passages])] > 0
        foes = (touch | touch.T) & ~np.eye(len(touch), dtype=bool)
        return cls(passages, lines, foes, road.site.keeps_left)

    def xml(self, copies: tuple[str, ...] = ("",)) -> str:
        """Each copy has its own prefix. They lie in one place, and their cars never meet."""
        places = np.concatenate(list(self.lines.values())).conj()
        corners = places.real.min(), places.imag.min(), places.real.max(), places.imag.max()
        bounds = ",".join(f"{value:.2f}" for value in corners)
        root = Element("net", version="1.20")
        if self.keeps_left:
            root.set("lefthand", "true")
        frame = {"convBoundary": bounds, "origBoundary": bounds, "projParameter": "!"}
        add(root, "location", netOffset="0,0", **frame)
        shapes = {name: _shape(_simplified(line)) for name, line in self.lines.items()}
        for prefix in copies:
            self._add_edges(root, prefix, shapes)
        for prefix in copies:
            self._add_junctions(root, prefix)
        for prefix in copies:
            self._add_connections(root, prefix)
        return xml_text(root)

    def _add_edges(self, root: Element, prefix: str, shapes: dict[str | int, str]) -> None:
        for name, line in self.lines.items():
            edge_id = edge_name(prefix, name)
            if isinstance(name, int):
                edge = add(root, "edge", id=edge_id, function="internal")
            else:
                ends = [f"{edge_id}_end", f"{prefix}centre"][:: 1 if name.startswith("in") else -1]
                edge = add(root, "edge", id=edge_id, **{"from": ends[0], "to": ends[1]})
            length = float(np.abs(np.diff(line)).sum())
            size = {"speed": TOP_SPEED_MPS, "length": length, "width": LANE_WIDTH_M}
            add(edge, "lane", id=f"{edge_id}_0", index=0, **size, shape=shapes[name])

    def _add_junctions(self, root: Element, prefix: str) -> None:
        for name, line in self.lines.items():
            if isinstance(name, str):
                entering = name.startswith("in")
                end, lane = (line[0], "") if entering else (line[-1], f"{prefix}{name}_0")
                where = {"x": end.real, "y": -end.imag, "incLanes": lane, "intLanes": ""}
                add(root, "junction", id=f"{prefix}{name}_end", type="dead_end", **where)
        ways = list(self.passages.values())
        lanes = {
            "incLanes": " ".join(dict.fromkeys(f"{prefix}{way.entry}_0" for way in ways)),
            "intLanes": " ".join(f"{edge_name(prefix, way.inside)}_0" for way in ways),
        }
        inside = np.concatenate([self.lines[way.inside] for way in ways])
        rim = (inside[:, None] + LANE_WIDTH_M / 2 * 1j ** np.arange(4)).ravel()
        outline = _shape(rim[ConvexHull(np.column_stack([rim.real, rim.imag])).vertices])
        where = {"x": 0, "y": 0, "shape": outline}
        # At an `unregulated` junction SUMO would find no collisions.
        centre = add(root, "junction", id=f"{prefix}centre", type="priority", **where, **lanes)
        for way, (foes, yields) in enumerate(zip(self.foes, self._yields, strict=True)):
            add(centre, "request", index=way, response=_bits(yields), foes=_bits(foes), cont=0)

    def _add_connections(self, root: Element, prefix: str) -> None:
        for way, yields in zip(self.passages.values(), self._yields, strict=True):
            line, via = self.lines[way.inside], edge_name(prefix, way.inside)
            turn = np.angle((line[-1] - line[-2]) / (line[1] - line[0]))
            direction = "s" if abs(turn) < np.pi / 4 else "r" if turn > 0 else "l"
            link = {"to": prefix + way.exit, "fromLane": 0, "toLane": 0, "dir": direction}
            state, start = "m" if yields.any() else "M", {"from": prefix + way.entry}
            add(root, "connection", **start, **link, via=f"{via}_0", state=state)
            add(root, "connection", **{"from": via}, **link, state="M")

    @property
    def _yields(self) -> np.ndarray:
        """A fixed right of way, for those who drive the exported network by SUMO's own rules."""
        entries = np.array([way.entry for way in self.passages.values()])
        return np.tril(self.foes) & (entries[:, None] != entries)


def edge_name(prefix: str, part: str | int) -> str:
    return prefix + part if isinstance(part, str) else f":{prefix}centre_{part}"


def _stretch(road: RoadMap, route: int, start: float, end: float) -> np.ndarray:
    """A route's points from `start` to `end`, in either direction, extended past its ends."""
    points = road.routes.points[route]
    sampled = np.arange(len(points)) * SAMPLE_M
    along = np.r_[np.arange(start, end, np.copysign(SAMPLE_M, end - start))[:-1], end]
    line = np.interp(along, sampled, points["x"] + 1j * points["y"])
    beyond = along - along.clip(0, sampled[-1])
    return line + beyond * np.exp(1j * np.interp(along, sampled, points["heading"]))


def _own_lanes(lines: list[np.ndarray], junction_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each line's lane and that lane's length. Lines that begin together share a lane.

    A lane ends at the junction, or earlier where its lines part or another line comes near.
    """
    firsts = np.array([line[0] for line in lines])
    leaders = (np.abs(firsts[:, None] - firsts) < 1).argmax(axis=1)
    lengths = np.zeros(len(lines))
    for leader in np.unique(leaders):
        own = leaders == leader
        lane = lines[leader][: int(junction_m[own].min() / SAMPLE_M) + 1]
        shared = np.zeros(len(lane), bool)
        for row in np.flatnonzero(own):
            shared |= np.abs(lines[row][: len(lane)] - lane) > SAME_LINE_M
        if others := [lines[row] for row in np.flatnonzero(~own)]:
            tree = KDTree(np.concatenate(others).view(float).reshape(-1, 2))
            shared |= tree.query(lane.view(float).reshape(-1, 2))[0] < OWN_LANE_M
        lengths[own] = max(np.r_[shared, True].argmax() - 1, 0) * SAMPLE_M
    return np.unique(leaders, return_inverse=True)[1], lengths


def _simplified(line: np.ndarray) -> np.ndarray:
    """Drop needless points, because SUMO compares all pieces of all foes as it loads."""
    kept = [0]
    for end in range(2, len(line)):
        stretch = line[kept[-1] : end + 1] - line[kept[-1]]
        if np.abs((stretch * abs(stretch[-1]) / stretch[-1]).imag).max() > STRAIGHT_M:
            kept.append(end - 1)
    return line[[*kept, -1]]


def _shape(line: np.ndarray) -> str:
    return " ".join(f"{place.real:.3f},{-place.imag:.3f}" for place in line)


def _bits(flags: np.ndarray) -> str:
    return "".join("01"[flag] for flag in flags[::-1].tolist())
