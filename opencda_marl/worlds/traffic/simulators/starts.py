"""The rule, shared by all simulators, for when a queued car has room to enter the road."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import (
    CAR_LENGTH_M,
    START_GAP_M,
    VARIATION,
)
from opencda_marl.worlds.traffic.road.free_flow import entry_speed
from opencda_marl.worlds.traffic.road.grid import Grid, find_near, grid_of
from opencda_marl.worlds.traffic.road.routes import Routes, can_meet, point_along
from opencda_marl.worlds.traffic.vehicles.boxes import Box, overlap
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record
from opencda_marl.worlds.traffic.vehicles.motion import body, body_at, place
from opencda_marl.worlds.traffic.vehicles.queues import (
    NOBODY,
    Queues,
    still_driving,
    store_in_order,
)

LONGEST_M = float(VARIATION["length"][1])
# A new car leaves any other the room to notice it and to stop gently, and needs the same itself.
NOTICE_S, GENTLE_MPS2 = 1.2, 3.5
LOOKING_STEP_M = 2.0
CUTTING_IN_M = 15.0  # even a slow car may change into a new car's lane within this much road
MOST_REACH_M = 30.0  # of two long vehicles, and what one drives while a grid is in use


@inlined
def _notice_m(speed: float) -> float:
    return speed * (NOTICE_S + speed / (2 * GENTLE_MPS2))


@inlined
def first_due(cars: np.ndarray, heads: np.ndarray) -> float:
    """The earliest tick at which a queue has a car to start."""
    due = np.inf
    for slot in heads:
        if slot != NOBODY:
            due = min(due, cars[slot].demand_tick)
    return due


@inlined
def start_from_queues(
    cars: np.ndarray,
    heads: np.ndarray,
    behind: np.ndarray,
    on_road: list[int],
    grid: Grid,
    tick: int,
    routes: Routes,
    first_target: float,
) -> None:
    """Cars of one lane need the same room, so only the first of each queue can start.

    Each new car is added to `on_road` and to its grid. People decide for themselves when to start.
    """
    for lane in range(len(heads)):
        while heads[lane] != NOBODY:
            slot = heads[lane]
            is_due = cars[slot].demand_tick <= tick and not cars[slot].person
            if not is_due or not _start_among(cars, slot, grid, tick, routes, first_target):
                break
            heads[lane] = behind[slot]
            on_road.append(slot)
            grid.unsorted.append(slot)


@kernel
def start_in_all_worlds(
    fleet: np.ndarray, queues: Queues, ticks: np.ndarray, routes: Routes, first_target: float
) -> None:
    heads, behind, slots, counts = queues
    for world, cars in enumerate(fleet):
        on_road = still_driving(cars, slots[world, : counts[world]])
        grid, tick = grid_of(cars, on_road), ticks[world]
        start_from_queues(
            cars, heads[world], behind[world], on_road, grid, tick, routes, first_target
        )
        counts[world] = store_in_order(on_road, slots[world])


@kernel
def _start_among(
    cars: np.ndarray, slot: int, grid: Grid, tick: int, routes: Routes, first_target: float
) -> bool:
    car, near = cars[slot], [slot][:0]
    place(car, routes)
    if car.distance:  # a rehearsal resumes its trip, which began at its `start_tick`
        car.status, car.demand_tick, car.target_speed = DRIVING, car.start_tick, car.speed
        return True
    own_m = _notice_m(routes.table[car.route].start_speed)
    find_near(grid, car.x, car.y, own_m + _notice_m(first_target) + MOST_REACH_M, near)
    return start_if_room(cars, slot, near, tick, routes, first_target)


@kernel
def start_if_room(
    cars: np.ndarray, slot: int, near: list[int], tick: int, routes: Routes, first_target: float
) -> bool:
    """`near` lists the slots of the cars that could be in the way."""
    car = cars[slot]
    place(car, routes)
    needed, joins = _room_needed(car, routes), routes.table[car.route].joins_traffic
    at = point_along(routes, car, 0.0)
    for other_slot in near:
        other = cars[other_slot]
        ahead_m = _notice_m(other.speed) if joins else 0.0
        if other.status == DRIVING and _distance_to(needed, at, other, ahead_m, routes) < np.inf:
            return False
    car.target_speed = first_target
    if routes.table[car.route].start_speed:
        car.speed = speed = min(_safe_speed(car, cars, near, routes), first_target)
        if speed < entry_speed(routes, car.route):  # it must not speed up before it has looked
            car.target_speed = car.speed
    car.status, car.start_tick = DRIVING, tick
    return True


@inlined
def _room_needed(car: Record, routes: Routes) -> Box:
    x = car.x + START_GAP_M / 2 * math.cos(car.heading)
    y = car.y + START_GAP_M / 2 * math.sin(car.heading)
    # A short car needs as much room as a long one would, which the shield counts on.
    length = max(LONGEST_M, CAR_LENGTH_M + car.extra_length) if car.extra_length else CAR_LENGTH_M
    return Box(x, y, car.heading, length + START_GAP_M, routes.table[car.route].body_width)


@kernel(error_model="numpy")
def _distance_to(box: Box, at: Record, car: Record, most_m: float, routes: Routes) -> float:
    """About how far a car can drive before it touches a box at a point; inf if over `most_m`."""
    if overlap(box, body(car, routes)) and can_meet(at, point_along(routes, car, 0.0)):
        return 0.0
    reach, driven = routes.table[car.route].reach + (box.length + box.width) / 2, 0.0
    most_m, x, y = min(most_m, routes.table[car.route].length - car.distance), car.x, car.y
    while True:
        driven += max(math.hypot(x - box.x, y - box.y) - reach, LOOKING_STEP_M)
        if driven > most_m:
            return np.inf
        later = body_at(car, routes, car.distance + driven)
        if overlap(box, later) and can_meet(at, point_along(routes, car, driven)):
            return driven
        x, y = later.x, later.y


@kernel(error_model="numpy")
def _safe_speed(car: Record, cars: np.ndarray, near: list[int], routes: Routes) -> float:
    """The speed at which a car enters, so as to stop gently for any car that comes its way."""
    speed = entry_speed(routes, car.route)
    for slot in near:
        other = cars[slot]
        ahead_m = 0.0
        left_m = routes.table[other.route].length - other.distance
        most_m = min(max(_notice_m(other.speed), CUTTING_IN_M), left_m)
        while other.status == DRIVING and ahead_m <= most_m:
            later = body_at(other, routes, other.distance + ahead_m)
            at = point_along(routes, other, ahead_m)
            room = _distance_to(later, at, car, _notice_m(speed), routes) - LOOKING_STEP_M
            room -= START_GAP_M
            # Only a leader is sure to move out of the way.
            away = other.speed * max(math.cos(other.heading - car.heading), 0.0) * (not ahead_m)
            lag = NOTICE_S * GENTLE_MPS2
            allowed = math.sqrt(lag**2 + away**2 + 2 * GENTLE_MPS2 * max(room, 0.0)) - lag
            speed, ahead_m = min(speed, allowed), ahead_m + CAR_LENGTH_M
            if room < np.inf:
                break
    return speed
