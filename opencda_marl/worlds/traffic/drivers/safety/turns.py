"""The shield among people: automated cars take their turns by the people's own rule.

If people and automated cars each kept an order of their own, rings would form through both. So a
car takes a ticket before it could no longer stop at its line, and then stays able to stop short of
the road that those with earlier tickets have yet to use. People do the same for it.
"""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import BRAKING_MPS2
from opencda_marl.worlds.traffic.drivers.safety.crossing_order import move_ahead
from opencda_marl.worlds.traffic.drivers.safety.precedence import is_still_stopping
from opencda_marl.worlds.traffic.people.population import Population
from opencda_marl.worlds.traffic.people.rules import ROUNDABOUT, Junction
from opencda_marl.worlds.traffic.people.sight import Sight, look
from opencda_marl.worlds.traffic.people.tickets import Traffic, is_free, latest_ticket
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record
from opencda_marl.worlds.traffic.vehicles.motion import lag_of, motion_of, next_motion
from opencda_marl.worlds.traffic.vehicles.stopping import braking_distance

BISECTIONS = 7
PERSON_SPARE_M = 4.0  # the road that is left to a person beyond their stopping distance
PERSON_ASKS_M = 5.0  # with less room than this to spare, a person asks to move up the order
STANDING_MPS = 0.3
ESCORT_MPS = 8.0
HELD_UP_M = 5.0  # a car with less room than this waits for another
# How long a car may hold up others for no reason: with a ticket, and without one.
PATIENCE_S, PATIENCE_AT_LINE_S = 1.0, 10.0


class Handling(NamedTuple):
    overrun: float  # the share by which a physical car may need more road to stop
    escort_mps: float  # the speed at which a stalled car is driven on; 0 lets it stand


def in_turn(
    wishes: np.ndarray,
    fleet: np.ndarray,
    driving: tuple[np.ndarray, np.ndarray],
    population: Population,
    config: IntersectionConfig,
    *,
    escort: bool = True,
) -> np.ndarray:
    """Safe targets for the automated cars. In an episode without people, wishes are kept."""
    (worlds, slots), targets = driving, wishes.astype(float)
    starts = np.searchsorted(worlds, np.arange(len(fleet) + 1))
    handling = Handling(config.overrun, escort * min(ESCORT_MPS, config.max_speed_mps))
    junction = population.share_turns()
    people, signals = population.people, population.signals
    _take_turns(fleet, people, signals, starts, slots.copy(), targets, junction, handling)
    return targets


@kernel(error_model="numpy")
def _take_turns(
    fleet: np.ndarray,
    people: np.ndarray,
    signals: np.ndarray,
    starts: np.ndarray,
    slots: np.ndarray,
    targets: np.ndarray,
    junction: Junction,
    handling: Handling,
) -> None:
    for world, cars in enumerate(fleet):
        if starts[world] == starts[world + 1] or not _has_people(cars):
            continue
        on_road = np.array([slot for slot in range(len(cars)) if cars[slot].status == DRIVING])
        traffic = Traffic(cars, people[world], on_road, on_road[:0], signals[world], 0)
        claims = _claims(traffic, junction, handling)
        for slot in on_road:
            if cars[slot].person and traffic.people[slot].ticket:
                _room_in_order(slot, claims[slot] + PERSON_ASKS_M, claims, traffic, junction)
        for row in range(starts[world], starts[world + 1]):
            slot = slots[row]
            targets[row] = _target_in_turn(slot, targets[row], claims, traffic, junction, handling)
            claims[slot] = _road_needed(cars[slot], targets[row], junction, handling)


@kernel(error_model="numpy")
def _claims(traffic: Traffic, junction: Junction, handling: Handling) -> np.ndarray:
    """By slot, the road that each car needs to stop. A person must react, and brakes gently."""
    claims = np.empty(len(traffic.cars))
    for slot in traffic.on_road:
        car, person = traffic.cars[slot], traffic.people[slot]
        if car.person:
            stop_s = person.reaction_s + car.speed / (2 * person.braking)
            claims[slot] = car.speed * stop_s + PERSON_SPARE_M
        else:
            claims[slot] = _road_needed(car, 0.0, junction, handling)
    return claims


