import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.worlds.traffic.config.cues import MOST_URGENT, NEAREST, SHARING_ROAD
from opencda_marl.worlds.traffic.reward.terms import TERMS, Move
from opencda_marl.worlds.traffic.road.road_map import default_map
from tests.helpers.traffic import polygon, view_of

NORTH, EAST, SOUTH = "north_2_straight_2", "east_2_straight_2", "south_2_straight_2"


def seen_by_first(view, choice, *names):
    rows, counts = view.context(names, 12, choice)
    return rows[0, : counts[0]].tolist()


def test_a_crossing_has_the_distances_of_a_drawing():
    """The lanes cross 56 ± 5.25 m from the starts. Padded boxes touch within 3.85 m of there."""
    view = view_of((NORTH, 20, 12), (EAST, 35, 6))
    names = "own_distance", "own_exit", "other_distance", "other_exit", "distance_lead"
    (found,) = seen_by_first(view, SHARING_ROAD, *names)
    own, other = sorted((56 - 5.25, 56 + 5.25), reverse=found[0] > 33)
    expected = [own - 23.85, own - 16.15, other - 38.85, other - 31.15, other - own - 15]
    assert found == pytest.approx(expected, abs=0.5)
    (margins,) = seen_by_first(view, SHARING_ROAD, "own_stop_margin", "own_speed", "other_speed")
    assert margins == pytest.approx([found[0] - (12**2 - 2.4**2) / 12 - 2.4 * 0.4, 12, 6], abs=1e-4)


def test_a_follower_sees_its_gap_and_a_leader_does_not_see_the_follower():
    view = view_of((NORTH, 10, 8), (NORTH, 30, 1))
    (found,) = seen_by_first(view, SHARING_ROAD, "own_distance", "other_distance", "own_open_road")
    assert found == pytest.approx([20 - 5.4, 0, 20 - 5.4], abs=0.5)
    assert view.context(["ahead"], 3, SHARING_ROAD)[1].tolist() == [1, 0]
    assert view_of((NORTH, 10, 8), (NORTH, 30, 8)).feature("open_road")[0, 0] == np.inf


def test_neighbours_come_whatever_their_timing_and_the_nearest_is_last():
    view = view_of((NORTH, 40, 15), (EAST, 0, 0), (EAST, 25, 0), (SOUTH, 30, 15), (EAST, 80, 9))
    assert np.ravel(seen_by_first(view, SHARING_ROAD, "other_centre_ahead")) == pytest.approx(
        [56, 31]
    )
    assert seen_by_first(view, MOST_URGENT, "other_speed") == []
    assert view.context(["other_centre_ahead"], 1, SHARING_ROAD)[0][0].item() == pytest.approx(31)


def test_raw_neighbours_are_those_in_front_by_distance():
    view = view_of((NORTH, 30, 10), (NORTH, 10, 10), (SOUTH, 40, 10), (NORTH, 45, 5))
    found = seen_by_first(view, NEAREST, "ahead", "right", "heading_cos", "ttc")
    assert np.array(found) == pytest.approx(np.array([[42, -10.5, -1, np.inf], [15, 0, 1, 2.2]]))


def test_the_planner_s_neighbours_have_the_new_columns_too():
    view, names = view_of((NORTH, 30, 12), (EAST, 30, 12)), ("own_exit", "other_distance")
    (planned,), (mapped,) = (seen_by_first(view, c, *names) for c in (MOST_URGENT, SHARING_ROAD))
    assert planned == pytest.approx(mapped, abs=0.5)


CARS = st.tuples(st.sampled_from(default_map().route_names.tolist()), st.floats(0, 85), st.just(5))


@given(CARS, CARS)
def test_a_car_cannot_touch_the_other_s_route_before_its_distance_is_used_up(own, other):
    view = view_of(own, other)
    (found,) = seen_by_first(view, SHARING_ROAD, "own_distance", "heading_cos") or [None]
    table, points, _ = default_map().routes
    (route, start), (other_route, other_start) = view.scene.cars[["route", "distance"]].tolist()

    def boxes(route, start, stop):
        line = points[route, int(2 * start) + 1 : int(2 * stop) : 4]
        return [polygon(*point) for point in line[["x", "y", "heading"]].tolist()]

    if found is None and seen_by_first(view_of(other, own), SHARING_ROAD, "own_distance"):
        return  # the other is its follower
    free = boxes(route, start, table["length"][route] if found is None else start + found[0])
    theirs = boxes(other_route, other_start, table["length"][other_route])
    assert not any(box.intersects(theirs).any() for box in free if theirs)


