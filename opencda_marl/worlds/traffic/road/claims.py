"""Finds the cars that share road with a car, at a cost that does not depend on the map's size.

Each car lists itself on the pieces within its sight. It then meets the cars that are listed on
the pieces that touch its own.
"""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.contacts import NOWHERE, Contacts, limit_from
from opencda_marl.worlds.traffic.road.routes import Routes, leg_at
from opencda_marl.worlds.traffic.vehicles.cars import Record

BEHIND = 12  # the samples behind a car that it claims, to tell whether it is driving out of a touch
MOST_ENCOUNTERS = 4  # for each other car, on average; a route would have to weave round another
NOT_IN_LINE = np.iinfo(np.int32).min
NOBODY = -1
# A car sees the pieces of its route that begin within this much more than it needs to stop.
SIGHT_M, SIGHT_S = 25.0, 1.5

# The fields that `claim` reads of a car. `horizon` is the last sample that it sees.
SIGHT = np.dtype([(name, "i4") for name in ("route", "sample", "horizon")])
_CLAIM = np.dtype([(name, "i4") for name in ("row", "piece", "start", "sample", "next")])
# An unbroken stretch that two cars have yet to leave, in samples of each one's route. An entry is
# that of the part which the other car has yet to drive. Behind a leader, it is where the leader is.
ENCOUNTER = np.dtype(
    [(name, "i4") for name in ("row", "entry", "exit", "other_entry", "other_exit")]
    + [("start", "i4"), ("previous", "i4")]  # of the whole stretch; an earlier one with that car
)
# How another car stands to a car, over all their encounters.
RELATION = np.dtype(
    [
        *((name, "i4") for name in ("of", "latest")),  # that car's row, and the last encounter
        # The first and last samples at which the car would touch the other where that one stands,
        # or NOWHERE; and the same for the other.
        *((name, "i4") for name in ("first", "last", "other_first", "other_last")),
        # If one drives where the other will, a place's sample on the car's route minus that on
        # the other's. Otherwise NOT_IN_LINE.
        ("shift", "i4"),
    ]
)


class Claims(NamedTuple):
    claims: np.ndarray
    starts: np.ndarray  # row r has the claims from `starts[r]` up to `starts[r + 1]`
    latest: np.ndarray  # for each piece from `lowest` on, the last claim on it
    lowest: int
    # What `meet` last found. The relations are by the other car's row.
    encounters: np.ndarray
    relations: np.ndarray


@borrowing
def samples_in_sight(speed: float, gentle_stopping_m: float) -> int:
    return int((SIGHT_M + SIGHT_S * speed + gentle_stopping_m) / SAMPLE_M)


@kernel
def claim(cars: np.ndarray, routes: Routes) -> Claims:
    """The claims of the cars of one world, whose records have the fields of SIGHT."""
    starts, firsts = np.zeros(len(cars) + 1, np.int64), np.empty(len(cars), np.int64)
    for row, car in enumerate(cars):
        firsts[row] = leg_at(routes, car.route, car.sample - BEHIND)
        starts[row + 1] = starts[row] + leg_at(routes, car.route, car.horizon) - firsts[row] + 1
    claims, lowest, highest = np.empty(starts[-1], _CLAIM), len(routes.points), 0
    for row, car in enumerate(cars):
        for index in range(starts[row], starts[row + 1]):
            own, leg = claims[index], routes.legs[firsts[row] + index - starts[row]]
            own.row, own.piece, own.start = row, leg.piece, leg.start
            own.sample = car.sample - leg.start
            lowest, highest = min(lowest, leg.piece), max(highest, leg.piece)
    latest = np.full(max(highest - lowest + 1, 0), NOBODY, np.int32)
    for index, own in enumerate(claims):
        own.next, latest[own.piece - lowest] = latest[own.piece - lowest], index
    relations = np.empty(len(cars), RELATION)
    for relation in relations:
        relation["of"] = NOBODY
    encounters = np.empty(MOST_ENCOUNTERS * len(cars) + 64, ENCOUNTER)
    return Claims(claims, starts, latest, lowest, encounters, relations)


