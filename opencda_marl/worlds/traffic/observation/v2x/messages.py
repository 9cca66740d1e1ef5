"""Sends, loses and delays messages, and keeps the latest one to arrive about each car."""

import math

import numpy as np
from numba import prange

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.chance import normal_pair, subkey, uniform
from opencda_marl.worlds.traffic.config.v2x import V2XConfig
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import Motion, motion_of

# Each tick has five random numbers: one for a loss, and a pair each for position and motion.
LOSS, POSITION, MOTION, DRAWS_PER_TICK = 0, 1, 3, 5

# The quality of one world's messages.
CHANNEL = np.dtype(
    [
        *((name, "i8") for name in ("key", "latency_ticks")),
        *((name, "f8") for name in ("range_m", "messages_per_tick", "drift_ticks")),
        *((name, "f8") for name in ("position_m", "speed_mps", "heading_rad")),
        *((name, "f8") for name in ("loss", "loss_after_arrival", "loss_after_loss")),
    ]
)
MOTION_RECORD = np.dtype([("distance", "f8"), ("speed", "f8"), ("acceleration", "f8")])
MESSAGE = np.dtype(
    [
        ("arrived", "i2"),  # whether any message about the car has arrived
        ("losing", "i2"),  # whether the message that was sent last got lost
        ("sent_tick", "i4"),
        *MOTION_RECORD.descr,  # the true motion at that tick
        # The errors are in standard deviations.
        *((f"{name}_error", "f4") for name in ("x", "y", "speed", "heading")),
    ]
)


def channel_of(v2x: V2XConfig, tick_s: float, key: int) -> tuple[float, ...]:
    """The fields of a CHANNEL. Bursts of loss follow a two-state Markov chain (Gilbert, 1960)."""
    after_arrival = after_loss = v2x.loss
    if v2x.burst is not None:
        after_arrival, after_loss = v2x.loss / (1 - v2x.loss) / v2x.burst, 1 - 1 / v2x.burst
    return (
        *(key, round(v2x.latency_s / tick_s)),
        math.inf if v2x.range_m is None else v2x.range_m,
        *(min((v2x.rate_hz or math.inf) * tick_s, 1), v2x.drift_s / tick_s),
        *(v2x.position_m, v2x.speed_mps, math.radians(v2x.heading_deg)),
        *(v2x.loss, after_arrival, after_loss),
    )


@kernel(parallel=True)
def deliver(
    fleet: np.ndarray,
    messages: np.ndarray,
    trails: np.ndarray,
    channels: np.ndarray,
    clocks: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    ticks: int,
) -> None:
    """Update `messages` with those that have arrived in the last `ticks`.

    `trails` is a ring buffer for each car, which holds its true motion once every `ticks`.
    """
    for world in prange(len(fleet)):
        for slot in slots[world, : counts[world]]:
            car, trail, now = fleet[world, slot], trails[world, slot], clocks[world]
            latest = trail[-(-now // ticks) % len(trail)]
            latest.distance, latest.speed, latest.acceleration = motion_of(car)
            _deliver_one(car, slot, messages[world, slot], trail, channels[world], now, ticks)


@inlined
def _deliver_one(
    car: Record,
    slot: int,
    message: Record,
    trail: np.ndarray,
    channel: Record,
    now: int,
    ticks: int,
) -> None:
    key, newest, sent_tick = subkey(channel.key, slot), now - channel.latency_ticks, -1
    for tick in range(max(newest - ticks + 1, car.start_tick), newest + 1):
        if _sends(tick - car.start_tick, channel):
            chance = channel.loss_after_loss if message.losing else channel.loss_after_arrival
            chance = channel.loss if tick == car.start_tick else chance
            message.losing = uniform(key, tick * DRAWS_PER_TICK + LOSS, 0.0, 1.0) < chance
            sent_tick = sent_tick if message.losing else tick
    if sent_tick >= 0:
        _drift(message, channel, key, sent_tick)
        message.arrived, message.sent_tick = True, sent_tick
        sent = _motion_at(sent_tick, car.start_tick, trail, ticks)
        message.distance, message.speed, message.acceleration = sent


@inlined
def _sends(age_ticks: int, channel: Record) -> bool:
    """Whether a car sends a message at this age. It sends its first as it starts."""
    sent = age_ticks * channel.messages_per_tick + 1e-9
    return math.floor(sent) > math.floor(sent - channel.messages_per_tick)


@inlined
def _drift(message: Record, channel: Record, key: int, tick: int) -> None:
    """Each error is an Ornstein-Uhlenbeck process, which starts from its steady distribution."""
    kept = math.exp((message.sent_tick - tick) / channel.drift_ticks) if message.arrived else 0.0
    fresh = math.sqrt(1 - kept * kept)
    x, y = normal_pair(key, tick * DRAWS_PER_TICK + POSITION)
    speed, heading = normal_pair(key, tick * DRAWS_PER_TICK + MOTION)
    message.x_error = kept * message.x_error + fresh * x
    message.y_error = kept * message.y_error + fresh * y
    message.speed_error = kept * message.speed_error + fresh * speed
    message.heading_error = kept * message.heading_error + fresh * heading


@inlined
def _motion_at(tick: int, start_tick: int, trail: np.ndarray, ticks: int) -> Motion:
    """Interpolate a car's trail at a steady acceleration. The trail is 0 before the car starts."""
    place = -(-tick // ticks)
    before, after = trail[(place - 1) % len(trail)], trail[place % len(trail)]
    since = max((place - 1) * ticks, start_tick)
    if tick == place * ticks:
        return motion_of(after)
    share = (tick - since) / (place * ticks - since)
    speed = before.speed + share * (after.speed - before.speed)
    covered = share * (before.speed + speed) / max(before.speed + after.speed, 1e-9)
    acceleration = before.acceleration + share * (after.acceleration - before.acceleration)
    return Motion(
        before.distance + covered * (after.distance - before.distance), speed, acceleration
    )
