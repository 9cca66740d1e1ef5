"""Our cars in one loaded CARLA world, each with a collision sensor. Calls are batched."""

import cmath
import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.errors import InputError, RunError, suggest

USUAL_BLUEPRINTS = (
    *("vehicle.lincoln.mkz_2017", "vehicle.lincoln.mkz_2020", "vehicle.tesla.model3"),
    *("vehicle.lincoln.mkz", "vehicle.dodge.charger", "vehicle.taxi.ford"),  # CARLA 0.10's
)
DROP_M = 0.3  # a car that is spawned level with the road would be blocked by it
# What a car may touch as it lands. A generated road has no tag, and so is `unknown`.
GROUND = ("static.road", "static.roadline", "static.ground", "static.unknown")


class Start(NamedTuple):
    place: complex
    heading: float
    speed: float


class Tick(NamedTuple):
    new: list[int | None]  # the id of each car that was to start; None if it was blocked
    motions: np.ndarray  # of the controlled cars, and then of the new
    contacts: list[int]
    refusal: str


class Actors:
    def __init__(self, carla: Any, client: Any, world: Any, blueprint: str | None) -> None:
        self._carla, self._client, self._world = carla, client, world
        self.map = world.get_map()
        library = world.get_blueprint_library()
        self._car = library.find(
            _car_among([car.id for car in library.filter("vehicle.*")], blueprint)
        )
        self._sensor = library.find("sensor.other.collision")
        self._sensors: dict[int, Any] = {}  # by car; a sensor stops reporting if it is not kept
        self._contacts: deque[tuple[int, int]] = deque()  # filled by the library's threads
        self._middle_m: float | None = None  # how far a car's middle is ahead of its origin
        self._to_destroy: list[int] = []
        self._frame = 0
        self.refusal = ""  # why the latest spawn failed

    def road_near(self, place: complex, height_m: float) -> Any:
        location = self._carla.Location(place.real, place.imag, height_m)
        return self.map.get_waypoint(location).transform.location

    def spawn(self, starts: Sequence[Start], height_m: float) -> list[int | None]:
        """Each car's id, or None where something is in its way."""
        carla, command = self._carla, self._carla.command
        poses = [
            carla.Transform(
                carla.Location(at.real, at.imag, self.road_near(at, height_m).z + DROP_M),
                carla.Rotation(yaw=math.degrees(heading)),
            )
            for at, heading, _ in starts
        ]
        answers = self._send([command.SpawnActor(self._car, pose) for pose in poses])
        self.refusal = next((answer.error for answer in answers if answer.error), self.refusal)
        ids = [None if answer.error else answer.actor_id for answer in answers]
        if placed := {car: start for car, start in zip(ids, starts, strict=True) if car}:
            self._equip(placed)
        return ids

    def drive(self, controls: Mapping[int, tuple]) -> None:
        """Apply each car's throttle, steering and brake, which must be Python floats, and tick."""
        apply, control = self._carla.command.ApplyVehicleControl, self._carla.VehicleControl
        self._send([apply(car, control(*row[:3])) for car, row in controls.items()])
        self._frame = self._world.tick()

    def motions(self, ids: Sequence[int]) -> np.ndarray:
        """Rows of x, y, heading and speed of each car's middle; NaN for one that has vanished.

        Call it only after a tick, because a new actor reports (0, 0, 0) until its first.
        """
        found = map(self._world.get_snapshot().find, ids)
        return np.array([_motion(actor, self._middle_m) for actor in found]).reshape(-1, 4)

    def contacts(self) -> Iterator[int]:
        """The cars in contacts up to the latest tick. Reports repeat, and some come ticks late."""
        for _ in range(len(self._contacts)):
            frame, car = self._contacts.popleft()
            if frame <= self._frame:
                yield car
            else:
                self._contacts.append((frame, car))

    def remove(self, ids: Sequence[int]) -> None:
        """Destroy cars with the next batch. Their sensors are stopped, and are destroyed first."""
        sensors = [sensor for car in ids if (sensor := self._sensors.pop(car)) is not None]
        for sensor in sensors:
            sensor.stop()
        self._to_destroy += [*(sensor.id for sensor in sensors), *ids]

    def remove_all(self) -> None:
        self.remove(list(self._sensors))
        self._send([])

    def _send(self, commands: list[Any]) -> list[Any]:
        batch = [*map(self._carla.command.DestroyActor, self._to_destroy), *commands]
        answers = self._client.apply_batch_sync(batch)[len(self._to_destroy) :] if batch else []
        self._to_destroy = []
        return answers

    def _equip(self, cars: dict[int, Start]) -> None:
        carla, command = self._carla, self._carla.command
        self._sensors |= dict.fromkeys(cars)
        batch = [command.SpawnActor(self._sensor, carla.Transform(), car) for car in cars]
        batch += [
            command.ApplyTargetVelocity(
                car, carla.Vector3D(v * math.cos(yaw), v * math.sin(yaw), 0)
            )
            for car, (_, yaw, v) in cars.items()
            if v
        ]
        # Left to itself, a new car stays in neutral for over 2 s. The next control is automatic.
        first_gear = carla.VehicleControl(manual_gear_shift=True, gear=1)
        batch += [command.ApplyVehicleControl(car, first_gear) for car in cars]
        answers = self._send(batch)[: len(cars)]
        car_of = {a.actor_id: car for car, a in zip(cars, answers, strict=True) if not a.error}
        for sensor in self._world.get_actors(list(car_of)):
            self._sensors[car_of[sensor.id]] = sensor
            sensor.listen(self._on_collision)
        for answer in answers:
            if answer.error:
                raise RunError(f"a collision sensor could not be spawned: {answer.error}")
        if self._middle_m is None:  # only once, since it is a remote call
            self._middle_m = self._world.get_actors(list(cars)[:1])[0].bounding_box.location.x

    def _on_collision(self, event: Any) -> None:
        """Note a contact for both cars, since the other's sensor may be gone before it reports."""
        other = event.other_actor
        if other.type_id not in GROUND:
            self._contacts.extend([(event.frame, event.actor.id), (event.frame, other.id)])


def _motion(actor: Any, middle_m: float | None) -> tuple[float, ...]:
    if actor is None:
        return (math.nan,) * 4
    pose, velocity = actor.get_transform(), actor.get_velocity()
    origin, heading = pose.location, math.radians(pose.rotation.yaw)
    middle = complex(origin.x, origin.y) + cmath.rect(middle_m or 0, heading)
    return middle.real, middle.imag, heading, math.hypot(velocity.x, velocity.y)


def _car_among(offered: Sequence[str], wanted: str | None) -> str:
    if wanted is None and offered:
        if usual := [name for name in USUAL_BLUEPRINTS if name in offered]:
            return usual[0]
        print(f"notice: the cars are {offered[0]}; env.carla.blueprint chooses", file=sys.stderr)
        return offered[0]
    if wanted is None or wanted not in offered:
        hint = suggest(wanted or "", offered)
        raise InputError(f"env.carla.blueprint: the server has no vehicle '{wanted}'. {hint}")
    return wanted
