"""One car's comfort, stops and fuel, from its speed at successive moments."""

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.traffic.constants import HARD_BRAKING_MPS2, MOVING_MPS
from opencda_marl.worlds.traffic.vehicles.cars import Record

# nuPlan's other bounds of comfort.
MOST_ACCELERATION_MPS2, MOST_JERK_MPS3 = 2.40, 4.13
STOPPED_MPS, UNDER_WAY_MPS = 0.5, 2.0  # a car has to get under way before it can stop again
IDLING_ML_PER_S = 0.1569


@inlined
def fuel_ml_per_s(speed: float, acceleration: float) -> float:
    """The polynomial of Kamal and others for a small petrol car."""
    cruising = IDLING_ML_PER_S + speed * (0.0245 + speed * (-7.415e-4 + speed * 5.975e-5))
    return cruising + max(acceleration, 0.0) * (0.07224 + speed * (0.09681 + speed * 0.001075))


@inlined
def note_entry_speed(car: Record, tally: Record, tick: int, tick_s: float) -> None:
    """Before its first measure, so that entering at speed does not count as a jolt."""
    if not tally.measured_tick:
        tally.last_speed = car.speed - car.acceleration * (tick - car.start_tick) * tick_s / 2


@inlined
def measure_ride(car: Record, tally: Record, recent: Record, tick: int, tick_s: float) -> None:
    """Add to a car's tally the time since the last call, or since the car started."""
    ticks = tick - max(tally.measured_tick, car.start_tick)
    if ticks > 0:
        seconds = ticks * tick_s
        acceleration = (car.speed - tally.last_speed) / seconds
        jerk = (acceleration - tally.last_acceleration) / seconds
        fuel_ml = seconds * fuel_ml_per_s((car.speed + tally.last_speed) / 2, acceleration)
        tally.fuel_ml += fuel_ml
        recent.fuel_ml += fuel_ml
        hard = acceleration < -HARD_BRAKING_MPS2
        rough = hard | (acceleration > MOST_ACCELERATION_MPS2) | (abs(jerk) > MOST_JERK_MPS3)
        recent.first_hard_braking += hard & (tally.hard_braking == 0)
        tally.hard_braking |= hard
        tally.uncomfortable_ticks += ticks * rough
        recent.hard_braking_s += seconds * hard
        recent.discomfort_s += seconds * rough
        tally.last_acceleration = acceleration
    if car.speed > MOVING_MPS:
        tally.moved_tick = tick
    stops = tally.under_way & (car.speed < STOPPED_MPS)
    tally.stops += stops
    tally.under_way = (tally.under_way & (not stops)) | (car.speed > UNDER_WAY_MPS)
    tally.measured_tick, tally.last_speed, tally.last_distance = tick, car.speed, car.distance
