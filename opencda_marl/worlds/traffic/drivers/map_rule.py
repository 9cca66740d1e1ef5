"""The baseline for learners: a rule that reads only the features that they get with `map` cues.

It keeps no state. For each stretch that two cars share, both work out the same order from their
own rows. The second one times its arrival for just after the first has passed, and brakes fully
if the first is still there when its stopping margin runs out.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.config.cues import MAP, SHARING_ROAD
from opencda_marl.worlds.traffic.constants import CONTROL_S, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.drivers.following import cruising_speed
from opencda_marl.worlds.traffic.observation.context_table import CONTEXT_OF_CUES
from opencda_marl.worlds.traffic.observation.geometry import FOLLOWING_COS
from opencda_marl.worlds.traffic.observation.neighbours import MOST_NEIGHBOURS, SLOW_MPS
from opencda_marl.worlds.traffic.people.pedals import seconds_to
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.limits import (
    BEND_RESERVE_MPS,
    SERVICE_BRAKING_MPS2,
    USUAL_VEHICLE,
    Vehicle,
)
from opencda_marl.worlds.traffic.vehicles.stopping import HELD_LAG_S

PAIR = np.dtype([(name, "f4") for name in CONTEXT_OF_CUES[MAP]])
EMERGENCY = -math.inf  # in place of an acceleration
TIE_S = 0.01
CRUISING_MPS = 1.0  # a car this near a bend's limit is not holding back
MERGING_GAIN_MPS = 5.0  # the most speed that a car is expected to gain before a merge
LONGEST_CROSSING_M = 25.0  # a longer stretch is a lane that both cars will follow


class Tuning(NamedTuple):
    """Found by `benchmarks/traffic/tune_map_rule.py`."""

    seniority: float = 0.26  # the head start, in seconds, for each second longer on the road
    blocked_s: float = 1.55  # what a car is set back by if a slow car is on its way
    blocked_wait_s: float = 0.59  # the further wait for such a car, if it still goes first
    committed_m: float = 0.1  # with less stopping margin than this, a car cannot give way
    intent_s: float = 0.67  # the time for which a car is expected to keep its acceleration
    bend_m: float = 4.28  # how far before a stretch its bend is taken to begin
    near_m: float = 22.11  # a slow car has time to get going before a stretch that is further
    merging: float = 0.07  # the seconds of room for each m/s by which a merging car is slower
    pull: float = 1.95  # a factor on the first car's acceleration, so that far conflicts can wait
    passing_m: float = 6.1  # how far the first car must get along a lane that both will follow
    headway_s: float = 0.46  # between the first car leaving a stretch and the second entering
    easing: float = 26.62  # the m/s² that a car gives up for each second that it is early
    patience_mps2: float = 4.76  # the most that it brakes to lose time
    short_m: float = 1.26  # how far short of a stretch or a car it stops
    braking_mps2: float = 3.02  # planned for that stop
    reaction_s: float = 0.21  # allowed for before that stop
    last_margin_m: float = 0.1  # the stopping margin at which a car brakes fully
    trust: float = 1.82  # a factor on the first car's speed, in judging whether it will be gone
    held_s: float = 0.96  # a car that is this early expects to be held up
    rolling_mps: float = 0.93  # a car that is far from a stretch slows to no less than this
    most_seniority_s: float = 1000.0  # any more counts for no more
    stalled_mps: float = 0.0  # a car that is this slow behind a slow car lets the other go first
    stalled_m: float = 3.0  # if it is this near to it


TUNED = Tuning()
ON_NETWORKS = Tuning(
    seniority=0.25,
    blocked_s=1.93,
    blocked_wait_s=0.51,
    committed_m=0.03,
    intent_s=1.12,
    bend_m=4.57,
    near_m=33.91,
    merging=0.08,
    pull=2.02,
    passing_m=6.01,
    headway_s=0.49,
    easing=29.04,
    patience_mps2=2.61,
    short_m=1.15,
    braking_mps2=2.15,
    reaction_s=0.08,
    last_margin_m=0.16,
    trust=1.64,
    held_s=0.85,
    rolling_mps=1.52,
    most_seniority_s=4.3,
    stalled_mps=0.97,
    stalled_m=14.41,
)


@dataclass(frozen=True)
class MapRule:
    cruise_kmh: float | None = None
    vehicle: Vehicle = USUAL_VEHICLE
    tuning: Tuning = TUNED

    def act(self, view: Any) -> np.ndarray:
        rows, counts = view.context(PAIR.names, MOST_NEIGHBOURS, SHARING_ROAD)
        pairs = np.ascontiguousarray(rows, np.float32).view(PAIR)[..., 0]
        most = _accelerations(pairs, counts, self.vehicle, self.tuning)[:, None]
        cruise = cruising_speed(
            self.cruise_kmh, view.feature("haste"), view.feature("recorded_speed")
        )
        return np.clip(view.feature("speed") + HELD_LAG_S * most, 0, cruise)


@kernel(error_model="numpy")
def _accelerations(
    pairs: np.ndarray, counts: np.ndarray, vehicle: Vehicle, tuning: Tuning
) -> np.ndarray:
    """The most that each car may accelerate, given the cars that go before it."""
    most = np.full(len(pairs), np.inf)
    for row in range(len(pairs)):
        held_at_m = np.inf
        for pair in pairs[row, : counts[row]]:
            if not _goes_first(pair, vehicle, tuning):
                acceleration, early_s = _giving_way(pair, vehicle, tuning)
                most[row] = min(most[row], acceleration)
                if early_s > tuning.held_s:
                    held_at_m = min(held_at_m, pair.own_distance)
        if held_at_m < np.inf:
            most[row] = min(most[row], _keeping_clear(pairs[row, : counts[row]], held_at_m, tuning))
    return most


@inlined
def _keeping_clear(pairs: np.ndarray, held_at_m: float, tuning: Tuning) -> float:
    """A car that will be held up stays out of the way of the cars that came before it."""
    stop_m, moved = held_at_m, True
    while moved:
        moved = False
        for pair in pairs:
            covers = 0 < pair.own_distance < stop_m < pair.own_exit + tuning.short_m
            is_awaited = pair.seniority <= 0 and pair.other_distance > 0
            if covers and is_awaited and pair.own_stop_margin > 0:
                stop_m, moved = pair.own_distance, True
    if stop_m == held_at_m:
        return np.inf
    return _stopping_within(stop_m - tuning.short_m, pairs[0], tuning)


@inlined
def _goes_first(pair: Record, vehicle: Vehicle, tuning: Tuning) -> bool:
    """The other car's row gives the opposite answer, unless the two mirror each other exactly."""
    if pair.own_distance == 0 or pair.other_distance == 0:
        if pair.distance_lead == 0 and pair.own_clearance != pair.other_clearance:
            return pair.own_clearance > pair.other_clearance
        if pair.distance_lead != 0:
            return pair.distance_lead > 0
    committed = pair.own_stop_margin < tuning.committed_m
    if committed != (pair.other_stop_margin < tuning.committed_m):
        return committed
    own, other = _own(pair, vehicle, tuning), _other(pair, vehicle, tuning)
    if own.is_stalled != other.is_stalled:
        return other.is_stalled
    seniority = min(max(pair.seniority, -tuning.most_seniority_s), tuning.most_seniority_s)
    lead_s = _setback_s(other, tuning) - _setback_s(own, tuning) + tuning.seniority * seniority
    # In a tie, a car that comes from the right goes first.
    return lead_s > 0 if abs(lead_s) > TIE_S else pair.right < 0


