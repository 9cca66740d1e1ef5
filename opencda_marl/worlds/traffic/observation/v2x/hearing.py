"""Turns the true scene into the one that cars have heard, which is all that features may read.

Cars that hear the same senders share one world of that scene. It holds a row for each message, and
for each listener a true row that only the listener itself can see.
"""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.observation.geometry import RECEPTION
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, UNUSED, Record
from opencda_marl.worlds.traffic.vehicles.motion import place


@kernel
def as_reported(
    cars: np.ndarray,
    world_starts: np.ndarray,
    slots: np.ndarray,
    messages: np.ndarray,
    channels: np.ndarray,
    clocks: np.ndarray,
    routes: Routes,
    tick_s: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Two rows for each car, as [cars, 2] of CAR and of RECEPTION.

    The first is the latest message about the car, whose status is UNUSED if none has arrived.
    The second is the car itself as a listener. It is UNUSED too, so that nobody else sees it.
    """
    pairs, reception = np.empty((len(cars), 2), cars.dtype), np.zeros((len(cars), 2), RECEPTION)
    for world in range(len(world_starts) - 1):
        for row in range(world_starts[world], world_starts[world + 1]):
            pairs[row, 0] = pairs[row, 1] = cars[row]
            pairs[row, 0].status = pairs[row, 1].status = UNUSED
            message = messages[world, slots[row]]
            if cars[row].status == DRIVING and message.arrived:
                reception[row, 0].is_message = reception[row, 1].has_message = True
                reception[row, 0].age_s = (clocks[world] - message.sent_tick) * tick_s
                reception[row, 0].is_stale = message.losing
                _read(pairs[row, 0], message, channels[world], routes)
    return pairs, reception


@inlined
def _read(heard: Record, message: Record, channel: Record, routes: Routes) -> None:
    heard.status, heard.distance, heard.target_speed = DRIVING, message.distance, 0.0
    heard.acceleration, heard.standing_s = message.acceleration, 0.0
    place(heard, routes)
    dx, dy = channel.position_m * message.x_error, channel.position_m * message.y_error
    along = heard.distance + dx * math.cos(heard.heading) + dy * math.sin(heard.heading)
    heard.distance = min(max(along, 0.0), routes.table[heard.route].length)
    heard.x, heard.y = heard.x + dx, heard.y + dy
    heard.heading += channel.heading_rad * message.heading_error
    heard.speed = max(message.speed + channel.speed_mps * message.speed_error, 0.0)


@kernel
def audiences(
    pairs: np.ndarray, world_starts: np.ndarray, ranges_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay out the heard scene, with a world for each group of cars that hear the same senders.

    Returns its rows as places in the flattened `pairs`, its world starts, and each car's own row.
    """
    sizes = world_starts[1:] - world_starts[:-1]
    picks = np.empty((sizes * (sizes + 1)).sum(), np.int64)
    starts, rows = np.zeros(len(pairs) + 1, np.int64), np.zeros(len(pairs), np.int64)
    most = sizes.max()
    hears, audience_of = np.empty((most, most), np.bool_), np.empty(most, np.int64)
    groups = 0
    for world, size in enumerate(sizes):
        start = world_starts[world]
        own, used = pairs[start : start + size], starts[groups]
        for audience in range(_group_listeners(own, ranges_m[world], hears, audience_of)):
            for row in range(size):
                if hears[audience, row]:
                    picks[used], used = 2 * (start + row), used + 1
                if audience_of[row] == audience:
                    picks[used], rows[start + row], used = 2 * (start + row) + 1, used, used + 1
            groups += 1
            starts[groups] = used
    return picks[: starts[groups]], starts[: groups + 1], rows


@inlined
def _group_listeners(
    pairs: np.ndarray, range_m: float, hears: np.ndarray, audience_of: np.ndarray
) -> int:
    """Fills in each audience's senders and each car's audience, and counts the audiences."""
    count = 0
    for row in range(len(pairs)):
        car, audience_of[row] = pairs[row, 1], -1
        if car.person:
            continue
        for other in range(len(pairs)):
            sender = pairs[other, 1]
            near = (sender.x - car.x) ** 2 + (sender.y - car.y) ** 2 <= range_m**2
            hears[count, other] = near & (pairs[other, 0].status == DRIVING)
        audience_of[row] = _first_equal_row(hears, count, len(pairs))
        count += audience_of[row] == count
    return count


@inlined
def _first_equal_row(hears: np.ndarray, newest: int, size: int) -> int:
    for audience in range(newest):
        same = 0
        while same < size and hears[audience, same] == hears[newest, same]:
            same += 1
        if same == size:
            return audience
    return newest
