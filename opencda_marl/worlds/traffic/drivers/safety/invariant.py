"""The shield's rule among automated cars.

It keeps one invariant: if every car braked now, then of any two cars one could pass first while
the other stayed short of its route. Braking always preserves this. Each car gets the target that
it wishes for if that preserves it too and closes no ring of cars that wait for one another, and
otherwise the nearest one that does.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.drivers.safety.orders import (
    Orders,
    adopt,
    all_waiting_for,
    closes_ring,
    orders_of,
    waits_for_anyone,
)
from opencda_marl.worlds.traffic.drivers.safety.precedence import (
    Course,
    Paths,
    can_precede,
    nearest_sample,
    predict,
    stop_apart,
)
from opencda_marl.worlds.traffic.drivers.safety.turns import STANDING_MPS
from opencda_marl.worlds.traffic.road.claims import NOBODY, SIGHT, samples_in_sight
from opencda_marl.worlds.traffic.road.contacts import Contacts
from opencda_marl.worlds.traffic.road.road_map import FREE_START_M
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.limits import Vehicle
from opencda_marl.worlds.traffic.vehicles.stopping import gentle_stopping_distance

BISECTIONS = 3
# Targets further than these from a car's speed all give full braking, or full acceleration.
FULL_BRAKING_MPS, FULL_ACCELERATION_MPS = 6.0, 3.0
MOST_FORGIVEN_SAMPLES = 12


class Rules(NamedTuple):
    most_ticks: int  # of a path
    escort_mps: float  # the speed at which a stalled car is driven on; 0 lets it stand
    patience_s: float  # how long it may stand first


@kernel(parallel=True)
def filter_worlds(
    fleet: np.ndarray,
    stalled: np.ndarray,
    starts: np.ndarray,
    slots: np.ndarray,
    targets: np.ndarray,
    routes: Routes,
    contacts: Contacts,
    vehicle: Vehicle,
    tick_s: float,
    decision_ticks: int,
    overrun: float,
    rules: Rules,
) -> None:
    """`stalled` counts, by world and slot, the checks for which each car has been stalled."""
    for world in prange(len(fleet)):
        rows, timing = slice(starts[world], starts[world + 1]), (tick_s, decision_ticks, overrun)
        cars, own = fleet[world][slots[rows]], stalled[world]
        _filter_world(
            cars, own, slots[rows], targets[rows], routes, contacts, vehicle, *timing, rules
        )


@kernel
def _filter_world(
    cars: np.ndarray,
    stalled: np.ndarray,
    slots: np.ndarray,
    targets: np.ndarray,
    routes: Routes,
    contacts: Contacts,
    vehicle: Vehicle,
    tick_s: float,
    decision_ticks: int,
    overrun: float,
    rules: Rules,
) -> None:
    count, course = len(cars), Course(routes, tick_s, decision_ticks, overrun)
    samples, numbers = np.empty((count, rules.most_ticks), np.int32), np.zeros((3, count), np.int64)
    paths = Paths(samples, numbers[0], numbers[1], np.empty(count), numbers[2])
    orders = orders_of(_sights(cars, routes, vehicle), routes, contacts)
    if rules.escort_mps and _anyone_stands(cars, slots, stalled):
        _assume_braking(cars, course, paths, orders)
        for row, slot in enumerate(slots):
            stalls = _stands(cars[row], stalled[slot]) and _blocks(row, cars, routes.table, orders)
            stalled[slot] = stalled[slot] + 1 if stalls else 0
            if stalled[slot] * decision_ticks * tick_s > rules.patience_s:
                targets[row] = max(targets[row], rules.escort_mps)
    elif not overrun and _settle_in_one_pass(targets, cars, course, paths, orders):
        return
    else:
        _assume_braking(cars, course, paths, orders)
    # A car may be refused only because a later car is still assumed to brake, so it tries again.
    refused = np.zeros(count, np.bool_)
    for row in range(count):
        if not _grant(row, targets[row], count, cars, course, paths, orders):
            refused[row] = True
            _predict(row, 0.0, cars, course, paths)
    for row in range(count):
        if refused[row]:
            targets[row] = _best_target(row, targets[row], count, cars, course, paths, orders)


@inlined
def _sights(cars: np.ndarray, routes: Routes, vehicle: Vehicle) -> np.ndarray:
    sights = np.empty(len(cars), SIGHT)
    for row, car in enumerate(cars):
        sight, stopping_m = sights[row], gentle_stopping_distance(car.speed, 0.0, vehicle)
        sight.route, sight.sample = car.route, nearest_sample(car.distance, routes.table[car.route])
        sight.horizon = sight.sample + samples_in_sight(car.speed, stopping_m)
    return sights


@kernel
def _settle_in_one_pass(
    targets: np.ndarray, cars: np.ndarray, course: Course, paths: Paths, orders: Orders
) -> bool:
    """Let each car give way to those before it. That usually works, with half the predictions."""
    settled = targets.copy()
    for row in range(len(cars)):
        settled[row] = _best_target(row, targets[row], row, cars, course, paths, orders)
        if settled[row] == 0 and not _grant(row, 0.0, row, cars, course, paths, orders):
            return False
    targets[:] = settled
    return True


@kernel
def _assume_braking(cars: np.ndarray, course: Course, paths: Paths, orders: Orders) -> None:
    """Find who waits for whom if all cars brake.

    A CARLA car may have overrun its stop and so closed a ring. It is forgiven just enough samples
    to open the ring again. Any other pair without an order has only now come into sight.
    """
    for _ in range(1 + (MOST_FORGIVEN_SAMPLES if course.overrun else 0)):
        for row in range(len(cars)):
            _predict(row, 0.0, cars, course, paths)
            if not _compare(row, row, cars, course, paths, orders) and not course.overrun:
                _note_tangles(row, orders)
            adopt(orders, row, row)
        if not course.overrun or not _forgive_rings(paths, orders):
            return


@inlined
def _note_tangles(row: int, orders: Orders) -> None:
    number = orders.first_links[row]
    while number != NOBODY:
        link, back = orders.links[number], orders.links[number ^ 1]
        if link.other < row and link.would_lead and back.would_lead:
            link.tangled = back.tangled = True
            link.would_lead = back.would_lead = False
        number = link.next


@kernel
def _forgive_rings(paths: Paths, orders: Orders) -> bool:
    """Forgive one more sample to each car that is in a ring. Returns whether there was any."""
    found = False
    for row in range(len(paths.forgiven)):
        if row in all_waiting_for(orders, row):
            paths.forgiven[row] += 1
            found = True
    return found


@kernel(inline="always")
def _predict(row: int, target: float, cars: np.ndarray, course: Course, paths: Paths) -> None:
    predict(cars[row], target, course, paths, row)
    if target == 0 and paths.forgiven[row]:
        least = paths.samples[row, paths.lengths[row] - 1] - _padding(cars[row])
        paths.furthest[row] = max(paths.furthest[row] - paths.forgiven[row], least)


@inlined
def _shortfall(row: int, cars: np.ndarray, course: Course, paths: Paths) -> int:
    """The samples by which a car may stop short of where it is predicted to."""
    return max(int(course.overrun > 0) - paths.forgiven[row], -_padding(cars[row]))


@inlined
def _padding(car: Record) -> int:
    """The samples by which a car may intrude into a zone. A standing car can use its padding."""
    return int(car.speed <= STANDING_MPS)


@kernel
def _best_target(
    row: int,
    wish: float,
    others: int,
    cars: np.ndarray,
    course: Course,
    paths: Paths,
    orders: Orders,
) -> float:
    if _grant(row, wish, others, cars, course, paths, orders):
        return wish
    best, speed = 0.0, cars[row].speed
    low, high = max(speed - FULL_BRAKING_MPS, 0.0), min(wish, speed + FULL_ACCELERATION_MPS)
    for _ in range(BISECTIONS if low < high else 0):
        middle = (low + high) / 2
        if _grant(row, middle, others, cars, course, paths, orders):
            best = low = middle
        else:
            high = middle
    _predict(row, best, cars, course, paths)
    return best


@kernel
def _grant(
    row: int,
    target: float,
    others: int,
    cars: np.ndarray,
    course: Course,
    paths: Paths,
    orders: Orders,
) -> bool:
    """Adopt a target if it keeps the invariant with the first `others` cars."""
    _predict(row, target, cars, course, paths)
    granted = _compare(row, others, cars, course, paths, orders)
    granted = granted and not closes_ring(orders, row, others)
    if granted:
        adopt(orders, row, others)
    return granted


@kernel(error_model="numpy")
def _compare(
    row: int, others: int, cars: np.ndarray, course: Course, paths: Paths, orders: Orders
) -> bool:
    """Find who would wait for whom among a car and the first `others`; False if neither can."""
    short, number, possible = _shortfall(row, cars, course, paths), orders.first_links[row], True
    while number != NOBODY:
        link, back = orders.links[number], orders.links[number ^ 1]
        if link.other < others:
            if link.tangled:
                possible = possible and stop_apart(row, link.other, cars, course.routes, paths)
            else:
                other_short = _shortfall(link.other, cars, course, paths)
                link.would_lead = not can_precede(link.other, back, orders, paths, other_short)
                back.would_lead = not can_precede(row, link, orders, paths, short)
                possible &= not (link.would_lead and back.would_lead)
        number = link.next
    return possible


@kernel
def _anyone_stands(cars: np.ndarray, slots: np.ndarray, stalled: np.ndarray) -> bool:
    for row, slot in enumerate(slots):  # noqa: SIM110 (numba has no generator expressions)
        if _stands(cars[row], stalled[slot]):
            return True
    return False


@kernel
def _stands(car: Record, stalled: int) -> bool:
    """A stalled car still counts as standing while it is being driven on."""
    return stalled > 0 or (car.speed <= STANDING_MPS and car.distance > FREE_START_M)


@kernel
def _blocks(row: int, cars: np.ndarray, table: np.ndarray, orders: Orders) -> bool:
    """Whether a car waits for nobody, and a car from another lane waits for it.

    Its policy may then be giving way to a car that the shield is holding back for it.
    """
    if waits_for_anyone(orders, row):
        return False
    for other in all_waiting_for(orders, row):
        if table[cars[other].route].entry != table[cars[row].route].entry:
            return True
    return False
