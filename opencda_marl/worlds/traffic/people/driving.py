"""One choice by every person on the road: to start, to cross, and how fast to go."""

import math

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import HARD_BRAKING_MPS2, SAMPLE_M
from opencda_marl.worlds.traffic.people.pedals import (
    COASTING_MPS2,
    STANDING_MPS,
    behind,
    on_open_road,
    press,
    pulling_away,
    up_to,
)
from opencda_marl.worlds.traffic.people.rules import ALL_WAY_STOP, SIGNAL_CONTROL, Junction
from opencda_marl.worlds.traffic.people.sight import Sight, look
from opencda_marl.worlds.traffic.people.tickets import WARY_MPS, Traffic, update_ticket
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.road.signal import Timing, actuate
from opencda_marl.worlds.traffic.simulators.starts import start_if_room
from opencda_marl.worlds.traffic.vehicles.cars import QUEUED, Record
from opencda_marl.worlds.traffic.vehicles.motion import drive, sample_of
from opencda_marl.worlds.traffic.vehicles.queues import NOBODY, still_driving, store_in_order

DISCHARGE_SHARE = 0.75  # the share of the cruising speed at which a queue passes the most cars
SUDDEN_MPS2 = 1.0  # a person needs time to react if they must brake this much harder than now
SLOWED_MPS2 = 0.3  # a person is held up if they accelerate this much less than on an open road


@kernel(parallel=True)
def drive_people(
    fleet: np.ndarray,
    people: np.ndarray,
    signals: np.ndarray,
    clocks: np.ndarray,
    paused: np.ndarray,
    heads: np.ndarray,
    behind: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    junction: Junction,
) -> None:
    # numba cannot pass a nested tuple into a parallel loop, so it is rebuilt inside.
    rules, control, phases, timing, routes, bends, first, last, limits, tick_s, ticks, turns = (
        junction
    )
    (least_s, most_s, gap_s, change_s), (table, points, legs) = timing, routes
    for world in prange(len(fleet)):
        if paused[world]:
            continue
        times, ways = Timing(least_s, most_s, gap_s, change_s), Routes(table, points, legs)
        same = Junction(
            rules, control, phases, times, ways, bends, first, last, limits, tick_s, ticks, turns
        )
        cars, tick = fleet[world], clocks[world]
        counts[world] = _start_people(
            cars,
            people[world],
            heads[world],
            behind[world],
            slots[world],
            counts[world],
            same,
            tick,
        )
        on_road = slots[world, : counts[world]]
        _drive_world(cars, people[world], on_road, heads[world], signals[world], same, tick)


@kernel(error_model="numpy")
def _drive_world(
    cars: np.ndarray,
    people: np.ndarray,
    on_road: np.ndarray,
    heads: np.ndarray,
    signal: Record,
    junction: Junction,
    tick: int,
) -> None:
    if junction.control == SIGNAL_CONTROL:
        _detect(cars, on_road, signal, junction, tick)
    traffic = Traffic(cars, people, on_road, heads, signal, tick)
    for slot in on_road:
        if cars[slot].person:
            sight = look(slot, cars, people, on_road, junction)
            update_ticket(slot, sight, traffic, junction)
            _choose_pedal(slot, cars, people, sight, junction)


@kernel
def _detect(
    cars: np.ndarray, on_road: np.ndarray, signal: Record, junction: Junction, tick: int
) -> None:
    routes, seen = np.empty(len(on_road), np.int64), np.empty((2, len(on_road)))
    for row, slot in enumerate(on_road):
        car = cars[slot]
        routes[row], seen[1, row] = car.route, car.speed
        seen[0, row] = junction.rules[car.route].line - car.distance
    now_s = tick * junction.tick_s
    actuate(signal, junction.phases, junction.timing, now_s, routes, seen[0], seen[1])


@inlined
def _choose_pedal(
    slot: int, cars: np.ndarray, people: np.ndarray, sight: Sight, junction: Junction
) -> None:
    car, person, step_s = cars[slot], people[slot], junction.ticks * junction.tick_s
    free = wanted = on_open_road(car, person, junction.bend_speeds, step_s)
    cause = NOBODY
    if not person.ticket:
        to_line = junction.rules[car.route].line - car.distance
        wanted = min(wanted, up_to(person, car.speed, to_line, step_s))
    elif junction.control == ALL_WAY_STOP and car.distance < junction.rules[car.route].far_side:
        wanted = min(wanted, (WARY_MPS - car.speed) / step_s)
    following, for_hazard = _after_reaction(car, person, sight, step_s)
    for allowed, other in (
        (up_to(person, car.speed, sight.room, step_s), sight.first),
        (following, sight.leader),
        (for_hazard, sight.hazard),
    ):
        if allowed < wanted:
            wanted, cause = allowed, other
    if car.speed <= STANDING_MPS and sight.hazard != NOBODY and cause == NOBODY:
        cause = sight.hazard  # they are waiting at the line for it
    if wanted < free - SLOWED_MPS2:
        _note_cause(person, cause, cars, people)
    wanted = pulling_away(person, car.speed, wanted, step_s)
    if person.held:
        _charge(people[person.held_by], car, person, wanted, junction)
    press(car, person, wanted, junction.ticks, junction.tick_s)


