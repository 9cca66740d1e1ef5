"""Who keeps clear of whom where routes meet only by merging at an entry, as on a roundabout.

An order for the whole way across would hold an entry shut for cars on the far side of the ring.
Here a person keeps clear only of the cars ahead, and of the entry of anyone who is driving in.
"""

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.measures.encroachment import find_crossings
from opencda_marl.worlds.traffic.road.contacts import NOWHERE, UNLIMITED
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import sample_of

ENTRY_M = 12.0  # a car has merged once it is this far beyond its give-way line
MERGING_M = 5.0  # the part of that distance which follows the first touch of two routes


def merges_only_at_entries(road: RoadMap, rules: np.ndarray, used: np.ndarray) -> bool:
    apart = used[:, None] & used & (rules["approach"][:, None] != rules["approach"])
    starts, others, pairs, _, stretches = road.contacts  # each route is one piece
    counts = pairs["stretches_stop"] - pairs["stretches"]
    own, other = np.arange(len(used)).repeat(np.diff(starts)).repeat(counts), others.repeat(counts)
    beyond_lines = np.minimum(
        stretches["entry"] * SAMPLE_M - rules["line"][own],
        stretches["other_entry"] * SAMPLE_M - rules["line"][other],
    )
    at_entries = beyond_lines[apart[own, other]] < ENTRY_M - MERGING_M
    return bool(at_entries.all()) and not len(find_crossings(road, used).passages)


@inlined
def first_at_entry(entering: Record, line: float, route: int, first: np.ndarray) -> int:
    """The first sample of a route that a car touches from now until it has merged."""
    nearest = UNLIMITED
    for sample in range(sample_of(entering), int((line + ENTRY_M) / SAMPLE_M)):
        touched = first[entering.route, route, sample]
        nearest = nearest if touched == NOWHERE else min(nearest, touched)
    return nearest


@inlined
def limit_for(
    car: Record, other: Record, other_line: float, first: np.ndarray, last: np.ndarray
) -> int:
    """The sample that a car must stay short of, because of a ticket holder from another arm."""
    sample, place = sample_of(car), (other.route, car.route, sample_of(other))
    at_entry = first_at_entry(other, other_line, car.route, first)
    if first[place] == NOWHERE:
        return at_entry if at_entry > sample else UNLIMITED
    is_ahead = first[place] + last[place] > 2 * sample
    return min(first[place], at_entry) if is_ahead else UNLIMITED
