"""First-come space-time reservations (Dresner and Stone, 2008).

A car books its whole trip as it appears: the earliest start from which, at its cruising speed, it
meets nobody who booked before it. It waits where it appeared, so it crosses at full speed.
"""

import numpy as np

from opencda_marl.contracts.world import View
from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.drivers.controlled import (
    ControlledJunction,
    fit_to_fleet,
    take_turns_with_people,
)
from opencda_marl.worlds.traffic.drivers.following import cruising_speed
from opencda_marl.worlds.traffic.drivers.safety.precedence import nearest_sample
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.road.zones import Zones
from opencda_marl.worlds.traffic.vehicles.cars import Record
from opencda_marl.worlds.traffic.vehicles.motion import motion_of, next_motion


class Reservation:
    def __init__(self, world: ControlledJunction) -> None:
        length = world.config.longest_car_m
        world.road.require_free_starts(length, world.demand.usable_routes, "reservation")
        self.world, self._zones = world, world.road.zones_for(length)
        # By slot: 1 + the tick at which a car has booked to start, and 0 until it has booked.
        self._booked = np.zeros((world.num_worlds, 0), np.int64)

    def act(self, view: View) -> np.ndarray:
        fleet, config, routes = self.world.fleet, self.world.config, self.world.road.routes
        worlds, slots = self.world.driving
        self.world.consult(self)
        cars, now = fleet[worlds, slots], self.world.clocks[worlds]
        cruise = cruising_speed(config.cruise_speed_kmh, cars["haste"], cars["recorded_speed"])
        cars["target_speed"] = cruise.clip(max=config.max_speed_mps)
        starts = np.searchsorted(worlds, np.arange(len(fleet) + 1))
        self._booked = fit_to_fleet(self._booked, self.world)
        booked = self._booked[worlds, slots]
        _book(cars, booked, starts, now, routes, self._zones, config.tick_s, config.control_ticks)
        self._booked[worlds, slots] = booked
        targets = np.where(booked <= 1 + now, cars["target_speed"], 0)
        return take_turns_with_people(targets[:, None], self.world)  # people make no bookings


@kernel
def _book(
    cars: np.ndarray,
    bookings: np.ndarray,
    starts: np.ndarray,
    clocks: np.ndarray,
    routes: Routes,
    zones: Zones,
    tick_s: float,
    decision_ticks: int,
) -> None:
    for world in range(len(starts) - 1):
        rows = slice(starts[world], starts[world + 1])
        here, booked = cars[rows], bookings[rows]
        new = [row for row in range(len(here)) if booked[row] == 0]
        if not new:
            continue
        now = clocks[starts[world]]
        trips = [_trip(car, booked[row] - 1 - now, routes, tick_s) for row, car in enumerate(here)]
        for row in new:
            wait, last = 0, max([len(trip) for trip in trips])
            while wait < last and _meets_another(row, here, booked, trips, zones):
                wait += decision_ticks
                trips[row] = _trip(here[row], wait, routes, tick_s)
            booked[row] = 1 + now + wait


@kernel
def _trip(car: Record, wait: int, routes: Routes, tick_s: float) -> list[int]:
    """The nearest sample of its route at each tick from now, if it first brakes for `wait`."""
    route, motion = routes.table[car.route], motion_of(car)
    samples = [nearest_sample(motion.distance, route)]
    while motion.distance < route.length:
        target = 0.0 if len(samples) <= wait else car.target_speed
        motion = next_motion(car, motion, target, routes, tick_s)
        samples.append(nearest_sample(motion.distance, route))
    return samples


@kernel
def _meets_another(
    row: int, cars: np.ndarray, booked: np.ndarray, trips: list[list[int]], zones: Zones
) -> bool:
    for other in range(len(cars)):
        if not booked[other]:
            continue
        pair, own, theirs = (cars[row].route, cars[other].route), trips[row], trips[other]
        first, last = zones.first[pair], zones.last[pair]
        for tick in range(min(len(own), len(theirs)) if zones.stop[pair] else 0):
            if first[own[tick]] <= theirs[tick] <= last[own[tick]]:
                return True
    return False
