"""OpenDRIVE maps for the tests, written without the project's exporter."""

import cmath
import math
from dataclasses import dataclass
from itertools import count, permutations

import numpy as np

WIDTH = 3.5


@dataclass
class Arm:
    degrees: float  # where it lies from the centre, in OpenDRIVE's frame
    length: float = 60.0
    lanes: int = 1
    curvature: float = 0.0
    pocket: bool = False  # its outer entering lane begins 30 m before the junction


CROSSROADS = tuple(Arm(degrees) for degrees in (0, 90, 180, 270))
TEE = (Arm(0), Arm(90), Arm(180))


def opendrive(*junctions, radius=14.0):
    """Each junction is (id, centre as x + iy, arms). Roads are numbered from 0."""
    numbers, parts = count(), []
    for junction, centre, arms in junctions:
        roads = {next(numbers): arm for arm in arms}
        parts += [_arm(number, arm, junction, centre, radius) for number, arm in roads.items()]
        connections = []
        for (start, one), (end, other) in permutations(roads.items(), 2):
            turn = (other.degrees - one.degrees) % 360 - 180  # positive is to the left
            lanes = [1] if turn > 35 else [one.lanes] if turn < -35 else range(1, one.lanes + 1)
            for lane in lanes:
                number, exit_lane = next(numbers), min(lane, other.lanes)
                ends = (start, one, lane), (end, other, -exit_lane)
                parts.append(_way(number, junction, centre, radius, *ends))
                connections.append(
                    f'<connection id="{number}" incomingRoad="{start}" connectingRoad="{number}" '
                    f'contactPoint="start"><laneLink from="{lane}" to="-1"/></connection>'
                )
        parts.append(f'<junction id="{junction}">{"".join(connections)}</junction>')
    body = "\n".join(parts)
    header = (
        '<?xml version="1.0" encoding="UTF-8"?>\n<OpenDRIVE><header revMajor="1" revMinor="4"/>'
    )
    return f"{header}\n{body}\n</OpenDRIVE>\n"


def _lane(number, link="", tapers=False):
    widths = [(0, WIDTH, 0), *([(20, WIDTH, -WIDTH / 10), (30, 0, 0)] if tapers else [])]
    records = "".join(f'<width sOffset="{s}" a="{a}" b="{b}" c="0" d="0"/>' for s, a, b in widths)
    return f'<lane id="{number}" type="driving"><link>{link}</link>{records}</lane>'


def _road(number, junction, length, links, start, heading, shape, lanes):
    return (
        f'<road id="{number}" junction="{junction}" length="{length}"><link>{links}</link>'
        f'<planView><geometry s="0" x="{start.real}" y="{start.imag}" hdg="{heading}" '
        f'length="{length}">{shape}</geometry></planView><lanes>{lanes}</lanes></road>'
    )


def _arm(number, arm, junction, centre, radius):
    heading, lanes = math.radians(arm.degrees), range(1, arm.lanes + 1)
    left = "".join(_lane(n, tapers=arm.pocket and n == arm.lanes) for n in reversed(lanes))
    right = "".join(_lane(-n) for n in lanes)
    return _road(
        number,
        -1,
        arm.length,
        f'<predecessor elementType="junction" elementId="{junction}"/>',
        centre + cmath.rect(radius, heading),
        heading,
        f'<arc curvature="{arm.curvature}"/>' if arm.curvature else "<line/>",
        f'<laneSection s="0"><left>{left}</left><center><lane id="0" type="none"/></center>'
        f"<right>{right}</right></laneSection>",
    )


def _way(number, junction, centre, radius, *ends):
    """A cubic from the middle of one lane to the middle of another."""
    outwards = [cmath.rect(1, math.radians(arm.degrees)) for _, arm, _ in ends]
    first, last = (
        centre + out * complex(radius, (lane - math.copysign(0.5, lane)) * WIDTH)
        for out, (_, _, lane) in zip(outwards, ends, strict=True)
    )
    chord = (last - first) / -outwards[0]
    b, tangent = 1.1 * abs(chord), 1.1 * abs(chord) * outwards[1] / -outwards[0]
    terms = 0j, complex(b), 3 * chord - 2 * b - tangent, b + tangent - 2 * chord
    length = np.abs(np.diff(np.polyval(terms[::-1], np.linspace(0, 1, 500)))).sum()
    cubic = " ".join(f'{k}U="{t.real}" {k}V="{t.imag}"' for k, t in zip("abcd", terms, strict=True))
    kinds = dict(zip(("predecessor", "successor"), ends, strict=True))
    lane = _lane(-1, "".join(f'<{kind} id="{end[2]}"/>' for kind, end in kinds.items()))
    return _road(
        number,
        junction,
        length,
        "".join(
            f'<{kind} elementType="road" elementId="{end[0]}" contactPoint="start"/>'
            for kind, end in kinds.items()
        ),
        first,
        cmath.phase(-outwards[0]),
        f'<paramPoly3 {cubic} pRange="normalized"/>',
        f'<laneOffset s="0" a="{WIDTH / 2}" b="0" c="0" d="0"/><laneSection s="0">'
        f'<center><lane id="0" type="none"/></center><right>{lane}</right></laneSection>',
    )
