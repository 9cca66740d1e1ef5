"""Makes the lane graph of some trips. It has only the pieces that they use."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.support.ranges import joined_ranges
from opencda_marl.worlds.traffic.constants import REACH_M, SAMPLE_M
from opencda_marl.worlds.traffic.road.network.lanes import Section, entering_speed, sections_of
from opencda_marl.worlds.traffic.road.network.sections import length_of, points_of
from opencda_marl.worlds.traffic.road.network.streets import Body, Trip
from opencda_marl.worlds.traffic.road.routes import LEG, PIECE, ROUTE, Routes

PIECE_STEPS = 60  # the most, so that a piece is up to 30 m long
OVERHANG = 10  # the samples past a piece's end, as a car finishes its last tick beyond it
NO_JUNCTION_M = 1e6
MOST_PIECES = 150_000

_SECTION = np.dtype(
    [
        *((name, "i8") for name in ("steps", "first_piece", "pieces", "turn")),
        *((name, "f8") for name in ("length", "junction_start", "junction_end")),
    ]
)


class LaneGraph(NamedTuple):
    routes: Routes  # one for each trip, without speed limits
    pieces: np.ndarray
    # For each leg, the distance along the lanes at which it begins. The route's own distance is
    # rounded to whole samples in each section, and so differs by a little.
    measured_m: np.ndarray


def lane_graph(trips: Sequence[Trip]) -> LaneGraph:
    numbers: dict[tuple[Section, Body], int] = {}
    ways, speeds = [], []
    for trip in trips:
        own = sections_of(trip)
        ways.append([numbers.setdefault((section, trip.body), len(numbers)) for section in own])
        speeds.append(entering_speed(trip, own))
    sections = np.array([_describe(section) for section, _ in numbers], _SECTION)
    sections["first_piece"] = sections["pieces"].cumsum() - sections["pieces"]
    _require_few_pieces(sections["pieces"].sum())
    points, pieces = _pieces(list(numbers), sections)
    table, legs, measured_m = _legs(ways, sections, pieces)
    entries: dict[object, int] = {}
    table["entry"] = [entries.setdefault((t.streets[0], t.lane), len(entries)) for t in trips]
    table["start_speed"] = speeds
    table["body_length"], table["body_width"] = np.array([trip.body for trip in trips]).T
    table["reach"] = np.hypot(table["body_length"], table["body_width"]).clip(min=REACH_M) / 2
    table["dedicated"] = table["joins_traffic"] = True
    return LaneGraph(Routes(table, points, legs), pieces, measured_m)


def require_room_for(road_m: float) -> None:
    """Refuse early if one lane along that much road is already too much."""
    _require_few_pieces(int(road_m / (PIECE_STEPS * SAMPLE_M)))


def _require_few_pieces(count: int) -> None:
    if count > MOST_PIECES:
        raise InputError(
            f"its trips use at least {count:,} pieces of lane, over the limit of {MOST_PIECES:,}; "
            "cut the network down with netconvert, and its routes with SUMO's cutRoutes.py"
        )


def _describe(section: Section) -> tuple:
    """A _SECTION. If it crosses several junctions, they count as one with the first turn."""
    along, inside, turn = 0.0, [], 0
    for span in section:
        start_m, along = along, along + span.end_m - span.start_m
        if not span.lane.number:
            inside += [start_m, along]
            turn = turn or span.turn
    steps = max(round(length_of(section) / SAMPLE_M), 1)
    ends = (inside[0], inside[-1]) if inside else (math.nan, math.nan)
    return steps, 0, math.ceil(steps / PIECE_STEPS), turn, along, *ends


def _sums_before(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each member of a group, the sum of the values of the earlier members."""
    before = values.cumsum() - values
    return before - before[np.arange(len(values)) - places]


def _pieces(
    keys: Sequence[tuple[Section, Body]], sections: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each section into equal pieces."""
    owners, places = joined_ranges(0, sections["pieces"])
    steps, counts = sections["steps"][owners], sections["pieces"][owners]
    firsts, lasts = places * steps // counts, (places + 1) * steps // counts
    pieces = np.zeros(len(owners), PIECE)
    pieces["samples"] = lasts - firsts + 1
    pieces["body_length"], pieces["body_width"] = np.array([body for _, body in keys])[owners].T
    every = np.concatenate([points_of(section, body.length) for section, body in keys])
    origins = ((sections["steps"] + 2).cumsum() - sections["steps"] - 2)[owners] + firsts
    samples = np.arange(PIECE_STEPS + 1 + OVERHANG)
    known = np.minimum(samples, pieces["samples"][:, None])
    points = every.take(origins[:, None] + known)
    beyond_m = (samples - known) * SAMPLE_M
    points["x"] += beyond_m * np.cos(points["heading"])
    points["y"] += beyond_m * np.sin(points["heading"])
    return points, pieces


def _legs(
    ways: Sequence[Sequence[int]], sections: np.ndarray, pieces: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the table of routes, their legs, and `LaneGraph.measured_m`."""
    routes, places = joined_ranges(0, np.array([len(way) for way in ways]))
    used = sections[np.concatenate(ways)]
    order = np.arange(len(used))
    starts, measured_m = (_sums_before(used[name], places) for name in ("steps", "length"))
    # The junction of a section is its own, or else the route's next one, or else its last.
    has_one = ~np.isnan(used["junction_start"])
    ahead = np.minimum.accumulate(np.where(has_one, order, order[-1])[::-1])[::-1]
    behind = np.maximum.accumulate(np.where(has_one, order, 0))
    nearest = np.where(has_one[ahead] & (routes[ahead] == routes), ahead, behind)
    has_one = has_one[nearest] & (routes[nearest] == routes)

    owners, places = joined_ranges(0, used["pieces"])
    legs = np.zeros(len(owners), LEG)
    steps = places * used["steps"][owners] // used["pieces"][owners]
    legs["piece"], legs["start"] = used["first_piece"][owners] + places, starts[owners] + steps
    legs["turn"] = (used["turn"][nearest] * has_one)[owners]
    for end in ("junction_start", "junction_end"):
        along_m = starts[nearest] * SAMPLE_M + used[end][nearest]
        legs[end] = np.where(has_one, along_m, NO_JUNCTION_M)[owners]
    table = np.zeros(len(ways), ROUTE)
    bounds = routes[owners].searchsorted(np.arange(len(ways) + 1))
    table["first_leg"], table["last_leg"] = bounds[:-1], bounds[1:] - 1
    last = legs[table["last_leg"]]
    table["samples"] = last["start"] + pieces["samples"][last["piece"]]
    table["length"] = (table["samples"] - 1) * SAMPLE_M
    return table, legs, measured_m[owners] + steps * (used["length"] / used["steps"])[owners]
