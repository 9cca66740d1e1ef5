"""Moves a car up in the order of crossing, past cars that can still give way to it.

If cars crossed strictly in order of arrival, a junction with people would serve far fewer.
"""

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.people.rules import ROUNDABOUT, Junction
from opencda_marl.worlds.traffic.people.sight import ZONE_GAP_M
from opencda_marl.worlds.traffic.people.tickets import Traffic
from opencda_marl.worlds.traffic.road.contacts import UNLIMITED
from opencda_marl.worlds.traffic.road.zones import limit_after
from opencda_marl.worlds.traffic.vehicles.cars import Record


@kernel
def move_ahead(
    slot: int, first: int, claims: np.ndarray, traffic: Traffic, junction: Junction
) -> bool:
    """Move the car in `slot` ahead of `first` and all who wait for it. Returns whether it could.

    `claims` holds the road ahead of each slot's car that must be left to it.
    """
    cars, people, on_road = traffic.cars, traffic.people, traffic.on_road
    low, high = people[first].ticket, people[slot].ticket
    if junction.control == ROUNDABOUT or not 0 < low < high:
        return False
    between = [(people[other].ticket, other) for other in on_road]
    ahead, behind = [first][:0], [first]
    for ticket, other in sorted(between):
        if low < ticket < high:
            waits = False
            for earlier in behind:
                waits |= _limit_m(cars[earlier], cars[other], junction) < np.inf
            (behind if waits else ahead).append(other)
    for other in behind:
        if not _can_give_way(cars[other], claims[other], cars[slot], junction):
            return False
    ahead.append(slot)
    for place, other in enumerate(ahead + behind):
        people[other].ticket = low + place
    return True


@inlined
def _can_give_way(car: Record, claim: float, to: Record, junction: Junction) -> bool:
    """Two people keep their order, and so do two cars of one approach."""
    limit_m = _limit_m(to, car, junction)
    together = junction.rules[car.route].approach == junction.rules[to.route].approach
    if together or (car.person and to.person):
        return limit_m == np.inf
    return car.distance + claim <= limit_m - ZONE_GAP_M / 2


@inlined
def _limit_m(first: Record, second: Record, junction: Junction) -> float:
    """How far along its route `second` may go before `first` has passed; inf if they never meet."""
    limit = limit_after(first, second, junction.limits)
    other_limit = limit_after(second, first, junction.limits)
    return np.inf if limit == UNLIMITED or other_limit == UNLIMITED else limit * SAMPLE_M
