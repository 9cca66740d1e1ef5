"""The stand-in's simulation: actors, ticks and the messages that they stream."""

import math
import random
import struct
from collections import Counter
from itertools import combinations, count

import carla
import msgpack

from tests.carla_stand_in.physics import Car

SENSOR, ROAD = "sensor.other.collision", 1
VEHICLES = {
    "0.9.16": ("vehicle.audi.tt", "vehicle.lincoln.mkz_2017"),
    "0.10.0": ("vehicle.ambulance.ford", "vehicle.lincoln.mkz"),
}
VERGE_M = 1.5
EPISODE_STREAM = 1
COLLISION_DATA, EPISODE_DATA = 0, 17


class RefusedError(Exception):
    pass


class World:
    def __init__(self, faults, car, token, send):
        self.faults, self.car, self.token, self.send = faults, car, token, send
        self.settings = [False, False, [False], True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True]
        self.episode, self.frame, self.ticks = 1, 0, 0
        self.cars, self.sensors, self.kinds = {}, {}, {}  # sensors map to their cars
        self.map = None
        self.ids, self.rng, self.unsent = count(100), random.Random(0), []
        self.counts, self.misuse, self.traces, self.crashed = Counter(), [], {}, set()

    @property
    def synchronous(self):
        return self.settings[0]

    def begin_episode(self, opendrive, generated):
        self.map = carla.Map("ground", opendrive)
        self.kinds[ROAD] = "static.unknown" if generated else "static.road"
        self.episode += 1
        self.cars, self.sensors, self.unsent = {}, {}, []
        self.publish(flags=1)

    def spawn(self, kind, transform, parent):
        number = next(self.ids)
        if kind == SENSOR:
            if parent not in self.cars:
                raise RefusedError("unable to attach actor: parent actor not found")
            self.sensors[number] = parent
        else:
            (x, y, z), (_, yaw, _) = transform
            car = Car(complex(x, y), math.radians(yaw), z, **self.car)
            self.counts["spawn_tries"] += 1
            every = self.faults.blocked_spawns
            injected = every and self.counts["spawn_tries"] % every == 0
            if injected or z <= 0 or any(car.touches(other) for other in self.cars.values()):
                self.counts["blocked"] += 1
                raise RefusedError("Spawn failed because of collision at spawn position")
            self.cars[number], self.traces[number] = car, []
        self.kinds[number] = kind
        self.counts[kind] += 1
        return number

    def destroy(self, number):
        if number in self.sensors.values():
            self.misuse.append("a car was destroyed before its sensor")
        if not (self.cars.pop(number, None) or self.sensors.pop(number, None)):
            raise RefusedError("unable to destroy actor: not found")

    def control(self, number, throttle, steer, brake, _hand_brake, _reverse, manual, gear):
        if not (0 <= throttle <= 1 and -1 <= steer <= 1 and 0 <= brake <= 1):
            self.misuse.append("a control was out of range")
        self.actor(number).controls = throttle, steer, brake
        if manual:
            self.actor(number).neutral_s = 0 if gear == 1 else math.inf

    def actor(self, number):
        if number not in self.cars:
            raise RefusedError("Actor could not be found in the registry")
        return self.cars[number]

    def describe(self, number):
        token = self.token(number) if self.kinds[number] == SENSOR else b""
        kind = [1, self.kinds[number], []]
        return [number, self.sensors.get(number, 0), kind, self.box(), b"", token]

    def box(self):
        car = Car(0, 0, 0, **self.car)
        return [[0.0, 0.0, 0.75], [car.length / 2, car.width / 2, 0.75], [0.0, 0.0, 0.0]]

    def tick(self):
        self.ticks += 1
        seconds, substep_s, substeps = self.settings[2][1], *self.settings[4:6]
        if seconds > substep_s * substeps + 1e-9:
            self.misuse.append("a tick is longer than its substeps")
        if self.ticks == self.faults.drops_car_at:
            del self.cars[min(self.cars)]
        for number, car in self.cars.items():
            airborne = car.height > 0
            if airborne or self.ticks % 5 == 0:
                car.has_ground = car.height >= 0 and self._is_over_a_road(car.place)
            car.advance(seconds)
            if airborne and car.height == 0:
                self._report_contact(number, ROAD)
            self.traces[number] += car.place.real, car.place.imag
        self.cars = {number: car for number, car in self.cars.items() if car.height > -1}
        for one, other in combinations(self.cars, 2):
            if self.cars[one].touches(self.cars[other]):
                self.crashed |= {one, other}
                self._report_contact(one, other)
                self._report_contact(other, one)
        self.publish()

    def publish(self, flags=0):
        self.frame += 1
        due = [message for message in self.unsent if message[0] <= self.frame]
        self.unsent = [message for message in self.unsent if message[0] > self.frame]
        for _, sensor, payload in due:
            self.send(sensor, payload)
        state = struct.pack("<Qdf3iI", self.episode, 0.0, 0.05, 0, 0, 0, flags)
        states = [*map(_state, self.cars, self.cars.values()), *map(_state, self.sensors)]
        self.send(EPISODE_STREAM, _header(EPISODE_DATA, self.frame) + state + b"".join(states))

    def _is_over_a_road(self, place):
        lane = self.map.get_waypoint(carla.Location(place.real, place.imag))
        centre = lane.transform.location
        return abs(complex(centre.x, centre.y) - place) < lane.lane_width / 2 + VERGE_M

    def _report_contact(self, number, other):
        frame, event = (
            self.frame + 1,
            [self.describe(number), self.describe(other), [1.0, 0.0, 0.0]],
        )
        delay = self.faults.collision_delay or int(self.rng.random() < self.faults.late_share)
        for sensor, car in self.sensors.items():
            if car == number:
                payload = _header(COLLISION_DATA, frame) + msgpack.packb(event)
                self.unsent.append((frame + delay, sensor, payload))


def _header(kind, frame):
    return struct.pack("<QQd6f", kind, frame, frame * 0.05, *[0.0] * 6)


def _state(number, car=None):
    motion = [0.0] * 15
    if car is not None:
        motion[:3] = car.place.real, car.place.imag, car.height
        motion[4] = (math.degrees(car.yaw) + 180) % 360 - 180
        motion[6:8] = car.velocity.real, car.velocity.imag
    return struct.pack("<IB15f", number, 1, *motion).ljust(119, b"\0")
