"""Which of the cars around a person they must follow, wait for or brake for.

Of two people whose routes meet, one always stays short of the road that the other has yet to use.
Before the stop line that is the one who started later, and beyond it the one with the later
ticket. So people neither collide nor wait for one another in a ring. `roundabout` has the one
exception. An automated car keeps the same rule only under `safety.turns`. Otherwise it holds no
ticket, and a person brakes for it once it is in their way or can no longer keep out of it.
"""

import math
from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.traffic.constants import HARD_BRAKING_MPS2, SAMPLE_M, VARIATION
from opencda_marl.worlds.traffic.people.pedals import behind, seconds_to
from opencda_marl.worlds.traffic.people.roundabout import limit_for
from opencda_marl.worlds.traffic.people.rules import ROUNDABOUT, Junction
from opencda_marl.worlds.traffic.road.contacts import NOWHERE, UNLIMITED
from opencda_marl.worlds.traffic.road.zones import limit_after
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import sample_of
from opencda_marl.worlds.traffic.vehicles.queues import NOBODY

HARDEST_BRAKING_MPS2 = float(VARIATION["braking"][1])
SAME_WAY_RAD = math.pi / 4
ZONE_PADDING_M = 0.4  # a leader's zone begins this far behind its bumper
ZONE_GAP_M = 0.5  # the gap that a person leaves before another's path
CROSSING_M = 10.0  # the distance from entering another's path to leaving it
LEAST_LEFT_M = 3.0  # a car that is still on the path has at least this far to go
CLOSE_CALL_S = 0.7
ROLLING_MPS = 1.5


class Sight(NamedTuple):
    following: float  # the acceleration that the cars ahead allow
    leader: int  # the slot of the car that allows the least
    gap: float  # the gap to that car
    room: float  # the distance to where they must let another car pass first
    first: int  # the slot of that car
    hazard_room: float  # the distance to the path of an automated car that they would meet
    hazard: int  # the slot of that car
    queued: bool  # whether a car that they cannot pass has to cross before they get a ticket


@inlined
def look(
    slot: int, cars: np.ndarray, people: np.ndarray, on_road: np.ndarray, junction: Junction
) -> Sight:
    car, person, rules, limits = cars[slot], people[slot], junction.rules, junction.limits
    first_touched, last_touched, points = junction.first, junction.last, junction.routes.points
    following = gap = room = hazard_room = np.inf
    leader = first = hazard = NOBODY
    queued, sample, line = False, sample_of(car), rules[car.route].line
    for other_slot in on_road:
        other, other_sample = cars[other_slot], sample_of(cars[other_slot])
        elsewhere = rules[other.route].approach != rules[car.route].approach
        takes_turns = (other.person != 0) | junction.turns
        if elsewhere & takes_turns & (people[other_slot].ticket == 0):
            continue  # they will wait at their own line
        limit, other_limit = limit_after(other, car, limits), limit_after(car, other, limits)
        if limit == UNLIMITED or other_limit == UNLIMITED or other_slot == slot:
            continue
        touched = first_touched[other.route, car.route, other_sample]
        if takes_turns and elsewhere and junction.control == ROUNDABOUT:
            limit = limit_for(car, other, rules[other.route].line, first_touched, last_touched)
            if limit == UNLIMITED:
                continue
        elif takes_turns:
            ticket = people[other_slot].ticket
            goes_later = ticket == 0 or 0 < person.ticket < ticket
            if limit * SAMPLE_M < line or other_limit * SAMPLE_M < rules[other.route].line:
                if (other.start_tick, other_slot) > (car.start_tick, slot):
                    continue
                queued |= goes_later
            elif goes_later:
                continue
        elif touched != NOWHERE:
            if touched + last_touched[other.route, car.route, other_sample] < 2 * sample:
                continue  # it is behind
            # A person stops short of its path if they still can. Otherwise it could never drive on.
            if limit <= sample or _heads_the_same_way(other, points[car.route, touched]):
                limit = touched
        ahead = limit * SAMPLE_M - car.distance
        leads = touched == limit and _heads_the_same_way(other, points[car.route, limit])
        if takes_turns:
            own_room = ahead - ZONE_GAP_M + (_sure_to_free(other, car, limits) if leads else 0.0)
            if own_room < room:
                room, first = own_room, other_slot
            # At a stop sign they move up behind a leader who is leaving, and keep no headway.
            leaves = people[other_slot].ticket > 0 and other.speed > max(car.speed - 1, 0.0)
            if leaves and rules[car.route].must_stop and not person.ticket:
                continue
        elif leads:
            queued |= limit * SAMPLE_M < line and other.speed < ROLLING_MPS
        elif (touched != NOWHERE or ahead > 0) and ahead - ZONE_GAP_M < hazard_room:
            to_path = other_limit * SAMPLE_M - other.distance
            if _would_meet(car, person, ahead, other, to_path):
                hazard_room, hazard = ahead - ZONE_GAP_M, other_slot
        if leads:
            apart = ahead + other.distance - other_sample * SAMPLE_M + ZONE_PADDING_M
            allowed = behind(person, car.speed, apart, other.speed)
            if allowed < following:
                following, leader, gap = allowed, other_slot, apart
    return Sight(following, leader, gap, room, first, hazard_room, hazard, queued)


@inlined
def _sure_to_free(leader: Record, car: Record, limits: np.ndarray) -> float:
    """The metres of a car's route that its leader will leave, however hard it brakes."""
    stopping_m = leader.speed**2 / (2 * HARDEST_BRAKING_MPS2)
    now = sample_of(leader)
    later = min(int((leader.distance + stopping_m) / SAMPLE_M), limits.shape[2] - 1)
    freed = limits[leader.route, car.route, later] - limits[leader.route, car.route, now]
    return min(freed, later - now) * SAMPLE_M


@inlined
def _heads_the_same_way(other: Record, point: Record) -> bool:
    turns = (other.heading - point.heading) / math.tau
    return abs(turns - round(turns)) < SAME_WAY_RAD / math.tau


@inlined
def _would_meet(car: Record, person: Record, ahead: float, other: Record, to_path: float) -> bool:
    """Whether a person who drove on would meet an automated car that can no longer stop gently."""
    if to_path > other.speed**2 / (2 * HARD_BRAKING_MPS2):
        return False
    speed = max(other.speed, 0.01)
    enters, leaves = to_path / speed, max(to_path + CROSSING_M, LEAST_LEFT_M) / speed
    own_enters = seconds_to(ahead, car.speed, person.acceleration, person.cruise)
    own_leaves = seconds_to(ahead + CROSSING_M, car.speed, person.acceleration, person.cruise)
    return own_enters < leaves + CLOSE_CALL_S and enters < own_leaves + CLOSE_CALL_S
