"""Which cars share road, and which of them must wait for which."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import borrowing, kernel
from opencda_marl.worlds.traffic.road.claims import NOBODY, claim, latest_claim
from opencda_marl.worlds.traffic.road.contacts import Contacts
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.cars import Record

NO_LIMIT = np.iinfo(np.int32).max

# From a car to another with which it shares road. Link n ^ 1 is the same pair the other way round.
LINK = np.dtype(
    [
        *((name, "i4") for name in ("other", "next", "contact")),
        ("leads", "?"),  # whether the other has to wait for this car
        ("would_lead", "?"),  # the same, with the target that is being tried
        ("tangled", "?"),  # whether neither can pass first, even if both brake
    ],
    align=True,
)
# A contact of the two cars' pieces, in samples of their routes.
_CONTACT = np.dtype(
    [("touches", "i8"), *((name, "i4") for name in ("start", "stop", "other_origin", "next"))]
)


class Orders(NamedTuple):
    first_links: np.ndarray  # by row; each link names the car's next one
    links: np.ndarray
    contacts: np.ndarray
    touches: np.ndarray  # the map's
    # For `_spread_waiting`: whether each row has been reached, and those that have.
    reached: np.ndarray
    queue: np.ndarray


@kernel(error_model="numpy")
def orders_of(sights: np.ndarray, routes: Routes, contacts: Contacts) -> Orders:
    """Link the cars of one world. Nobody waits for anybody yet."""
    found, met = claim(sights, routes), [0][:0]
    for index, own in enumerate(found.claims):
        for pair in range(contacts.starts[own.piece], contacts.starts[own.piece + 1]):
            contact, listed = contacts.pairs[pair], latest_claim(found, contacts.others[pair])
            while listed != NOBODY and own.sample < contact.stop:
                other = found.claims[listed]
                if other.row < own.row and other.sample < contacts.pairs[contact.reverse].stop:
                    met.append(index)
                    met.append(listed)
                    met.append(pair)
                listed = other.next
    count, most = len(sights), len(met) // 3 * 2
    tables = np.full(count, NOBODY, np.int64), np.empty(most, LINK), np.empty(most, _CONTACT)
    orders = Orders(*tables, contacts.touches, np.zeros(count, np.bool_), np.empty(count, np.int64))
    links = 0
    for place in range(0, most, 2):
        own, other = found.claims[met[place // 2 * 3]], found.claims[met[place // 2 * 3 + 1]]
        contact, link = contacts.pairs[met[place // 2 * 3 + 2]], orders.first_links[other.row]
        if link == NOBODY or orders.links[link].other != own.row:  # rows come in rising order
            _add_link(orders, links, other.row, own.row)
            _add_link(orders, links + 1, own.row, other.row)
            link, links = links, links + 2
        _add_contact(orders, link, place, other, own, contacts.pairs[contact.reverse])
        _add_contact(orders, link + 1, place + 1, own, other, contact)
    return orders


@borrowing
def _add_link(orders: Orders, number: int, row: int, other: int) -> None:
    link = orders.links[number]
    link.other, link.next, link.contact = other, orders.first_links[row], NOBODY
    link.leads = link.would_lead = link.tangled = False
    orders.first_links[row] = number


@borrowing
def _add_contact(
    orders: Orders, link: int, number: int, own: Record, other: Record, contact: Record
) -> None:
    new = orders.contacts[number]
    new.start, new.stop = own.start + contact.start, own.start + contact.stop
    new.touches, new.other_origin = contact.touches, other.start
    new.next, orders.links[link].contact = orders.links[link].contact, number


@borrowing
def limit_after(orders: Orders, link: Record, sample: int) -> int:
    """The first sample of the other car's route that touches this car's, from a sample onwards."""
    limit, number = NO_LIMIT, link.contact
    while number != NOBODY:
        contact = orders.contacts[number]
        if sample < contact.stop:
            touch = orders.touches[contact.touches + max(sample - contact.start, 0)]
            limit = min(limit, contact.other_origin + touch.limit)
        number = contact.next
    return limit


@borrowing
def adopt(orders: Orders, row: int, others: int) -> None:
    """Make the order that was tried the real one, between a car and the first `others`."""
    number = orders.first_links[row]
    while number != NOBODY:
        link, back = orders.links[number], orders.links[number ^ 1]
        if link.other < others:
            link.leads, back.leads = link.would_lead, back.would_lead
        number = link.next


@kernel(error_model="numpy")
def closes_ring(orders: Orders, row: int, others: int) -> bool:
    """Whether the order that was tried adds a wait to a ring of cars that wait for one another.

    A ring may exist already, as when cars follow each other round a block. It has room to move.
    """
    links, waits, waits_anew, count = orders.links, False, False, 0
    number = orders.first_links[row]
    while number != NOBODY:
        if links[number].other < others and links[number ^ 1].would_lead:
            waits, waits_anew = True, waits_anew or not links[number ^ 1].leads
        number = links[number].next
    number = orders.first_links[row] if waits else NOBODY
    while number != NOBODY:
        link = links[number]
        if link.other < others and link.would_lead and (waits_anew or not link.leads):
            count = _reach(orders, link.other, count)
        number = link.next
    count, closes = _spread_waiting(orders, row, count), False
    number = orders.first_links[row] if count else NOBODY
    while number != NOBODY:
        closes |= orders.reached[links[number].other] & links[number ^ 1].would_lead
        number = links[number].next
    _forget(orders, count)
    return closes


@kernel(error_model="numpy")
def all_waiting_for(orders: Orders, row: int) -> np.ndarray:
    """The rows that wait for a car, directly or through others. In a ring, its own is one."""
    count = _spread_waiting(orders, NOBODY, _reach_waiting(orders, row, NOBODY, 0))
    _forget(orders, count)
    return orders.queue[:count]


@borrowing
def waits_for_anyone(orders: Orders, row: int) -> bool:
    number = orders.first_links[row]
    while number != NOBODY and not orders.links[number ^ 1].leads:
        number = orders.links[number].next
    return number != NOBODY


@borrowing
def _spread_waiting(orders: Orders, except_row: int, count: int) -> int:
    """Add all that wait for the `count` rows in the queue, and count them again."""
    place = 0
    while place < count:
        count = _reach_waiting(orders, orders.queue[place], except_row, count)
        place += 1
    return count


@borrowing
def _reach_waiting(orders: Orders, row: int, except_row: int, count: int) -> int:
    number = orders.first_links[row]
    while number != NOBODY:
        link = orders.links[number]
        if link.leads and link.other != except_row:
            count = _reach(orders, link.other, count)
        number = link.next
    return count


@borrowing
def _reach(orders: Orders, row: int, count: int) -> int:
    if orders.reached[row]:
        return count
    orders.reached[row], orders.queue[count] = True, row
    return count + 1


@borrowing
def _forget(orders: Orders, count: int) -> None:
    for place in range(count):
        orders.reached[orders.queue[place]] = False
