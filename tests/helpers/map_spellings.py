"""One junction of lines and arcs, written in any of the ways that OpenDRIVE allows."""

import cmath
import math
from dataclasses import dataclass
from itertools import permutations

ARM_M, RADIUS_M = 60.0, 16.0
# Each leaves the roads exactly where they are.
SPELLINGS = (
    *("spirals", "nearly constant spirals", "flat arcs", "poly3", "paramPoly3", "arcLength"),
    *("split geometry", "split sections", "borders", "ramp types", "text ids", "user data"),
    *("arms inwards", "turns backwards", "lane offset", "dangling link", "reordered"),
)


@dataclass(frozen=True)
class Piece:
    start: complex
    heading: float
    length: float
    curvature: float = 0.0

    def after(self, metres):
        turn = self.curvature * metres
        chord = 2 * math.sin(turn / 2) / self.curvature if self.curvature else metres
        start = self.start + cmath.rect(chord, self.heading + turn / 2)
        return Piece(start, self.heading + turn, self.length - metres, self.curvature)

    def backwards(self):
        end = self.after(self.length)
        return Piece(end.start, end.heading + math.pi, self.length, -self.curvature)

    def split(self, parts):
        step = self.length / parts
        rests = [self.after(part * step) for part in range(parts)]
        return [Piece(rest.start, rest.heading, step, self.curvature) for rest in rests]

    def chord(self):
        reach = self.after(self.length).start - self.start
        return Piece(self.start, cmath.phase(reach), abs(reach))


