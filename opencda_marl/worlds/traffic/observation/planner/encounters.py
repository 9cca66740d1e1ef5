"""Where the remaining routes of two cars meet, and which of them passes first."""

import math
from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.road.zones import Zones
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record
from opencda_marl.worlds.traffic.vehicles.limits import BEND_RESERVE_MPS, Vehicle

# Both limits are on the time by which two cars would miss each other if they drove flat out.
YIELD_GAP_S = 0.5  # below it, one of them must give way
CONFLICT_HORIZON_S = 1.5  # above it, they have no encounter


class Approach(NamedTuple):
    """One car's side of an encounter. Times assume that both cars go flat out."""

    row: int
    distance: float  # m to the shared zone; 0 inside
    stop_margin: float  # m of that left after a full stop
    arrival: float  # s to the zone
    spare: float  # s to spare if this car passes first; negative if they would touch


class Encounter(NamedTuple):
    first: Approach
    second: Approach


@kernel
def find_encounters(
    poses: np.ndarray, points: np.ndarray, zones: Zones, vehicle: Vehicle
) -> list[Encounter]:
    """The encounters in one world. The car that has more time to spare passes first."""
    times = np.zeros((len(poses), points.shape[1]))
    for row in range(len(poses)):
        line = points[poses[row].route]
        fill_arrival_times(poses[row], vehicle.acceleration, vehicle.jerk, line, times[row])
    nobody = Approach(0, 0.0, 0.0, 0.0, 0.0)
    encounters = [Encounter(nobody, nobody) for _ in range(0)]  # numba needs the type
    for row in range(len(poses)):
        for other in range(row - poses[row].has_message):
            one_is_seen = poses[row].status == DRIVING or poses[other].status == DRIVING
            if one_is_seen and not (poses[row].person and poses[other].person):
                _add_shared_zones(poses, row, other, times, zones, encounters)
    return encounters


@inlined
def fill_arrival_times(
    car: Record, acceleration: float, jerk: float, line: np.ndarray, times: np.ndarray
) -> None:
    """Seconds to each sample ahead, going flat out from now and slowing only for bends."""
    distance, speed, time = car.distance, car.speed, 0.0
    if jerk:  # building up its acceleration costs a car some speed or, from rest, some time
        speed -= max(acceleration - car.acceleration, 0.0) ** 2 / (2 * jerk)
        speed, time = max(speed, 0.0), max(-speed, 0.0) / acceleration
    for sample in range(car.sample + 1, len(line)):
        stretch = sample * SAMPLE_M - distance
        reached = math.sqrt(speed * speed + 2 * acceleration * stretch)
        reached = min(reached, line[sample].speed_limit)
        if jerk:
            reached = min(reached, line[sample].bend_speed - BEND_RESERVE_MPS)
        time += 2 * stretch / (speed + reached)
        times[sample], distance, speed = time, sample * SAMPLE_M, reached


@inlined
def _add_shared_zones(
    poses: np.ndarray,
    row: int,
    other: int,
    times: np.ndarray,
    zones: Zones,
    encounters: list[Encounter],
) -> None:
    """An encounter for each stretch of one car's remaining route that the other's touches."""
    route, other_route = poses[row].route, poses[other].route
    sample = max(poses[row].sample, zones.start[route, other_route])
    while sample < zones.stop[route, other_route]:
        entry, other_entry, spare, other_spare, sample = next_shared_zone(
            poses, row, other, times, zones, sample
        )
        if max(spare, other_spare) < CONFLICT_HORIZON_S:
            own = _approach(poses, row, entry, times, spare)
            theirs = _approach(poses, other, other_entry, times, other_spare)
            encounters.append(
                Encounter(own, theirs) if spare > other_spare else Encounter(theirs, own)
            )


@inlined
def next_shared_zone(
    poses: np.ndarray, row: int, other: int, times: np.ndarray, zones: Zones, sample: int
) -> tuple[int, int, float, float, int]:
    """Find the next zone that two cars share, from a sample of the first car's route on.

    Returns the sample at which each car enters it, each car's time to spare in passing first, and
    the sample at which it ends. If there is no such zone, both times are infinite.
    """
    route, other_route = poses[row].route, poses[other].route
    first, last, stop = zones.first, zones.last, zones.stop[route, other_route]
    other_sample = poses[other].sample
    while sample < stop and last[route, other_route, sample] < other_sample:
        sample += 1
    entry, other_entry, spare, other_spare = sample, times.shape[1], np.inf, np.inf
    while sample < stop and last[route, other_route, sample] >= other_sample:
        furthest = last[route, other_route, sample]
        nearest = max(first[route, other_route, sample], other_sample)
        other_entry = min(other_entry, nearest)
        spare = min(spare, times[other, nearest] - times[row, sample])
        other_spare = min(other_spare, times[row, sample] - times[other, furthest])
        sample += 1
    return entry, other_entry, spare, other_spare, sample


@inlined
def _approach(poses: np.ndarray, row: int, entry: int, times: np.ndarray, spare: float) -> Approach:
    distance = max(entry * SAMPLE_M - poses[row].distance, 0.0)
    margin = distance - poses[row].stopping_m
    return Approach(row, distance, margin, times[row, entry], spare)


@kernel
def break_cycles(poses: np.ndarray, encounters: list[Encounter]) -> None:
    """Reverse encounters until no ring of cars waits for one another, as in a gridlock.

    Encounters are decided one by one, starting with those whose first car is least able to stop.
    One that would close a ring is reversed, so the car with the most room is the one that waits.
    In a heard scene, a listener follows what was decided for the message about it.
    """
    precedes = np.eye(len(poses), dtype=np.bool_)
    reversed_pairs = np.zeros_like(precedes)
    margins = np.array([encounter.first.stop_margin for encounter in encounters])
    for index in np.argsort(margins, kind="mergesort"):
        first, second = encounters[index]
        both_driving = poses[first.row].status == poses[second.row].status == DRIVING
        if first.spare >= YIELD_GAP_S or not both_driving:
            continue
        if precedes[second.row, first.row]:
            encounters[index] = Encounter(second, first)
            reversed_pairs[first.row, second.row] = True
            continue
        for earlier in range(len(poses)):
            # A car that already precedes the second also precedes all that it does.
            if precedes[earlier, first.row] and not precedes[earlier, second.row]:
                for later in range(len(poses)):
                    precedes[earlier, later] |= precedes[second.row, later]
    for index, (first, second) in enumerate(encounters):
        offsets = poses[first.row].has_message, poses[second.row].has_message
        is_reversed = reversed_pairs[first.row - offsets[0], second.row - offsets[1]]
        if is_reversed and (offsets[0] or offsets[1]) and first.spare < YIELD_GAP_S:
            encounters[index] = Encounter(second, first)
