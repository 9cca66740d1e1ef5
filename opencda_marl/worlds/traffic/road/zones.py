"""A single junction's contacts as full tables, for the rules that plan for the whole junction."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.road.contacts import NOWHERE, UNLIMITED, Contacts, limit_from
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import sample_of


class Zones(NamedTuple):
    """Where cars on any two routes could touch.

    A car at sample `a` of route `i` touches a car on route `j` that is between the samples
    `first[i, j, a]` and `last[i, j, a]`. Both are NOWHERE if it touches no part of route `j`.
    Every `a` that does touch it lies in `range(start[i, j], stop[i, j])`.

    `limits[i, j, a]` is the first sample of route j that touches route i at or after its sample a.
    A car that lets another go first stays short of it. The last column stands for having arrived.
    """

    first: np.ndarray
    last: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    limits: np.ndarray


@kernel
def zones_of(contacts: Contacts, samples: int) -> Zones:
    count = len(contacts.starts) - 1
    first = np.full((count, count, samples), NOWHERE, np.int16)
    start, limits = np.zeros((count, count), np.int64), np.full_like(first, UNLIMITED)
    zones = Zones(first, first.copy(), start, start.copy(), limits)
    for own in range(count):
        for pair in range(contacts.starts[own], contacts.starts[own + 1]):
            contact, other = contacts.pairs[pair], contacts.others[pair]
            zones.start[own, other], zones.stop[own, other] = contact.start, contact.stop
            for sample in range(contact.stop):
                limits[own, other, sample] = limit_from(contacts, contact, sample)
            for sample in range(contact.start, contact.stop):
                touch = contacts.touches[contact.touches + sample - contact.start]
                first[own, other, sample], zones.last[own, other, sample] = touch.first, touch.last
    return zones


@inlined
def limit_after(first: Record, second: Record, limits: np.ndarray) -> int:
    """The sample that `second` must stay short of until `first` has passed, or UNLIMITED."""
    return limits[first.route, second.route, sample_of(first)]