@inlined
def _after_reaction(
    car: Record, person: Record, sight: Sight, step_s: float
) -> tuple[float, float]:
    """The accelerations that the car ahead and a hazard allow, given the person's reaction time.

    A person foresees a need to brake that grows slowly. After a sudden one, they only coast until
    they have reacted.
    """
    sudden = sight.following < min(person.pedal, 0.0) - SUDDEN_MPS2
    lasts = person.alarm_s > 0 and sight.following < COASTING_MPS2
    person.alarm_s = person.alarm_s + step_s if sudden or lasts or sight.hazard != NOBODY else 0.0
    if person.alarm_s > person.reaction_s + step_s / 2:
        return sight.following, up_to(person, car.speed, sight.hazard_room, step_s)
    if sudden:
        return min(person.pedal, COASTING_MPS2), np.inf
    return sight.following, np.inf


@inlined
def _note_cause(person: Record, cause: int, cars: np.ndarray, people: np.ndarray) -> None:
    """The blame passes back along a queue of people to the automated car at its head."""
    if cause == NOBODY:
        person.held = False
    elif cars[cause].person:
        person.held, person.held_by = people[cause].held, people[cause].held_by
    else:
        person.held, person.held_by = True, cause


@inlined
def _charge(account: Record, car: Record, person: Record, pedal: float, junction: Junction) -> None:
    step_s, sample = junction.ticks * junction.tick_s, sample_of(car)
    from_rest = math.sqrt(2 * person.acceleration * (car.distance + SAMPLE_M))
    alone = min(person.cruise, junction.bend_speeds[car.route, sample], from_rest)
    account.delay_caused_s += step_s * max(1 - car.speed / alone, 0.0)
    account.braking_caused_s += step_s * (min(-pedal, car.speed / step_s) > HARD_BRAKING_MPS2)


@kernel(error_model="numpy")
def _start_people(
    cars: np.ndarray,
    people: np.ndarray,
    heads: np.ndarray,
    behind: np.ndarray,
    slots: np.ndarray,
    count: int,
    junction: Junction,
    tick: int,
) -> int:
    """Start the people who are due. Returns the number of cars on the road, which `slots` lists."""
    for lane, slot in enumerate(heads):
        if slot == NOBODY or not cars[slot].person or cars[slot].demand_tick > tick:
            continue
        on_road = still_driving(cars, slots[:count])
        if not start_if_room(cars, slot, on_road, tick, junction.routes, 0.0):
            continue
        on_road.append(slot)
        if _joins(slot, cars, people, slots[:count], junction, tick):
            heads[lane], count = behind[slot], store_in_order(on_road, slots)
        else:
            cars[slot].status, cars[slot].speed = QUEUED, 0.0
    return count


@kernel(error_model="numpy")
def _joins(
    slot: int,
    cars: np.ndarray,
    people: np.ndarray,
    on_road: np.ndarray,
    junction: Junction,
    tick: int,
) -> bool:
    """Set the speed at which a person enters the map, and say whether they have room to.

    A queue goes on beyond the map, so a person who has waited there enters at the queue's speed.
    If all started from rest, the edge of the map would pass fewer cars than a green light does.
    """
    car, person = cars[slot], people[slot]
    waited_s = max(tick - car.demand_tick - junction.ticks, 0) * junction.tick_s
    sight = look(slot, cars, people, on_road, junction)
    room = min(sight.room, sight.hazard_room, junction.rules[car.route].line)
    car.speed = min(
        person.acceleration * waited_s,
        DISCHARGE_SHARE * person.cruise,
        math.sqrt(person.braking * max(room, 0.0)),
        junction.bend_speeds[car.route, 0],
    )
    if sight.leader == NOBODY or not waited_s:
        return True
    leader_speed = cars[sight.leader].speed
    car.speed = min(car.speed, leader_speed)
    return behind(person, car.speed, sight.gap, leader_speed) > COASTING_MPS2


@kernel(error_model="numpy")
def lone_trip_ticks(
    cars: np.ndarray, people: np.ndarray, lengths: np.ndarray, junction: Junction
) -> np.ndarray:
    """Each person's trip time on an empty road with no sign or signal; 0 for an automated car."""
    trips, ticks, tick_s = np.zeros(len(cars), np.int64), junction.ticks, junction.tick_s
    people = people.copy()
    for slot, car in enumerate(cars.copy()):
        if not car.person:
            continue
        tick = max(-(-car.demand_tick // ticks), 1) * ticks  # when they first choose
        while car.distance < lengths[car.route]:
            if tick % ticks == 0:
                free = on_open_road(car, people[slot], junction.bend_speeds, ticks * tick_s)
                press(car, people[slot], free, ticks, tick_s)
            drive(car, junction.routes, tick_s)
            tick += 1
        trips[slot] = tick - car.demand_tick
    return trips
