"""When a person may cross the stop line. They then hold a ticket, which gives their turn."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import ACCELERATION_MPS2, SAMPLE_M, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.people.pedals import STANDING_MPS, seconds_to
from opencda_marl.worlds.traffic.people.roundabout import first_at_entry
from opencda_marl.worlds.traffic.people.rules import (
    ALL_WAY_STOP,
    GIVE_WAY,
    ROUNDABOUT,
    SIGNAL_CONTROL,
    TWO_WAY_STOP,
    Junction,
)
from opencda_marl.worlds.traffic.people.sight import ROLLING_MPS, Sight
from opencda_marl.worlds.traffic.road.contacts import UNLIMITED
from opencda_marl.worlds.traffic.road.zones import limit_after
from opencda_marl.worlds.traffic.vehicles.cars import QUEUED, Record
from opencda_marl.worlds.traffic.vehicles.motion import sample_of
from opencda_marl.worlds.traffic.vehicles.queues import NOBODY

AT_LINE_M = 1.0
DECIDING_S = 0.6  # a person decides this long before they would have to brake for the line
STOPS_AT_YELLOW_MPS2 = 3.5  # a person stops at a yellow if it needs no harder braking

# At a two-way stop, and in turning left across oncoming cars.
ALMOST_STANDING_MPS = 0.5  # as slow as people get at the sign when the road is clear
CONFLICT_POINT_M = 3.5  # from the edge of a path to its middle, where gaps are timed
PASSING_S = 0.8  # a person moves off this long before the car that they waited for passes

RING_MPS = 7.0  # a person expects a slower car on a roundabout to reach this speed
# So that a roundabout never fills up, nobody enters behind a car that is this near and this slow.
JAM_M, JAMMED_MPS = 20.0, 3.0
ENTRY_GAP_S = 3.8  # the gap accepted at a roundabout, fitted to the Highway Capacity Manual

# At an all-way stop.
LOOKING_REACTIONS = 2.5  # a person stands for this many reaction times, at the line or in its queue
WARY_MPS = 5.5  # their top speed inside the junction
# A person sets off so that an earlier car is this far into their path when they are this near it.
ACROSS_M, SHORT_OF_M = 1.5, 7.0


class Lights(NamedTuple):
    """Without a signal, every route is in phase 0, whose green never ends."""

    phase: int  # the phase that has green, or had it last
    yellow_s: float  # the time since that green ended; negative while it lasts
    yellow_tick: float  # the tick at which it ended


class Traffic(NamedTuple):
    """One world at one tick."""

    cars: np.ndarray
    people: np.ndarray
    on_road: np.ndarray  # slots
    heads: np.ndarray  # the first slot in each entry lane's queue
    signal: Record
    tick: int


@inlined
def update_ticket(slot: int, sight: Sight, traffic: Traffic, junction: Junction) -> None:
    car, person = traffic.cars[slot], traffic.people[slot]
    rule, person.queued = junction.rules[car.route], sight.queued
    to_line = rule.line - car.distance
    _note_waiting(car, person, rule, junction, traffic.tick)
    green = _has_green(person, rule, _lights(traffic.signal, junction, traffic.tick))
    if person.ticket:
        can_stop = car.speed**2 < 2 * STOPS_AT_YELLOW_MPS2 * to_line
        if (sight.queued and to_line > 0) or (can_stop and not green):
            person.ticket = 0
        return
    unhindered = green and not sight.queued and sight.hazard == NOBODY
    if unhindered and _decides(car, person, rule, junction) and is_free(slot, traffic, junction):
        person.ticket, person.left_tick = 1 + latest_ticket(traffic), traffic.tick


@inlined
def _note_waiting(car: Record, person: Record, rule: Record, junction: Junction, tick: int) -> None:
    at_line = rule.line - car.distance < AT_LINE_M
    if car.speed <= (ALMOST_STANDING_MPS if junction.control == TWO_WAY_STOP else STANDING_MPS):
        if at_line and not person.stopped_tick:
            person.stopped_tick = 1 + tick
        person.looked_s += junction.ticks * junction.tick_s * (car.distance > AT_LINE_M)
    watching = junction.control >= GIVE_WAY or (junction.control == TWO_WAY_STOP and rule.rank > 1)
    if watching or (rule.must_stop and not at_line):
        person.waking_s = 0.0  # they see their turn coming, and so need no time to react


@inlined
def _lights(signal: Record, junction: Junction, tick: int) -> Lights:
    now_s, yellow_from_s = tick * junction.tick_s, signal.green_from_s - junction.timing.change_s
    if junction.control != SIGNAL_CONTROL or now_s >= signal.green_from_s:
        return Lights(signal.phase, -1.0, 0.0)
    return Lights(signal.previous, now_s - yellow_from_s, yellow_from_s / junction.tick_s)


@inlined
def _has_green(person: Record, rule: Record, lights: Lights) -> bool:
    """A person notices a yellow one reaction time late."""
    # One who has waited through the green to turn left does so as the oncoming cars stop.
    waited = rule.rank > 1 and 0 < person.stopped_tick < lights.yellow_tick
    return rule.phase == lights.phase and (lights.yellow_s < person.reaction_s or waited)


@inlined
def _decides(car: Record, person: Record, rule: Record, junction: Junction) -> bool:
    """Whether the moment has come to go on or to wait."""
    if junction.control == ALL_WAY_STOP:
        return person.stopped_tick > 0 and person.looked_s > LOOKING_REACTIONS * person.reaction_s
    if rule.must_stop:
        return person.stopped_tick > 0
    braking_m = car.speed * (DECIDING_S + car.speed / (2 * person.braking))
    return rule.line - car.distance < braking_m + AT_LINE_M


@inlined
def latest_ticket(traffic: Traffic) -> int:
    latest = 0
    for slot in traffic.on_road:
        latest = max(latest, traffic.people[slot].ticket)
    return latest


@kernel(error_model="numpy")
def is_free(slot: int, traffic: Traffic, junction: Junction) -> bool:
    """Whether the rules let a car go now. Cars that are about to enter the map count too."""
    cars, people, on_road, heads, signal, tick = traffic
    car, person, rules, limits = cars[slot], people[slot], junction.rules, junction.limits
    rule, lights, first = rules[car.route], _lights(signal, junction, tick), junction.first
    for index in range(len(on_road) + len(heads)):
        other_slot = on_road[index] if index < len(on_road) else heads[index - len(on_road)]
        other, driver = cars[other_slot], people[other_slot]
        if index >= len(on_road) and (other_slot == NOBODY or other.demand_tick <= tick):
            continue
        other_rule = rules[other.route]
        if other_rule.lane == rule.lane:
            since_s = (tick - driver.left_tick) * junction.tick_s
            if rule.must_stop and driver.ticket and since_s < rule.follow_up_s:
                return False
            continue
        path, limit = limit_after(car, other, limits), limit_after(other, car, limits)
        if path == UNLIMITED or limit == UNLIMITED:
            continue
        to_path, ahead = path * SAMPLE_M - other.distance, limit * SAMPLE_M - car.distance
        if junction.control == ALL_WAY_STOP:
            if _has_earlier_turn(other, driver, to_path, person, ahead, other_slot < slot):
                return False
        elif junction.control == ROUNDABOUT:
            to_entry = (
                first_at_entry(car, rule.line, other.route, first) * SAMPLE_M - other.distance
            )
            touched = first[other.route, car.route, sample_of(other)] * SAMPLE_M
            jams = rule.line < touched < rule.line + JAM_M and other.speed < JAMMED_MPS
            comes = to_entry > 0 and _is_too_near(other, driver, to_entry, car, person, rule)
            if driver.ticket and (jams or comes):
                return False
        elif rule.must_stop and other_rule.must_stop and driver.ticket and to_path > 0:
            return False
        elif other_rule.rank < rule.rank and _is_coming(other, driver, other_rule, lights):
            due_s = max(other.demand_tick - tick, 0) * junction.tick_s
            coming_s = due_s + _seconds_to_cover(other, driver, to_path + CONFLICT_POINT_M)
            if _is_too_short(coming_s, car, person, rule):
                return False
    return True


@inlined
def _has_earlier_turn(
    other: Record, driver: Record, to_path: float, person: Record, ahead: float, wins_ties: bool
) -> bool:
    """Whether, at an all-way stop, the other stopped earlier and will not be across in time."""
    if not (driver.ticket and other.person):
        return 0 < driver.stopped_tick < person.stopped_tick + wins_ties
    across_s = seconds_to(to_path + ACROSS_M, other.speed, driver.acceleration, WARY_MPS)
    return across_s > seconds_to(ahead - SHORT_OF_M, 0.0, person.acceleration, WARY_MPS)


@inlined
def _is_too_near(
    other: Record, driver: Record, to_entry: float, car: Record, person: Record, rule: Record
) -> bool:
    """Whether a car on a roundabout leaves too short a gap, or could not stop gently."""
    gap_s = seconds_to(to_entry, other.speed, driver.acceleration, RING_MPS) - _to_line_s(car, rule)
    braking_m = other.speed * (DECIDING_S + other.speed / (2 * driver.braking)) + AT_LINE_M
    return gap_s < ENTRY_GAP_S * person.caution or to_entry < braking_m


@inlined
def _to_line_s(car: Record, rule: Record) -> float:
    return (rule.line - car.distance) / car.speed if car.speed > ROLLING_MPS else 0.0


@inlined
def _is_too_short(coming_s: float, car: Record, person: Record, rule: Record) -> bool:
    """Whether a car with priority comes too soon after the person reaches their line."""
    return PASSING_S < coming_s - _to_line_s(car, rule) < rule.critical_gap_s * person.caution


@inlined
def _is_coming(car: Record, person: Record, rule: Record, lights: Lights) -> bool:
    """Nobody waits for a car that stands in a queue, or that is stopping for a light."""
    if not car.person:
        return car.speed > ROLLING_MPS or car.status == QUEUED
    if person.queued and car.speed < ROLLING_MPS:
        return False
    return person.ticket > 0 or _has_green(person, rule, lights)


@inlined
def _seconds_to_cover(car: Record, person: Record, distance: float) -> float:
    if car.person:
        return seconds_to(distance, car.speed, person.acceleration, person.cruise)
    return seconds_to(distance, car.speed, ACCELERATION_MPS2, TOP_SPEED_MPS)