@inlined
def _has_people(cars: np.ndarray) -> bool:
    for car in cars:  # noqa: SIM110 (numba has no generator expressions)
        if car.person:
            return True
    return False


@kernel(error_model="numpy")
def _target_in_turn(
    slot: int,
    wish: float,
    claims: np.ndarray,
    traffic: Traffic,
    junction: Junction,
    handling: Handling,
) -> float:
    car, own = traffic.cars[slot], traffic.people[slot]
    sight = _look(slot, traffic, junction)
    if handling.escort_mps and _is_stalled(slot, sight, traffic, junction):
        wish = max(wish, handling.escort_mps)
    to_line = junction.rules[car.route].last_stop - car.distance
    can_stop = _road_needed(car, 0.0, junction, handling) <= to_line
    wanted = _road_needed(car, wish, junction, handling)
    goes_on = wanted > to_line
    if can_stop and (sight.queued or not goes_on):
        own.ticket = 0
    elif not own.ticket and (not can_stop or _may_enter(slot, traffic, junction)):
        own.ticket = 1 + latest_ticket(traffic)
    room = min(sight.room, to_line)
    if own.ticket:
        room = _room_in_order(slot, wanted, claims, traffic, junction)
    return _fastest_within(room, car, wish, junction, handling)


@kernel(error_model="numpy")
def _room_in_order(
    slot: int, wanted: float, claims: np.ndarray, traffic: Traffic, junction: Junction
) -> float:
    """Move a car up the order until it has the room that it wants, if it may. Returns its room."""
    sight = _look(slot, traffic, junction)
    while sight.room < wanted and move_ahead(slot, sight.first, claims, traffic, junction):
        sight = _look(slot, traffic, junction)
    return sight.room


@kernel(error_model="numpy")
def _look(slot: int, traffic: Traffic, junction: Junction) -> Sight:
    return look(slot, traffic.cars, traffic.people, traffic.on_road, junction)


@inlined
def _may_enter(slot: int, traffic: Traffic, junction: Junction) -> bool:
    """On a roundabout a ticket gives no place in an order, so a car waits for a gap."""
    return junction.control != ROUNDABOUT or is_free(slot, traffic, junction)


@kernel(error_model="numpy")
def _road_needed(car: Record, target: float, junction: Junction, handling: Handling) -> float:
    """The road that a car uses if it follows a target until the next check, and then stops."""
    motion = motion_of(car)
    for _ in range(junction.ticks):
        motion = next_motion(car, motion, target, junction.routes, junction.tick_s)
    while car.jerk and is_still_stopping(car, motion):
        motion = next_motion(car, motion, 0.0, junction.routes, junction.tick_s)
    rest = braking_distance(motion.speed, BRAKING_MPS2 + car.extra_braking, lag_of(car))
    return (motion.distance + rest - car.distance) * (1 + handling.overrun)


@kernel(error_model="numpy")
def _fastest_within(
    room: float, car: Record, wish: float, junction: Junction, handling: Handling
) -> float:
    if _road_needed(car, wish, junction, handling) <= room:
        return wish
    low, high = 0.0, wish
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        if _road_needed(car, middle, junction, handling) <= room:
            low = middle
        else:
            high = middle
    return low


@kernel(error_model="numpy")
def _is_stalled(slot: int, sight: Sight, traffic: Traffic, junction: Junction) -> bool:
    """Whether a car has held up others for too long. It then stays stalled until it is across.

    Its policy may be giving way to a car that is waiting for it.
    """
    car, own, step_s = traffic.cars[slot], traffic.people[slot], junction.ticks * junction.tick_s
    patience_s = PATIENCE_S if own.ticket else PATIENCE_AT_LINE_S
    if own.stalled * step_s > patience_s and car.distance < junction.rules[car.route].far_side:
        return True
    stands = car.speed <= STANDING_MPS and sight.room > 1.0
    own.stalled = own.stalled + 1 if stands and _holds_up(slot, traffic, junction) else 0
    return own.stalled * step_s > patience_s


@kernel(error_model="numpy")
def _holds_up(slot: int, traffic: Traffic, junction: Junction) -> bool:
    for other in traffic.on_road:
        sight = _look(other, traffic, junction)
        if sight.first == slot and sight.room < HELD_UP_M:
            return True
    return False
