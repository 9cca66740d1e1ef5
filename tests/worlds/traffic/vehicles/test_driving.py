from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.arrivals import draw_arrivals
from opencda_marl.worlds.traffic.vehicles.cars import CAR, DRIVING, QUEUED
from opencda_marl.worlds.traffic.vehicles.motion import drive, place
from opencda_marl.worlds.traffic.vehicles.stopping import stopping_distance
from tests.helpers.traffic import FLAT_OUT, PARKED, route_index, scripted_world, view_of


def trace(road, route, targets, speed=0.0):
    car = np.zeros(1, CAR)[0]
    car["route"], car["speed"] = route, speed
    place(car, road.routes)
    states = [car.copy()]
    for target in targets:
        if car["distance"] < road.routes.table["length"][route]:
            car["target_speed"] = target
            drive(car, road.routes)
            states.append(car.copy())
    return np.array(states)


def test_there_are_108_routes_of_which_12_are_dedicated(road):
    table = road.routes.table
    assert (len(table), table["dedicated"].sum(), len(set(table["entry"]))) == (108, 12, 12)


@pytest.mark.parametrize(
    ("route", "start", "end", "length"),
    [
        ("north_3_right_3", (8.75, 56), (56, 8.75), 80 + 7.25 * np.pi / 2),
        ("west_2_straight_2", (-56, 5.25), (56, 5.25), 112),
        ("west_1_left_1", (-56, 1.75), (1.75, -56), 80 + 17.75 * np.pi / 2),
        ("west_1_left_3", (-56, 1.75), (8.75, -56), 87 + 17.75 * np.pi / 2),
    ],
)
def test_routes_start_and_end_where_the_plan_says(road, route, start, end, length):
    assert road.routes.table["length"][route_index(route)] == pytest.approx(length, abs=1e-3)
    cars = view_of((route, 0, 0), (route, length, 0)).scene.cars
    assert np.column_stack([cars["x"], cars["y"]]) == pytest.approx(
        np.array([start, end]), abs=1e-3
    )


def test_a_car_changes_lane_before_the_junction():
    view = view_of(*(("west_1_right_2", distance, 0) for distance in (0, 20, 39.5, 45, 70)))
    assert view.feature("lane_position")[:, 0].tolist() == [1, 2, 3, 0, -2]


@given(
    st.integers(0, 107), st.lists(st.sampled_from([0, 6, 18.05, 18.05]), min_size=40, max_size=40)
)
def test_any_driving_stays_within_the_limits_of_the_car(road, route, targets):
    states = trace(road, route, np.repeat(targets, 10))
    acceleration = np.diff(states["speed"]) / 0.05
    lateral = states["speed"][1:] * np.abs(np.diff(states["heading"])) / 0.05
    assert (states["speed"] >= 0).all()
    assert -6 - 1e-9 <= acceleration.min() <= acceleration.max() <= 3 + 1e-9
    assert lateral.max() <= 4 * 1.01  # a tick's limit is read a little ahead of where the car ends


def test_speed_closes_on_a_near_target_with_a_lag_of_400_ms(road):
    states = trace(road, route_index("west_2_straight_2"), [11] * 8, speed=10)
    assert 11 - states["speed"][-1] == pytest.approx(np.exp(-1), abs=0.03)


@pytest.mark.parametrize("speed", [1, 5, 18])
def test_the_stopping_distance_is_a_close_upper_bound(road, speed):
    stopped = trace(road, route_index("west_2_straight_2"), [0] * 300, speed)["distance"][-1]
    assert stopped <= stopping_distance(float(speed), 0.0, road.vehicle) <= stopped + 0.6


def test_flat_out_trips_take_the_expected_time(road):
    top = 65 / 3.6
    straight = road.free_flow_ticks[route_index("west_2_straight_2")] * 0.05
    assert straight == pytest.approx(top / 3 + (112 - top**2 / 6) / top, abs=0.06)
    dedicated = road.free_flow_ticks[road.routes.table["dedicated"]]
    assert dedicated.mean() * 0.05 == pytest.approx(10.8, abs=0.1)


@pytest.mark.parametrize(("lane_choice", "routes"), [("dedicated", 12), ("any", 108)])
def test_demand_is_per_lane_and_even_over_routes(road, lane_choice, routes):
    config, rng = IntersectionConfig(lane_choice=lane_choice), np.random.default_rng(0)
    episodes = [draw_arrivals(config, road.routes.table, rng) for _ in range(400)]
    assert np.mean([len(cars) for cars in episodes]) == pytest.approx(120, abs=2)
    counts = Counter(np.concatenate(episodes)["route"].tolist())
    assert len(counts) == routes
    assert max(counts.values()) < 1.4 * min(counts.values())


def test_a_blocked_car_waits_its_turn_and_other_lanes_do_not():
    lane = "west_2_straight_2"
    world, view = scripted_world([(lane, 0), (lane, 1), (lane, 2), ("west_3_right_3", 3)])
    for _ in range(20):
        view = world.step(PARKED.act(view)).view
    assert world.fleet["status"][0].tolist() == [DRIVING, QUEUED, QUEUED, DRIVING]
    for _ in range(30):
        view = world.step(FLAT_OUT.act(view)).view
    starts = world.fleet["start_tick"][0]
    assert starts[0] < starts[1] < starts[2]


@pytest.mark.parametrize(("vehicle", "gap_m"), [("abrupt", 2), ("comfortable", 1.6)])
def test_vanilla_cruises_at_45_and_stops_behind_a_parked_car(vehicle, gap_m):
    vanilla = make_driver("vanilla")
    assert vanilla.act(view_of(("west_2_straight_2", 5, 0))).item() * 3.6 == pytest.approx(45)
    world, view = scripted_world(
        [("west_2_straight_2", 0), ("west_2_straight_2", 99)], vehicle=vehicle
    )
    for _ in range(120):
        actions = vanilla.act(view)
        if world.fleet["distance"][0, 0] > 70:
            actions[0] = 0
        view = world.step(actions).view
    leader, follower = world.fleet[0]
    assert leader["status"] == follower["status"] == DRIVING
    assert leader["distance"] - follower["distance"] - 4.6 == pytest.approx(gap_m, abs=0.2)


@pytest.mark.parametrize("policy", [FLAT_OUT, make_driver("vanilla")])
def test_about_a_fifth_of_cars_that_ignore_cross_traffic_crash(policy):
    summary = evaluate(make_world(IntersectionConfig(vehicle="abrupt")), policy, 16, seed=0).summary
    assert 0.17 < summary["collision_rate"] < 0.28
    assert summary["unfinished_rate"] == 0
