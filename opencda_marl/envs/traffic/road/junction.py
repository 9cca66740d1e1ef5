"""The built-in four-arm junction, in CARLA's left-handed frame: a right turn raises the heading."""

from itertools import product

import numpy as np

from opencda_marl.envs.traffic.config import ARM_NAMES
from opencda_marl.envs.traffic.constants import JUNCTION_HALF_M, LANE_OFFSETS_M, TRIP_RADIUS_M
from opencda_marl.envs.traffic.road.routes import CentreLine

# The direction of travel of each arm's entering cars, as x + iy.
ARMS = dict(zip(ARM_NAMES, (-1j, -1, 1j, 1), strict=True))
TURNS = {"left": -1, "straight": 0, "right": 1}
_SHARE = np.linspace(0, 1, 801)


def four_way_junction() -> list[CentreLine]:
    """Every combination of arm, entry lane, turn and exit lane."""
    lanes = range(len(LANE_OFFSETS_M))
    return [_centre_line(*choice) for choice in product(ARMS, lanes, TURNS, lanes)]


def _centre_line(arm: str, entry_lane: int, movement: str, exit_lane: int) -> CentreLine:
    """Drawn as forward + i * right for a car on the west arm, then rotated to its own."""
    turn = TURNS[movement]
    turn_lane = turn + 1
    start, turning, leaving = (LANE_OFFSETS_M[lane] for lane in (entry_lane, turn_lane, exit_lane))
    approach = _shift(-TRIP_RADIUS_M, -JUNCTION_HALF_M, start, turning)[:-1]
    if turn == 0:
        inside = _shift(-JUNCTION_HALF_M, JUNCTION_HALF_M, turning, leaving)
    else:
        inside = _corner(turn, turning, leaving)
    departure = _shift(JUNCTION_HALF_M, TRIP_RADIUS_M, leaving, leaving)[1:] * 1j**turn
    path = np.concatenate([approach, inside, departure]) * ARMS[arm]
    approach_lanes = np.abs(approach.imag[:, None] - LANE_OFFSETS_M).argmin(axis=1) + 1
    return CentreLine(
        name=f"{arm}_{entry_lane + 1}_{movement}_{exit_lane + 1}",
        xy=np.column_stack([path.real, path.imag]),
        lane=np.r_[approach_lanes, [0] * len(inside), [-exit_lane - 1] * len(departure)],
        entry=list(ARMS).index(arm) * len(LANE_OFFSETS_M) + entry_lane,
        turn=turn,
        dedicated=entry_lane == turn_lane == exit_lane,
        movement=f"{arm} {movement}",
    )


def _shift(start: float, end: float, from_offset: float, to_offset: float) -> np.ndarray:
    """A stretch that eases from one lane to another, or keeps to one."""
    eased = (1 - np.cos(np.pi * _SHARE)) / 2
    return start + (end - start) * _SHARE + 1j * (from_offset + (to_offset - from_offset) * eased)


def _corner(turn: int, from_offset: float, to_offset: float) -> np.ndarray:
    """The widest quarter circle that joins two lanes, with a straight piece on the longer side."""
    forward = JUNCTION_HALF_M - turn * to_offset
    sideways = JUNCTION_HALF_M - turn * from_offset
    radius = min(forward, sideways)
    lead_in, arc = forward - radius, radius * np.pi / 2
    distance = _SHARE * (lead_in + arc + sideways - radius)
    angle = np.clip(distance - lead_in, 0, arc) / radius
    ahead = np.minimum(distance, lead_in) + radius * np.sin(angle)
    aside = radius * (1 - np.cos(angle)) + np.maximum(distance - lead_in - arc, 0)
    return ahead - JUNCTION_HALF_M + 1j * (from_offset + turn * aside)
