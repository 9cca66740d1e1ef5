"""`env.vehicle`: the limits hold whatever a policy asks for, and stops are foreseen rightly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.config import resolve
from opencda_marl.config.overrides import Override
from opencda_marl.errors import ConfigError
from opencda_marl.support.kernels import kernel
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.vehicle import VehicleConfig
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.vehicles.cars import CAR, equip
from opencda_marl.worlds.traffic.vehicles.motion import drive
from opencda_marl.worlds.traffic.vehicles.stopping import approach_speed, stopping_distance
from tests.helpers.traffic import FLAT_OUT, WEAK, play, route_index, traces, world_with_arrivals

TICK_S, TOP_MPS = 0.05, 65 / 3.6
STRAIGHT = "north_2_straight_2"
COMFORTABLE = VehicleConfig().limits
VEHICLES = [
    "comfortable",
    WEAK,
    {"acceleration_mps2": 4, "braking_mps2": 8, "jerk_mps3": 10, "lateral_mps2": 6},
]


@kernel
def _follow(cars, routes, changes, length, held):
    """Follow each change of speed for five ticks, and note the car after every tick.

    Unless the target is `held`, it moves with the car's speed.
    """
    car, trace = cars[0], np.zeros(5 * len(changes), cars.dtype)
    for tick in range(len(trace)):
        if car.distance >= length:
            return trace[:tick]
        if tick % 5 == 0 or not held:
            car.target_speed = min(max(car.speed + changes[tick // 5], 0.0), TOP_MPS)
        drive(car, routes, TICK_S)
        trace[tick] = car
    return trace


def ride(changes, route=STRAIGHT, vehicle="comfortable", speed=0.0, acceleration=0.0):
    road = road_of(IntersectionConfig(vehicle=vehicle))
    cars = np.zeros(1, CAR)
    cars["route"] = route if isinstance(route, int) else route_index(route)
    cars["speed"], cars["acceleration"] = speed, acceleration
    equip(cars, road.vehicle)
    length = road.routes.table["length"][cars["route"][0]]
    return _follow(cars, road.routes, np.array(changes, float), length, False)


def accelerations(trace, first_speed=0.0):
    return np.diff(trace["speed"], prepend=first_speed) / TICK_S


@given(
    vehicle=st.sampled_from(VEHICLES),
    route=st.integers(0, 107),
    seed=st.integers(0, 1000),
    eagerness=st.floats(0, 4),
)
def test_no_target_short_of_an_emergency_breaks_a_limit(vehicle, route, seed, eagerness):
    changes = np.random.default_rng(seed).uniform(-2.4, 2 + 4 * eagerness, 160)
    trace, limits = ride(changes, route, vehicle), IntersectionConfig(vehicle=vehicle).vehicle
    moving, along = trace["speed"] > 0.3, accelerations(trace)
    jerk = np.diff(along, prepend=0) / TICK_S
    assert along.max() <= limits.acceleration_mps2 + 1e-9
    assert along.min() >= -min(limits.braking_mps2, 4) - 1e-9
    assert np.abs(jerk[moving]).max() <= limits.jerk_mps3 + 1e-6
    sideways = np.abs(np.diff(trace["heading"])) / TICK_S * trace["speed"][1:]
    assert sideways.max() <= limits.lateral_mps2 * 1.01


def test_a_comfortable_car_reaches_full_acceleration_as_its_jerk_allows():
    along = accelerations(ride([20] * 4))
    assert along[:13] == pytest.approx(np.minimum(4 * TICK_S * np.arange(1, 14), 2.3))


def test_an_emergency_builds_up_full_braking_with_a_jerk_of_20():
    along = accelerations(ride([-20] * 20, speed=15.0), 15.0)
    assert along[:8] == pytest.approx([-1, -2, -3, -4, -5, -6, -6, -6])


def test_a_car_with_soft_brakes_has_no_emergency():
    trace = ride([-20] * 40, vehicle={"braking_mps2": 3}, speed=10.0)
    along = accelerations(trace, 10.0)
    assert along.min() == pytest.approx(-3)
    assert np.abs(np.diff(along, prepend=0)).max() <= 4 * TICK_S + 1e-9
    assert trace["speed"][-1] == 0


@given(
    vehicle=st.sampled_from([*VEHICLES, "abrupt"]),
    speed=st.floats(0, 15),
    share=st.floats(-1, 1),
)
def test_the_stopping_distance_is_near_that_of_a_real_stop(vehicle, speed, share):
    limits = IntersectionConfig(vehicle=vehicle).vehicle.limits
    acceleration = share * limits.acceleration * (speed > 1)
    driven = ride([-20] * 60, STRAIGHT, vehicle, speed, acceleration)["distance"][-1]
    assert driven - 0.3 <= stopping_distance(speed, acceleration, limits) <= driven + 1.6


@pytest.mark.parametrize("room", [5.0, 20.0, 60.0, 100.0])
def test_a_car_that_follows_its_approach_speed_stops_gently_at_the_mark(room):
    routes, cars = road_of(IntersectionConfig()).routes, np.zeros(1, CAR)
    cars["route"] = route_index(STRAIGHT)
    equip(cars, COMFORTABLE)
    hardest = 0.0
    for _ in range(120):
        left, speed = room - cars["distance"], cars["speed"]
        change = approach_speed(left, speed, cars["acceleration"], COMFORTABLE) - speed
        hardest = min(hardest, _follow(cars, routes, change, np.inf, True)["acceleration"].min())
    assert room - 1 < cars["distance"][0] <= room + 0.1
    assert hardest >= -4


def test_flat_out_is_comfortable_by_default_and_not_in_the_abrupt_car():
    settings = {"lane_choice": "any", "vary_vehicles": True}
    assert play(FLAT_OUT, **settings)["discomfort_rate"] == 0
    assert play(FLAT_OUT, vehicle="abrupt", **settings)["discomfort_rate"] > 0.5


def test_a_lone_car_has_no_delay_whatever_its_vehicle():
    for vehicle in (*VEHICLES, "abrupt"):
        arrivals = [(STRAIGHT, 3), ("east_1_left_1", 500), ("west_3_right_3", 1001)]
        _, episode = traces(*world_with_arrivals(arrivals, vehicle=vehicle), FLAT_OUT)
        assert (episode.totals["arrived"], episode.totals["delay_s"]) == (3, 0)


def test_people_drive_the_same_whatever_the_automated_cars_are():
    first, *others = (play("vanilla", automated_share=0, vehicle=v) for v in (*VEHICLES, "abrupt"))
    assert first["vehicles"] > 20
    assert all(other == first for other in others)


def test_varied_cars_never_exceed_the_limits_of_a_comfortable_vehicle():
    world = make_world(IntersectionConfig(num_worlds=1, vary_vehicles=True))
    world.reset(0)
    most = 3 + world.fleet["extra_acceleration"][0]
    assert most.max() == pytest.approx(2.3)
    assert 2.3 * 2.5 / 3 <= most.min() < 2


def resolved(**settings):
    return resolve("map_rule", [Override.of(f"env.{k}", v) for k, v in settings.items()]).env


def test_a_name_stands_for_all_the_keys_and_one_key_can_follow_it():
    assert resolved().vehicle.limits == (2.3, 6, 4, 4)
    assert resolved(vehicle="Abrupt").vehicle.limits == (3, 6, 0, 4)
    changed = resolved(**{"vehicle": "abrupt", "vehicle.braking_mps2": 8})
    assert changed.vehicle.limits == (3, 8, 0, 4)
    assert resolved(vehicle="abrupt").scenario["vehicle"] == "abrupt"
    assert "vehicle" not in resolved().scenario


@pytest.mark.parametrize("key", ["acceleration_mps2", "braking_mps2", "jerk_mps3", "lateral_mps2"])
@pytest.mark.parametrize("value", [0, -6, "fast"])
def test_a_vehicle_that_cannot_start_stop_or_turn_is_refused_by_name(key, value):
    with pytest.raises(ConfigError, match=f"env.vehicle.{key}"):
        resolved(vehicle={key: value})


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(ConfigError, match=r"env\.vehicle must be comfortable, abrupt, or"):
        resolved(vehicle="sporty")