@dataclass(frozen=True)
class Junction:
    """One lane each way on every arm. `spelt` may also hold "polyline", which cuts corners."""

    degrees: tuple = (0, 90, 180, 270)
    width: float = 3.5
    centre: complex = 0j
    spelt: frozenset = frozenset()

    def text(self):
        arms = range(len(self.degrees))
        turns = dict(enumerate(permutations(arms, 2), start=10))
        roads = [*map(self._arm, arms), *(self._turn(n, *ends) for n, ends in turns.items())]
        connections = [self._connection(number, start) for number, (start, _) in turns.items()]
        if "reordered" in self.spelt:
            roads, connections = roads[::-1], connections[::-1]
        junction = f'<junction id="500" name="">{"".join(connections)}</junction>'
        header = '<header revMajor="1" revMinor="4"/>'
        return "\n".join(["<OpenDRIVE>", header, *roads, junction, "</OpenDRIVE>"])

    def reference_line(self, start, end):
        """Of the turn from one arm to another: an arc, since both lie at one radius."""
        out, onwards = (math.radians(self.degrees[arm]) for arm in (start, end))
        turn = (onwards - out) % math.tau - math.pi
        curvature = math.tan(turn / 2) / RADIUS_M if abs(turn) > 1e-9 else 0.0
        length = turn / curvature if curvature else 2 * RADIUS_M
        return Piece(self.centre + cmath.rect(RADIUS_M, out), out + math.pi, length, curvature)

    @property
    def _entering(self):
        return -1 if "arms inwards" in self.spelt else 1

    def _arm(self, number):
        heading = math.radians(self.degrees[number])
        line = Piece(self.centre + cmath.rect(RADIUS_M, heading), heading, ARM_M)
        near, far = "predecessor", "successor"
        if "arms inwards" in self.spelt:
            line, near, far = line.backwards(), far, near
        links = f'<{near} elementType="junction" elementId="500"/>'
        if "dangling link" in self.spelt:
            links += f'<{far} elementType="junction" elementId="404"/>'
        offset = 1.25 * ("lane offset" in self.spelt)
        aside = line.start - 1j * cmath.rect(offset, line.heading)
        line = Piece(aside, line.heading, ARM_M)
        return self._road(number, -1, links, line, {1: (0, 0), -1: (0, 0)}, "driving", offset)

    def _turn(self, number, start, end):
        line, lane, joins = self.reference_line(start, end), -1, (self._entering, -self._entering)
        if "turns backwards" in self.spelt:
            line, lane, joins, start, end = line.backwards(), 1, joins[::-1], end, start
        contact = "end" if "arms inwards" in self.spelt else "start"
        links = "".join(
            f'<{tag} elementType="road" elementId="{arm}" contactPoint="{contact}"/>'
            for tag, arm in (("predecessor", start), ("successor", end))
        )
        kinds = ("onRamp", "offRamp", "connectingRamp", "entry", "exit")
        kind = kinds[number % len(kinds)] if "ramp types" in self.spelt else "driving"
        return self._road(number, 500, links, line, {lane: joins}, kind)

    def _connection(self, number, start):
        name = f"turn-{number}" if "text ids" in self.spelt else number
        contact, lane = ("end", 1) if "turns backwards" in self.spelt else ("start", -1)
        return (
            f'<connection id="{name}" incomingRoad="{start}" connectingRoad="{number}" '
            f'contactPoint="{contact}"><laneLink from="{self._entering}" to="{lane}"/></connection>'
        )

    def _road(self, number, junction, links, line, lanes, kind, offset=0.0):
        pieces = line.split(3 if "split geometry" in self.spelt else 1)
        if "polyline" in self.spelt and line.curvature:
            pieces = [piece.chord() for piece in line.split(4)]
        step = pieces[0].length
        length, plan = (
            step * len(pieces),
            [self._geometry(n * step, p) for n, p in enumerate(pieces)],
        )
        sections = [(0, lanes)]
        if "split sections" in self.spelt:
            sections = [
                (0, {lane: (before, lane) for lane, (before, _) in lanes.items()}),
                (length / 3, {lane: (lane, after) for lane, (_, after) in lanes.items()}),
            ]
        return (
            f'<road id="{number}" name="" junction="{junction}" length="{length}">'
            f"<link>{links}</link><planView>{''.join(plan)}</planView><lanes>"
            f'<laneOffset s="0" a="{offset}" b="0" c="0" d="0"/>'
            f"{''.join(self._section(*section, kind, offset) for section in sections)}"
            "</lanes></road>"
        )

    def _geometry(self, s, piece):
        k, spelt = piece.curvature, self.spelt
        if k and spelt & {"spirals", "nearly constant spirals"}:
            end = k + 1e-11 * ("nearly constant spirals" in spelt)
            shape = f'<spiral curvStart="{k}" curvEnd="{end}"/>'
        elif k or "flat arcs" in spelt:
            shape = f'<arc curvature="{k}"/>'
        elif "poly3" in spelt:
            shape = '<poly3 a="0" b="0" c="0" d="0"/>'
        elif spelt & {"paramPoly3", "arcLength"}:
            rate, of = (1, "arcLength") if "arcLength" in spelt else (piece.length, "normalized")
            zeros = " ".join(f'{key}="0"' for key in ("aU", "cU", "dU", "aV", "bV", "cV", "dV"))
            shape = f'<paramPoly3 bU="{rate}" {zeros} pRange="{of}"/>'
        else:
            shape = "<line/>"
        note = '<userData code="surveyed"/>' * ("user data" in spelt)
        return (
            f'<geometry s="{s}" x="{piece.start.real}" y="{piece.start.imag}" '
            f'hdg="{piece.heading}" length="{piece.length}">{note}{shape}</geometry>'
        )

    def _section(self, s, lanes, kind, offset):
        sides = {0: '<center><lane id="0" type="none"/></center>'}
        for lane, joins in lanes.items():
            links = zip(("predecessor", "successor"), joins, strict=True)
            link = "".join(f'<{tag} id="{other}"/>' for tag, other in links if other)
            tag, a = "width", self.width
            if "borders" in self.spelt:
                tag, a = "border", offset + lane * self.width
            side = "left" if lane > 0 else "right"
            sides[lane] = (
                f'<{side}><lane id="{lane}" type="{kind}"><link>{link}</link>'
                f'<{tag} sOffset="0" a="{a}" b="0" c="0" d="0"/></lane></{side}>'
            )
        body = "".join(sides[lane] for lane in sorted(sides, reverse=True))
        return f'<laneSection s="{s}">{body}</laneSection>'