class _Side(NamedTuple):
    """One car of a pair. Its times are for driving flat out."""

    enters_s: float
    leaves_s: float
    way_out_m: float
    is_blocked: bool
    is_stalled: bool


@inlined
def _setback_s(side: _Side, tuning: Tuning) -> float:
    return (side.enters_s + side.leaves_s) / 2 + tuning.blocked_s * side.is_blocked


@inlined
def _own(pair: Record, vehicle: Vehicle, tuning: Tuning) -> _Side:
    motion = pair.own_speed, pair.own_acceleration, pair.own_zone_limit
    return _side(pair.own_distance, pair.own_exit, pair.own_open_road, *motion, vehicle, tuning)


@inlined
def _other(pair: Record, vehicle: Vehicle, tuning: Tuning) -> _Side:
    motion = pair.other_speed, pair.other_acceleration, pair.other_zone_limit
    road = pair.other_distance, pair.other_exit, pair.other_open_road
    return _side(*road, *motion, vehicle, tuning)


@inlined
def _side(
    entry_m: float,
    exit_m: float,
    open_road_m: float,
    speed: float,
    acceleration: float,
    limit: float,
    vehicle: Vehicle,
    tuning: Tuning,
) -> _Side:
    way_out_m = entry_m + tuning.passing_m if exit_m - entry_m > LONGEST_CROSSING_M else exit_m
    most, bend_mps = vehicle.acceleration, max(limit - BEND_RESERVE_MPS, BEND_RESERVE_MPS)
    lost = tuning.intent_s * min(acceleration - most, 0.0) * (speed < bend_mps - CRUISING_MPS)
    soon, free_m = max(speed + lost, 0.0), max(entry_m - tuning.bend_m, 0.0)
    enters_s = _seconds_to(entry_m, free_m, soon, most, bend_mps)
    leaves_s = _seconds_to(way_out_m, free_m, soon, tuning.pull * most, bend_mps)
    is_blocked = open_road_m < way_out_m and entry_m < tuning.near_m
    is_stalled = speed < tuning.stalled_mps and open_road_m < min(way_out_m, tuning.stalled_m)
    return _Side(enters_s, leaves_s, way_out_m, is_blocked, is_stalled)


