"""What a person makes of the cars around them.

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
from opencda_marl.worlds.traffic.road.zones import NOWHERE, UNLIMITED
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.queues import NOBODY

HARDEST_BRAKING_MPS2 = float(VARIATION["braking"][1])
SAME_WAY_RAD = math.pi / 4
ZONE_PADDING_M = 0.4  # by which a leader's zone begins behind its bumper
ZONE_GAP_M = 0.5  # that a person leaves before another's path
CROSSING_M = 10.0  # driven from entering another's path to leaving it
LEAST_LEFT_M = 3.0  # of that, for a car that is still on the path
CLOSE_CALL_S = 0.7
ROLLING_MPS = 1.5


class Sight(NamedTuple):
    following: float  # the acceleration that the cars ahead allow
    leader: int  # the slot of the one that allows least
    gap: float  # to that car
    room: float  # to where they must let a person pass first
    first: int  # the slot of that person
    hazard_room: float  # to the path of an automated car that they would meet
    hazard: int
    queued: bool  # whether a car that they cannot pass has to cross before they get a ticket


@inlined
def look(
    slot: int, cars: np.ndarray, people: np.ndarray, on_road: np.ndarray, junction: Junction
) -> Sight:
    car, person, rules, limits = cars[slot], people[slot], junction.rules, junction.limits
    first_touched, last_touched, points = junction.first, junction.last, junction.points
    following = gap = room = hazard_room = np.inf
    leader = first = hazard = NOBODY
    queued, sample, line = False, int(car.distance / SAMPLE_M), rules[car.route].line
    for other_slot in on_road:
        other, other_sample = cars[other_slot], int(cars[other_slot].distance / SAMPLE_M)
        elsewhere = rules[other.route].approach != rules[car.route].approach
        takes_turns = (other.person != 0) | junction.turns
        if elsewhere & takes_turns & (people[other_slot].ticket == 0):
            continue  # they will wait at their own line
        limit = limits[other.route, car.route, other_sample]
        other_limit = limits[car.route, other.route, sample]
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
            # They stop out of its way if they still can, or it could never drive on.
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
    now = int(leader.distance / SAMPLE_M)
    later = min(int((leader.distance + stopping_m) / SAMPLE_M), limits.shape[2] - 1)
    freed = limits[leader.route, car.route, later] - limits[leader.route, car.route, now]
    return min(freed, later - now) * SAMPLE_M


@inlined
def _heads_the_same_way(other: Record, point: Record) -> bool:
    turns = (other.heading - point.heading) / math.tau
    return abs(turns - round(turns)) < SAME_WAY_RAD / math.tau


@inlined
def _would_meet(car: Record, person: Record, ahead: float, other: Record, to_path: float) -> bool:
    """If the person drove on, and an automated car that cannot stop in comfort kept its speed."""
    if to_path > other.speed**2 / (2 * HARD_BRAKING_MPS2):
        return False
    speed = max(other.speed, 0.01)
    enters, leaves = to_path / speed, max(to_path + CROSSING_M, LEAST_LEFT_M) / speed
    own_enters = seconds_to(ahead, car.speed, person.acceleration, person.cruise)
    own_leaves = seconds_to(ahead + CROSSING_M, car.speed, person.acceleration, person.cruise)
    return own_enters < leaves + CLOSE_CALL_S and enters < own_leaves + CLOSE_CALL_S
