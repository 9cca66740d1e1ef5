import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.worlds.traffic.observation.context_table import CONTEXT_FEATURES
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from opencda_marl.worlds.traffic.observation.features import MEASURES
from opencda_marl.worlds.traffic.observation.geometry import POSE, time_to_collision
from tests.helpers.traffic import FLAT_OUT, PARKED, scripted_world, view_of
from tests.helpers.worlds import play_episode

EASTBOUND, NORTHBOUND = "west_2_straight_2", "north_2_straight_2"
# They cross at (5.25, 5.25): 61.25 m along the first and 50.75 m along the second.
TOP = 65 / 3.6


def context(view, row=0):
    rows, counts = view.context(list(CONTEXT_FEATURES), 5)
    return [dict(zip(CONTEXT_FEATURES, values, strict=True)) for values in rows[row, : counts[row]]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("position_x", [-46]),
        ("position_y", [5.25]),
        ("rel_x", [46]),
        ("rel_y", [-5.25]),
        ("speed", [10]),
        ("heading_angle", [0]),
        ("dist_to_intersection", [30]),
        ("route_position", [-30]),
        ("dist_to_front_vehicle", [15.7]),
        ("lane_position", [2]),
        ("lane_position_onehot", [0, 0, 1, 0]),
        ("waypoint_buffer", [51]),
        ("distance_to_destination", [102]),
        ("min_ttc", [16.3 / 6]),
        ("turn", [0]),
        ("speed_limit", [TOP]),
        ("nearby_vehicles", [20.3, 0, -6, 0, 0, 20.3, 16.3 / 6] + [0, 0, 0, 0, 0, 50, np.inf] * 4),
    ],
)
def test_features_of_a_car_closing_on_a_slower_one(name, expected):
    view = view_of((EASTBOUND, 10, 10), (EASTBOUND, 30.3, 4))
    assert view.feature(name)[0] == pytest.approx(expected, abs=1e-6)


def test_every_declared_feature_is_measured_even_with_no_cars():
    assert MEASURES.keys() == FEATURES.keys()
    for name, feature in FEATURES.items():
        assert view_of().feature(name).shape == (0, feature.width)


def test_cars_behind_alongside_or_across_are_not_in_front():
    view = view_of(
        (EASTBOUND, 30, 5), (EASTBOUND, 20, 5), ("west_3_right_3", 38, 5), (NORTHBOUND, 50.75, 5)
    )
    assert view.feature("dist_to_front_vehicle")[0] == 999


@given(*[st.floats(-30, 30)] * 4)
def test_ttc_agrees_with_stepping_through_time(dx, dy, dvx, dvy):
    times = np.arange(0, 20, 0.001)
    apart = np.hypot(dx + dvx * times, dy + dvy * times)
    standing, other = np.zeros(2, POSE)
    other["x"], other["y"], other["speed"] = dx, dy, np.hypot(dvx, dvy)
    other["cos"], other["sin"] = np.cos(np.arctan2(dvy, dvx)), np.sin(np.arctan2(dvy, dvx))
    ttc = time_to_collision(standing, other)
    if apart.min() < 3.99:
        assert ttc == pytest.approx(times[np.argmax(apart <= 4)], abs=0.002)
    elif apart.min() > 4.01:
        assert ttc > 19.9


def test_a_crossing_is_described_from_both_sides():
    view = view_of((EASTBOUND, 31.25, TOP), (NORTHBOUND, 10.75, TOP))
    (first,), (second,) = context(view, 0), context(view, 1)
    assert (first["ahead"], first["right"]) == pytest.approx((30, 40))
    assert (first["heading_cos"], first["heading_sin"]) == pytest.approx((0, -1), abs=1e-6)
    assert first["own_distance"] == second["other_distance"] == pytest.approx(30 - 3.85, abs=0.5)
    assert first["arrival_gap"] == -second["arrival_gap"] == pytest.approx(10 / TOP, abs=0.03)
    assert first["lead_margin"] == second["follow_margin"] == pytest.approx(2.3 / TOP, abs=0.05)
    assert (first["goes_first"], second["goes_first"]) == (1, -1)
    assert view.feature("yield_distance")[:, 0].tolist() == [np.inf, second["own_distance"]]


def test_a_near_car_that_shares_no_road_ahead_is_not_in_the_context():
    oncoming, already_past = ("east_2_straight_2", 50, 10), (NORTHBOUND, 57, 10)
    assert context(view_of((EASTBOUND, 52, 10), oncoming, already_past)) == []


def test_a_follower_sees_its_leader_but_not_the_reverse():
    view = view_of((EASTBOUND, 10, 10), (EASTBOUND, 20, 10))
    assert (len(context(view, 0)), len(context(view, 1))) == (1, 0)


def test_the_most_urgent_conflict_comes_last_and_survives_the_limit():
    near, far = ("south_2_straight_2", 55, 0), (NORTHBOUND, 40, 0)
    for others in ([near, far], [far, near]):
        view = view_of((EASTBOUND, 44, 0), *others)
        distances = [row["own_distance"] for row in context(view)]
        assert len(distances) == 2
        assert distances[0] > distances[1] == view.context(["own_distance"], 1)[0][0].item()


@pytest.mark.parametrize(
    "routes",
    [(EASTBOUND, NORTHBOUND), ("west_1_left_2", "north_3_straight_2")],
    ids=["cross", "merge"],
)
# The easing of a comfortable car is only estimated, to within a tick.
@pytest.mark.parametrize(("vehicle", "error_s"), [("abrupt", 0.02), ("comfortable", 0.02 + 0.05)])
def test_margins_foretell_whether_two_flat_out_cars_crash(routes, vehicle, error_s):
    outcomes = set()
    for late in range(0, 100, 3):
        world, view = scripted_world([(routes[0], 0), (routes[1], late)], vehicle=vehicle)
        steps = play_episode(world, view, FLAT_OUT)
        both = next(step.view for step in steps if len(step.view.agent_ids) == 2)
        spare = min((max(c["lead_margin"], c["follow_margin"]) for c in context(both)), default=9)
        crashed = steps[-1].episodes[0].totals["crashed"] == 2
        outcomes.add(crashed)
        assert spare < error_s if crashed else spare > -0.25
    assert outcomes == {True, False}


def test_four_cars_that_would_each_wait_for_the_next_leave_one_free_to_go():
    arms = ("west", "north", "east", "south")
    view = view_of(*((f"{arm}_2_straight_2", 44, 0) for arm in arms))
    assert np.isfinite(view.feature("yield_distance")).sum() == 3


def test_a_car_knows_its_acceleration_and_how_long_it_has_stood():
    world, view = scripted_world([(EASTBOUND, 0)])
    seen = []
    for policy, decisions in ((PARKED, 8), (PARKED, 4), (FLAT_OUT, 1), (FLAT_OUT, 3)):
        for _ in range(decisions):
            view = world.step(policy.act(view)).view
        seen += [view.feature(name).item() for name in ("standing_time", "acceleration")]
    assert seen[0] > 0
    assert seen[1:] == pytest.approx([0, seen[0] + 1, 0, 0, 1, 0, 2.3])