@borrowing
def latest_claim(found: Claims, piece: int) -> int:
    """The last claim on a piece, whose `next` is the one before; or NOBODY."""
    place = np.uint64(piece - found.lowest)  # a lower piece wraps round
    return found.latest[place] if place < np.uint64(len(found.latest)) else NOBODY


@borrowing
def meet(row: int, before: int, found: Claims, contacts: Contacts) -> int:
    """Find a car's encounters with the rows below `before`, and count them. Call it once a row."""
    count = 0
    for index in range(found.starts[row], found.starts[row + 1]):
        own = found.claims[index]
        for pair in range(contacts.starts[own.piece], contacts.starts[own.piece + 1]):
            listed = latest_claim(found, contacts.others[pair])
            while listed != NOBODY:
                other = found.claims[listed]
                if (other.row < before) & (other.row != row):
                    count = _add_contact(own, other, contacts.pairs[pair], found, contacts, count)
                listed = other.next
    return _without_absorbed(found.encounters, count)


@borrowing
def _add_contact(
    own: Record, other: Record, contact: Record, found: Claims, contacts: Contacts, count: int
) -> int:
    relation, reverse = found.relations[other.row], contacts.pairs[contact.reverse]
    if relation.of != own.row:
        relation.of, relation.latest, relation.shift = own.row, NOBODY, NOT_IN_LINE
        relation.first = relation.last = relation.other_first = relation.other_last = NOWHERE
    if own.piece == other.piece and max(own.sample, other.sample) >= 0:
        relation.shift = own.start - other.start
    span = _touched(other, reverse, own.start, relation.first, relation.last, contacts)
    relation.first, relation.last = span
    span = _touched(own, contact, other.start, relation.other_first, relation.other_last, contacts)
    relation.other_first, relation.other_last = span
    for number in range(contact.stretches, contact.stretches_stop):
        stretch = contacts.stretches[number]
        lies_ahead = (own.sample <= stretch.exit) & (other.sample <= stretch.other_exit)
        if not lies_ahead or count == len(found.encounters):
            continue
        entry, other_entry = stretch.entry, stretch.other_entry
        if other.sample > stretch.other_entry:
            entry = min(max(entry, limit_from(contacts, reverse, other.sample)), stretch.exit)
        if own.sample > stretch.entry:
            reached = limit_from(contacts, contact, own.sample)
            other_entry = min(max(other_entry, reached), stretch.other_exit)
        new = found.encounters[count]
        new.row, new.start = other.row, own.start + stretch.entry
        new.entry, new.other_entry = own.start + entry, other.start + other_entry
        new.exit, new.other_exit = own.start + stretch.exit, other.start + stretch.other_exit
        if not _joined(new, relation.latest, found.encounters):
            new.previous, relation.latest = relation.latest, count
            count += 1
    return count


@borrowing
def _touched(
    standing: Record, contact: Record, start: int, first: int, last: int, contacts: Contacts
) -> tuple[int, int]:
    """Widen a span by the samples of a piece, which begins at `start`, that touch a car."""
    if contact.start <= standing.sample < contact.stop:
        touch = contacts.touches[contact.touches + standing.sample - contact.start]
        if touch.first != NOWHERE:
            earliest = start + touch.first if first == NOWHERE else min(first, start + touch.first)
            return earliest, max(last, start + touch.last)
    return first, last


@borrowing
def _joined(new: Record, earlier: int, encounters: np.ndarray) -> bool:
    """Make one encounter of a new one and those that it continues. Returns whether any did."""
    joined = False
    while earlier != NOBODY:
        old = encounters[earlier]
        if old.row != NOBODY and old.start <= new.exit + 1 and new.start <= old.exit + 1:
            old.start, old.entry = min(old.start, new.start), min(old.entry, new.entry)
            old.other_entry = min(old.other_entry, new.other_entry)
            old.exit, old.other_exit = max(old.exit, new.exit), max(old.other_exit, new.other_exit)
            new.row, new, joined = NOBODY, old, True
        earlier = old.previous
    return joined


@borrowing
def _without_absorbed(encounters: np.ndarray, count: int) -> int:
    kept = 0
    for index in range(count):
        if encounters[index].row != NOBODY:
            if kept < index:
                encounters[kept] = encounters[index]
            kept += 1
    return kept