@inlined
def _seconds_to(
    distance: float, free_m: float, speed: float, acceleration: float, limit: float
) -> float:
    """The time to a place, for a car that must have slowed to a limit after the first `free_m`.

    It is taken to slow down as fast as it speeds up.
    """
    peak = math.sqrt(acceleration * free_m + (speed**2 + limit**2) / 2)
    if peak <= limit:
        return seconds_to(distance, speed, acceleration, limit)
    free_s = (2 * peak - speed - limit) / acceleration if peak > speed else free_m / peak
    return max(free_s + (distance - free_m) / limit, distance / TOP_SPEED_MPS)


@inlined
def _giving_way(pair: Record, vehicle: Vehicle, tuning: Tuning) -> tuple[float, float]:
    """The most acceleration with which a car passes second, and how early it is."""
    speed, room = pair.own_speed, pair.own_distance - tuning.short_m
    margin = pair.own_stop_margin - CONTROL_S * speed - tuning.last_margin_m
    if pair.other_distance == 0 and pair.heading_cos > FOLLOWING_COS and pair.own_distance > 0:
        along = pair.other_speed * pair.heading_cos
        if margin + along**2 / (2 * vehicle.braking) < 0:
            return EMERGENCY, np.inf
        room += along**2 / (2 * tuning.braking_mps2)
        return _stopping_within(room, pair, tuning), np.inf if along < SLOW_MPS else 0.0
    own, other = _own(pair, vehicle, tuning), _other(pair, vehicle, tuning)
    leaving_mps = tuning.trust * min(pair.other_speed, pair.other_zone_limit)
    if margin < 0 and other.way_out_m * speed >= pair.own_distance * leaving_mps:
        return EMERGENCY, np.inf
    stopping = _stopping_within(room, pair, tuning)
    early_s = other.leaves_s + tuning.headway_s - own.enters_s
    early_s += tuning.blocked_wait_s * other.is_blocked
    if other.way_out_m < pair.other_exit:
        own_mps = min(pair.own_zone_limit, speed + MERGING_GAIN_MPS)
        early_s += tuning.merging * max(own_mps - pair.other_zone_limit, 0)
    easing = max(vehicle.acceleration - tuning.easing * early_s, -tuning.patience_mps2)
    easing = max(easing, (tuning.rolling_mps - speed) / HELD_LAG_S)
    must_stop = other.is_blocked or early_s > tuning.headway_s
    return min(easing, stopping) if must_stop else easing, early_s


@inlined
def _stopping_within(room: float, pair: Record, tuning: Tuning) -> float:
    soon = max(pair.own_speed + tuning.reaction_s * pair.own_acceleration, 0.0)
    left = room - tuning.reaction_s * pair.own_speed
    if left <= 0:
        return -SERVICE_BRAKING_MPS2
    allowed = math.sqrt(2 * tuning.braking_mps2 * left)
    return max((allowed - soon) / HELD_LAG_S, -SERVICE_BRAKING_MPS2)
