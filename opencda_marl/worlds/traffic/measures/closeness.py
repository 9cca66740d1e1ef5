"""How near a car's outline comes to another's, at every tick."""

from opencda_marl.support.kernels import borrowing
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.boxes import Box, gap_between
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import body_at

CLOSE_PASS_M = 1.0
NEAR_M = 1.25  # wider gaps are not measured; cars in neighbouring lanes are 1.6 m apart


@borrowing
def least_gap(
    car: Record,
    tally: Record,
    other: Record,
    other_tally: Record,
    tick: int,
    routes: Routes,
    tick_s: float,
) -> float:
    """The least gap between two cars since they were last measured, or NEAR_M if that is less."""
    driven = car.distance - tally.last_distance + other.distance - other_tally.last_distance
    reach = routes.table[car.route].reach + routes.table[other.route].reach
    if (car.x - other.x) ** 2 + (car.y - other.y) ** 2 > (reach + NEAR_M + driven) ** 2:
        return NEAR_M
    ticks = tick - max(tally.measured_tick, car.start_tick)
    other_ticks = tick - max(other_tally.measured_tick, other.start_tick)
    least = NEAR_M
    for back in range(min(ticks, other_ticks)):
        own = _outline_before(car, tally, back, ticks, routes, tick_s)
        theirs = _outline_before(other, other_tally, back, other_ticks, routes, tick_s)
        least = gap_between(own, theirs, least)
    return least


@borrowing
def _outline_before(
    car: Record, tally: Record, back: int, ticks: int, routes: Routes, tick_s: float
) -> Box:
    """A car's outline `back` ticks ago, if it accelerated steadily over the last `ticks`."""
    lead = (car.speed - tally.last_speed) * tick_s * back * (ticks - back) / (2 * ticks)
    distance = car.distance - (car.distance - tally.last_distance) * back / ticks - lead
    return body_at(car, routes, max(distance, 0.0))
