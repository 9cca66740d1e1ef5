"""Time to collision: until two cars' outlines touch, at their speeds along their routes."""

import math

import numpy as np

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.claims import NOT_IN_LINE, SIGHT, claim, meet
from opencda_marl.worlds.traffic.road.contacts import Contacts
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.boxes import separation
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import body_at, sample_of

CONFLICT_TTC_S = 1.5  # the threshold of the Surrogate Safety Assessment Model
STEP_S = 0.05
LONGEST_TTC_S = 60.0
CORNER_SWING = 2.0  # how many times faster than its centre a car's corner moves in a 2.7 m bend


@kernel(error_model="numpy")
def note_least_ttc(
    cars: np.ndarray,
    on_road: np.ndarray,
    least: np.ndarray,
    routes: Routes,
    contacts: Contacts,
    horizon_s: float,
) -> None:
    """Set each car's least time to collision in `least`, by slot; inf beyond the horizon."""
    sights = np.empty(len(on_road), SIGHT)
    for row, slot in enumerate(on_road):
        car, sight, least[slot] = cars[slot], sights[row], np.inf
        sight.route, sight.sample = car.route, sample_of(car)
        sight.horizon = sight.sample + int(car.speed * horizon_s / SAMPLE_M) + 2
    found = claim(sights, routes)
    for row, slot in enumerate(on_road):
        for index in range(meet(row, row, found, contacts)):
            encounter = found.encounters[index]
            other_slot, shift = on_road[encounter.row], found.relations[encounter.row].shift
            car, other = cars[slot], cars[other_slot]
            from_s, to_s = _shared_time(car, other, encounter, shift, routes, horizon_s)
            if from_s <= to_s:
                to_s = min(to_s, max(least[slot], least[other_slot]))
                ttc = time_to_touch(car, other, from_s, to_s, routes)
                least[slot], least[other_slot] = min(least[slot], ttc), min(least[other_slot], ttc)


@borrowing
def _shared_time(
    car: Record, other: Record, encounter: Record, shift: int, routes: Routes, horizon_s: float
) -> tuple[float, float]:
    """The span of time in which two cars could touch. For most encounters it is empty."""
    if shift != NOT_IN_LINE:
        apart = other.distance + shift * SAMPLE_M - car.distance
        later = apart + (other.speed - car.speed) * horizon_s
        reach = routes.table[car.route].reach + routes.table[other.route].reach
        catches_up = (min(apart, later) < reach) & (max(apart, later) > -reach)
        return 0.0 if catches_up else np.inf, horizon_s
    enters, leaves = _time_between(car, encounter.entry, encounter.exit)
    other_enters, other_leaves = _time_between(other, encounter.other_entry, encounter.other_exit)
    return max(enters, other_enters, 0.0), min(leaves, other_leaves, horizon_s)


@borrowing
def _time_between(car: Record, first: int, last: int) -> tuple[float, float]:
    pace = 1 / max(car.speed, 1e-6)
    entry_m, exit_m = (first - 1) * SAMPLE_M, (last + 1) * SAMPLE_M
    return (entry_m - car.distance) * pace, (exit_m - car.distance) * pace


@borrowing
def time_to_touch(car: Record, other: Record, from_s: float, to_s: float, routes: Routes) -> float:
    """The first multiple of STEP_S in that span at which two cars touch, or inf if none."""
    step, closing_m = int(from_s / STEP_S), max(car.speed + other.speed, 1e-6) * STEP_S
    route, other_route = routes.table[car.route], routes.table[other.route]
    while step * STEP_S < to_s + STEP_S / 2:
        seconds = step * STEP_S
        own, theirs = car.distance + car.speed * seconds, other.distance + other.speed * seconds
        if own >= route.length or theirs >= other_route.length:
            break
        a, b = body_at(car, routes, own), body_at(other, routes, theirs)
        clearance = math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2) - route.reach - other_route.reach
        if clearance < 0:
            clearance = separation(a, b) / CORNER_SWING
        if clearance < 0:
            return seconds
        step += int(clearance / closing_m) + 1
    return np.inf
