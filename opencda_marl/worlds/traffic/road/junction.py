"""The built-in four-arm junction, in CARLA's left-handed frame: a right turn raises the heading."""

from itertools import product

import numpy as np

from opencda_marl.worlds.traffic.config.layout import (
    LANE_WIDTH_M,
    USUAL_LAYOUT,
    Layout,
    destination,
)
from opencda_marl.worlds.traffic.config.quantities import ARM_NAMES, TURNS
from opencda_marl.worlds.traffic.constants import APPROACH_M
from opencda_marl.worlds.traffic.road.centre_line import CentreLine

# The direction of travel of each arm's entering cars, as x + iy.
ARMS = dict(zip(ARM_NAMES, (-1j, -1, 1j, 1), strict=True))
_SHARE = np.linspace(0, 1, 801)


def four_way_junction(layout: Layout = USUAL_LAYOUT) -> list[CentreLine]:
    """Every combination of arm, entry lane, turn and exit lane."""
    starts = [
        (arm, lane) for arm, lanes in enumerate(layout.arms) for lane in range(len(lanes or ()))
    ]
    return [
        _centre_line(layout, entry, arm, lane, movement, exit_lane)
        for (entry, (arm, lane)), movement in product(enumerate(starts), TURNS)
        if layout.serving(arm, movement)
        for exit_lane in range(layout.exits(destination(arm, movement)))
    ]


def _centre_line(
    layout: Layout, entry: int, arm: int, entry_lane: int, movement: str, exit_lane: int
) -> CentreLine:
    """A route is drawn for the west arm, as forward + i * right, and then rotated to its arm."""
    turn, half, name = TURNS[movement], layout.half_m, ARM_NAMES[arm]
    serving = layout.serving(arm, movement)
    turn_lane = min(serving, key=lambda lane: abs(lane - entry_lane))
    # A left turn leaves by the inner lanes, a right turn by the outer, and others go straight.
    spare = layout.exits(destination(arm, movement)) - len(serving)
    usual_exit = serving.index(turn_lane) + (0, min(serving[0], spare), spare)[turn + 1]
    start, turning, leaving = (
        (lane + 0.5) * LANE_WIDTH_M for lane in (entry_lane, turn_lane, exit_lane)
    )
    approach = _approach(layout, start, turning)
    if turn == 0:
        inside = _shift(-half, half, turning, leaving)
    else:
        inside = _corner(half, turn, turning, leaving)
    departure = _shift(half, half + layout.approach_m, leaving, leaving)[1:] * 1j**turn
    path = np.concatenate([approach, inside, departure]) * ARMS[name]
    offsets = (np.arange(max(entry_lane, turn_lane) + 1) + 0.5) * LANE_WIDTH_M
    approach_lanes = np.abs(approach.imag[:, None] - offsets).argmin(axis=1) + 1
    return CentreLine(
        name=f"{name}_{entry_lane + 1}_{movement}_{exit_lane + 1}",
        xy=np.column_stack([path.real, path.imag]),
        lane=np.r_[approach_lanes, [0] * len(inside), [-exit_lane - 1] * len(departure)],
        entry=entry,
        turn=turn,
        dedicated=entry_lane == turn_lane and exit_lane == usual_exit,
        movement=f"{name} {movement}",
        arm=arm,
    )


def _approach(layout: Layout, from_offset: float, to_offset: float) -> np.ndarray:
    """On a long arm, cars change lane at the start, before they reach the queues."""
    start, end = -layout.half_m - layout.approach_m, -layout.half_m
    if layout.approach_m < APPROACH_M + 1:
        return _shift(start, end, from_offset, to_offset)[:-1]
    changing = _shift(start, start + APPROACH_M, from_offset, to_offset)
    return np.r_[changing[:-1], _shift(start + APPROACH_M, end, to_offset, to_offset)[:-1]]


def _shift(start: float, end: float, from_offset: float, to_offset: float) -> np.ndarray:
    """A stretch that eases from one lane to another, or keeps to one."""
    eased = (1 - np.cos(np.pi * _SHARE)) / 2
    return start + (end - start) * _SHARE + 1j * (from_offset + (to_offset - from_offset) * eased)


def _corner(half: float, turn: int, from_offset: float, to_offset: float) -> np.ndarray:
    """The widest quarter circle that joins two lanes, with a straight piece on the longer side."""
    forward = half - turn * to_offset
    sideways = half - turn * from_offset
    radius = min(forward, sideways)
    lead_in, arc = forward - radius, radius * np.pi / 2
    distance = _SHARE * (lead_in + arc + sideways - radius)
    angle = np.clip(distance - lead_in, 0, arc) / radius
    ahead = np.minimum(distance, lead_in) + radius * np.sin(angle)
    aside = radius * (1 - np.cos(angle)) + np.maximum(distance - lead_in - arc, 0)
    return ahead - half + 1j * (from_offset + turn * aside)
