"""How near a car's outline comes to another's, at every tick."""

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, REACH_M
from opencda_marl.worlds.traffic.measures.conflicts import outline
from opencda_marl.worlds.traffic.vehicles.boxes import Box, gap_between
from opencda_marl.worlds.traffic.vehicles.cars import Record

CLOSE_PASS_M = 1.0
NEAR_M = 1.25  # wider gaps are not measured; cars in neighbouring lanes are 1.6 m apart


@inlined
def least_gap(
    car: Record,
    tally: Record,
    other: Record,
    other_tally: Record,
    tick: int,
    points: np.ndarray,
    tick_s: float,
) -> float:
    """The least gap between two cars since they were last measured, or NEAR_M if that is less."""
    driven = car.distance - tally.last_distance + other.distance - other_tally.last_distance
    if (car.x - other.x) ** 2 + (car.y - other.y) ** 2 > (REACH_M + NEAR_M + driven) ** 2:
        return NEAR_M
    ticks = tick - max(tally.measured_tick, car.start_tick)
    other_ticks = tick - max(other_tally.measured_tick, other.start_tick)
    least = NEAR_M
    for back in range(min(ticks, other_ticks)):
        own = _outline_before(car, tally, back, ticks, points, tick_s)
        theirs = _outline_before(other, other_tally, back, other_ticks, points, tick_s)
        least = gap_between(own, theirs, least)
    return least


@inlined
def _outline_before(
    car: Record, tally: Record, back: int, ticks: int, points: np.ndarray, tick_s: float
) -> Box:
    """A car's outline `back` ticks ago, if it accelerated steadily over the last `ticks`."""
    lead = (car.speed - tally.last_speed) * tick_s * back * (ticks - back) / (2 * ticks)
    distance = car.distance - (car.distance - tally.last_distance) * back / ticks - lead
    return outline(points, car.route, max(distance, 0.0), CAR_LENGTH_M + car.extra_length)
