"""The points of a section: where a vehicle is, with its front and its back on the lanes."""

from itertools import pairwise

import numpy as np

from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.network.lanes import CHANGE_S, Section
from opencda_marl.worlds.traffic.road.routes import POINT

BEND_M = 5.0  # curvature is the mean over this length, as a car rounds the corners of a drawn line
JUMP_M = 0.3  # lanes whose ends are further apart are joined by a smooth shift
SHORTEST_SHIFT_M = 2.0


def length_of(section: Section) -> float:
    return sum(span.end_m - span.start_m for span in section)


def points_of(section: Section, body_m: float) -> np.ndarray:
    """Points from one end to the other and one beyond. Their step is as near SAMPLE_M as fits."""
    starts = np.cumsum([0.0, *(span.end_m - span.start_m for span in section)])
    steps = max(round(starts[-1] / SAMPLE_M), 1)
    step_m = starts[-1] / steps
    bend, beyond = round(BEND_M / 2 / step_m), int((BEND_M + body_m) / 2 / step_m) + 3
    along = np.arange(-beyond, steps + beyond + 1) * step_m
    bounds = pairwise([0, *along.searchsorted(starts[1:-1]), len(along)])
    line, numbers, speeds = np.empty(len(along), complex), *np.empty((2, len(along)))
    places = np.zeros((2, len(along)), np.int64)
    for span, start_m, (low, high) in zip(section, starts, bounds, strict=False):
        positions = along[low:high] - start_m + span.start_m
        line[low:high], places[:, low:high] = (
            span.lane.at(positions),
            span.lane.places_at(positions),
        )
        numbers[low:high], speeds[low:high] = span.lane.number, span.lane.speed
    shift = _shifts(section, starts, along, body_m)
    front, back = (np.interp(along + end, along, line + shift) for end in (body_m / 2, -body_m / 2))
    headings = np.angle(front - back)
    headings[1:] -= 2 * np.pi * np.rint(np.diff(headings) / (2 * np.pi)).cumsum()
    kept = np.arange(beyond, beyond + steps + 2)
    points, centres = np.zeros(len(kept), POINT), (front + back)[kept] / 2
    points["x"], points["y"], points["heading"] = centres.real, centres.imag, headings[kept]
    turned = np.abs(headings[kept + bend] - headings[kept - bend])
    points["curvature"], points["lane"] = turned / (2 * bend * step_m), numbers[kept]
    points["lane_speed"] = speeds[kept + round(body_m / 2 / step_m)]  # as SUMO, by the front
    points["spread"] = np.abs(shift[kept])
    points["behind"], points["ahead"] = places[:, kept]  # numbers that wrap round do no harm
    return points


def _shifts(section: Section, starts: np.ndarray, along: np.ndarray, body_m: float) -> np.ndarray:
    """How far a car that changes lane smoothly is from one that jumps across, as SUMO's do."""
    shift = np.zeros(len(along), complex)
    for (before, after), at_m in zip(pairwise(section), starts[1:], strict=False):
        jump = after.lane.at(after.start_m) - before.lane.at(before.end_m)
        if abs(jump) > JUMP_M:
            room = min(at_m, starts[-1] - at_m) - body_m / 2
            half_m = max(min(CHANGE_S * before.lane.speed, room), SHORTEST_SHIFT_M)
            eased = (1 + np.sin(np.pi / 2 * np.clip((along - at_m) / half_m, -1, 1))) / 2
            shift += jump * (eased - (along >= at_m))
    return shift
