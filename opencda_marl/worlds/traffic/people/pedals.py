"""How a person accelerates and brakes: on an open road, behind a car and up to a place to stop."""

import math

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.traffic.constants import BRAKING_MPS2, SAMPLE_M
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import lag_of

STANDSTILL_GAP_M = 2.0
HEADWAY_OVER_REACTION_S = 0.05
LEAST_GAP_M = 0.6  # a person brakes hard to keep this gap
CLOSE_ENOUGH_M = 0.3  # a person who stands this near a stopping place does not creep up to it
STANDING_MPS = 0.05
WORTH_MOVING_MPS2 = 0.2
COASTING_MPS2 = -0.5  # with the foot off both pedals


@inlined
def on_open_road(car: Record, person: Record, bend_speeds: np.ndarray, step_s: float) -> float:
    """The free term of the intelligent driver model, with slowing for bends."""
    ahead = min(int((car.distance + car.speed * step_s) / SAMPLE_M) + 1, bend_speeds.shape[1] - 1)
    free = person.acceleration * (1 - (car.speed / person.cruise) ** 4)
    return min(free, max((bend_speeds[car.route, ahead] - car.speed) / step_s, -person.braking))


@inlined
def behind(person: Record, speed: float, gap: float, leader_speed: float) -> float:
    """The intelligent driver model (Treiber, Hennecke and Helbing, 2000).

    That model overreacts to a short gap, so braking beyond comfort is held to what a stop needs.
    """
    closing = (speed - leader_speed) / (2 * math.sqrt(person.acceleration * person.braking))
    headway_s = person.reaction_s + HEADWAY_OVER_REACTION_S
    wanted_gap = STANDSTILL_GAP_M + max(speed * (headway_s + closing), 0.0)
    crowding = (wanted_gap / max(gap, 0.1)) ** 2
    model = person.acceleration * (1 - (speed / person.cruise) ** 4 - crowding)
    room = gap - LEAST_GAP_M + leader_speed**2 / (2 * BRAKING_MPS2)
    return max(model, -max(person.braking, _braking_needed(speed, room)))


@inlined
def up_to(person: Record, speed: float, room: float, step_s: float) -> float:
    """The most acceleration after which a comfortable stop ends within `room`."""
    left, half_step = room - speed * step_s / 2, person.braking * step_s / 2
    if left > 0 and (speed > STANDING_MPS or room > CLOSE_ENOUGH_M):
        allowed = math.sqrt(half_step**2 + 2 * person.braking * left) - half_step
        if allowed - speed > -person.braking * step_s:
            return (allowed - speed) / step_s
    return -max(person.braking, _braking_needed(speed, room))


@inlined
def _braking_needed(speed: float, room: float) -> float:
    return speed * speed / (2 * max(room, 0.1))


@inlined
def seconds_to(distance: float, speed: float, acceleration: float, cruise: float) -> float:
    """The time in which a car covers a distance, if it accelerates up to `cruise`."""
    distance, cruise = max(distance, 0.0), max(cruise, speed)
    reached = min(math.sqrt(speed * speed + 2 * acceleration * distance), cruise)
    speeding_up_m = (reached * reached - speed * speed) / (2 * acceleration)
    return (reached - speed) / acceleration + (distance - speeding_up_m) / cruise


@inlined
def pulling_away(person: Record, speed: float, wanted: float, step_s: float) -> float:
    """A person who has had to stand moves off one reaction time after the way has cleared."""
    if speed > STANDING_MPS:
        person.waking_s = 0.0
        return wanted
    if wanted < WORTH_MOVING_MPS2:
        person.waking_s = person.reaction_s
    else:
        person.waking_s -= step_s
    return wanted if person.waking_s < step_s / 2 else COASTING_MPS2


@inlined
def press(car: Record, person: Record, acceleration: float, ticks: int, tick_s: float) -> None:
    """Set the target at which the car's controller gives that mean acceleration."""
    person.pedal = max(acceleration, -2 * BRAKING_MPS2)
    followed = 1 - (1 - tick_s / lag_of(car)) ** ticks
    car.target_speed = car.speed + person.pedal * ticks * tick_s / followed