def standing_move(*placed):
    view = view_of(*placed)
    return Move(view.scene.cars, view.scene.cars, view, np.full(len(placed), 0.25))


def test_blocking_hands_each_car_s_delay_to_those_on_its_path():
    queue = standing_move((NORTH, 10, 0), (NORTH, 20, 0), (NORTH, 30, 0), (EAST, 10, 0))
    assert TERMS["blocking"](queue) == pytest.approx([0, 0.125, 0.375, 0])


def test_overcommitted_is_the_same_for_both_and_needs_both_to_be_unable_to_stop():
    term = TERMS["overcommitted"]
    assert term(standing_move((NORTH, 45, 17), (EAST, 45, 17))).tolist() == [0.25, 0.25]
    assert term(standing_move((NORTH, 45, 17), (EAST, 30, 5))).tolist() == [0, 0]


def test_a_pair_has_both_accelerations_and_the_gap_between_its_outlines():
    names = "own_acceleration", "other_acceleration", "gap"
    near, far = (
        view_of((NORTH, 10, 8), (NORTH, 10 + 4.6 + gap_m, 1), accelerations=[-3, 1])
        for gap_m in (0.7, 9)
    )
    assert seen_by_first(near, SHARING_ROAD, *names)[0] == pytest.approx([-3, 1, 0.7], abs=1e-5)
    assert seen_by_first(far, NEAREST, "gap") == [[1.5]]


@pytest.mark.parametrize(
    ("vehicle", "acceleration", "road_m"),
    [
        ("abrupt", 0, (12**2 - 1.6**2) / 8 + 1.6 * 0.4),
        ("comfortable", -4, (12**2 - 1.6**2) / 8 + 1.6 * 0.4),
        # The braking takes a second to build up, and leaves 10 m/s.
        ("comfortable", 0, 12 - 4 / 6 + (10**2 - 1.6**2) / 8 + 1.6 * 0.4),
    ],
)
def test_a_gentle_margin_is_what_a_stop_at_4_mps2_leaves(vehicle, acceleration, road_m):
    view = view_of((NORTH, 20, 12), (EAST, 35, 0), vehicle=vehicle, accelerations=[acceleration, 0])
    names = "own_distance", "own_gentle_margin", "other_distance", "other_gentle_margin"
    ((distance, margin, other_distance, other_margin),) = seen_by_first(view, SHARING_ROAD, *names)
    assert (distance - margin, other_margin) == pytest.approx((road_m, other_distance), abs=1e-4)


def test_a_near_feature_is_a_half_at_two_metres():
    names = ["own_distance", "other_distance", "own_clearance", "other_clearance"]
    view = view_of((NORTH, 10, 8), (NORTH, 20, 1))
    metres = np.array(seen_by_first(view, SHARING_ROAD, *names))
    near = np.array(seen_by_first(view, SHARING_ROAD, *(f"{name}_near" for name in names)))
    assert near == pytest.approx(2 / (2 + metres))
    assert near[0, [1, 3]].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ((NORTH, 10), (NORTH, 30)),
        ((NORTH, 30), (EAST, 50.75)),
        ((NORTH, 30), (EAST, 61.25)),
        ((NORTH, 30), (EAST, 30)),
        (("south_1_left_1", 30), (NORTH, 52)),
        (("south_1_left_1", 30), (NORTH, 46)),
    ],
)
def test_clearance_ends_a_little_before_the_outlines_would_touch(own, other):
    view = view_of((*own, 5), (*other, 0))
    (car, standing), points = view.scene.cars, view.scene.road.routes.points
    line = points[car["route"], 2 * own[1] : 190][["x", "y", "heading"]].tolist()
    obstacle = polygon(*standing[["x", "y", "heading"]])
    gaps = np.array([polygon(*point).distance(obstacle) for point in line])
    touches_m = (np.flatnonzero(gaps == 0) / 2).min(initial=np.inf)
    for (clearance,) in (found := seen_by_first(view, SHARING_ROAD, "own_clearance")):
        assert touches_m - 2 <= clearance <= touches_m
    assert found or touches_m == np.inf
