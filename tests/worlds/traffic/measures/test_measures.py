import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.rewards import RewardWeights
from opencda_marl.worlds.traffic.measures.conflicts import note_least_ttc
from opencda_marl.worlds.traffic.measures.ride import fuel_ml_per_s
from opencda_marl.worlds.traffic.road.road_map import default_map
from tests.helpers.traffic import FLAT_OUT, play, polygon, traces, view_of, world_with_arrivals
from tests.helpers.worlds import Constant

WEST, SOUTH = "west_2_straight_2", "south_2_straight_2"


class Speeds:
    """A target for each slot, as a function of the seconds since the car started."""

    def __init__(self, *targets):
        self.targets = targets

    def act(self, view):
        pairs = zip(view.agent_ids, view.feature("time_on_road")[:, 0], strict=True)
        return np.reshape([self.targets[slot](seconds) for slot, seconds in pairs], (-1, 1))


def trips(arrivals, policy, **settings):
    return traces(*world_with_arrivals(arrivals, **settings), policy)[1]


def ttc(*placed, horizon_s=4):
    road, cars, least = default_map(), view_of(*placed).scene.cars, np.zeros(2)
    note_least_ttc(cars, np.arange(2), least, road.routes, road.contacts, float(horizon_s))
    return least[0]


def in_conflict(*placed):
    return ttc(*placed, horizon_s=1.5) < np.inf


@pytest.mark.parametrize(("gap_m", "expected"), [(7.4, True), (7.9, False)])
def test_closing_at_5_mps_is_a_conflict_within_seven_and_a_half_metres(gap_m, expected):
    assert in_conflict((WEST, 10, 12), (WEST, 10 + 4.6 + gap_m, 7)) == expected


def test_crossing_cars_conflict_only_if_they_would_be_in_one_place_at_once():
    # The paths cross 50.75 m along the first route and 61.25 m along the second. A car is on the
    # other's path within 3.25 m of that: half its length and half the other's width.
    def crossing(first_m, second_m):
        return in_conflict((WEST, 50.75 - first_m, 10), (SOUTH, 61.25 - second_m, 10))

    assert crossing(17.9, 17.9)
    assert not crossing(18.9, 18.9)  # 1.565 s away
    assert crossing(6, 12)
    assert not crossing(6, 13)  # the first has left 0.05 s before


@given(st.data())
def test_the_time_to_collision_is_that_of_outlines_moved_along_their_routes(data):
    road = default_map()
    own = data.draw(st.integers(0, len(road.route_names) - 1))
    other = data.draw(st.sampled_from(np.flatnonzero(road.zones.stop[own]).tolist()))
    sample = data.draw(st.sampled_from(np.flatnonzero(road.zones.first[own, other] >= 0).tolist()))
    meeting = {0: (own, sample / 2), 1: (other, road.zones.first[own, other, sample] / 2)}
    placed, outlines, times = [], [], np.arange(81) * 0.05
    for route, metres in meeting.values():
        speed = data.draw(st.floats(0, 18))
        distance = max(
            metres + 3 - speed * data.draw(st.floats(0, 5)) - data.draw(st.floats(3, 6)), 0
        )
        placed.append((road.route_names[route], distance, speed))
        line, along = road.routes.points[route], distance + speed * times
        poses = [
            np.interp(along, np.arange(len(line)) / 2, line[name]) for name in ("x", "y", "heading")
        ]
        on_road = along < road.routes.table["length"][route]
        outlines.append(
            [
                polygon(*pose) if on else shapely.Polygon()
                for *pose, on in zip(*poses, on_road, strict=True)
            ]
        )
    touching = shapely.area(shapely.intersection(*outlines)) > 1e-9
    assert ttc(*placed) == pytest.approx(times[touching].min(initial=np.inf))


@pytest.mark.parametrize(("lanes", "turn"), [(1, "straight"), (3, "straight"), (3, "left")])
def test_opposing_flows_that_never_meet_have_no_near_miss(lanes, turn):
    flows = [{"direction": arm, "turn": turn, "rate_vph": 500} for arm in ("east", "west")]
    reward = dict.fromkeys(RewardWeights().sources(), 0)
    reward |= {"danger": -1, "thresholds": {"safe_ttc_s": 2}}
    summary = play("vanilla", lanes=lanes, flows=flows, reward=reward)
    assert summary["vehicles"] > 5
    assert summary["near_miss_count"] == summary["mean_return"] == 0
    assert turn == "left" or summary["ttc_violation_rate"] == 0


def test_features_keep_the_time_until_centres_are_four_metres_apart():
    view = view_of(("west_1_left_1", 36, 10), ("east_1_left_1", 36, 10))
    assert view.feature("min_ttc") == pytest.approx((40 - np.sqrt(4**2 - 3.5**2)) / 20, abs=1e-3)


def test_a_longer_threshold_for_a_near_miss_is_obeyed():
    def near_misses(threshold_s):
        speeds = Speeds(lambda _: 2, lambda seconds: 4 if seconds < 4 else 2)
        arrivals = [(WEST, 0), (WEST, 240)]
        return trips(arrivals, speeds, near_miss_ttc_s=threshold_s).totals["near_misses"]

    assert (near_misses(4), near_misses(9)) == (0, 2)


def test_cars_passing_in_neighbouring_lanes_count_in_no_measure():
    arrivals = [(WEST, 0), ("west_3_right_3", 20), ("east_1_left_1", 0), ("west_1_left_1", 0)]
    cars = trips(arrivals, Speeds(lambda _: 5, *[lambda _: 14] * 3)).agents
    assert not cars["near_miss"][:2].any()
    assert not cars["conflict"].any()
    assert np.isnan(cars["pet_s"][[1, 3]]).all()


def test_a_conflict_that_braking_resolves_counts_for_both_cars():
    late_braking = Speeds(lambda _: 4, lambda seconds: 12 if seconds < 2.7 else 4)
    cars = trips(
        [
            (WEST, 0),
            (WEST, 60),
        ],
        late_braking,
        vehicle="abrupt",
    ).agents
    assert cars["outcome"].tolist() == ["success"] * 2
    assert (cars["conflict"].tolist(), cars["hard_braking"].tolist()) == ([1, 1], [0, 1])


@pytest.mark.parametrize(("late_s", "pet_s"), [(0, 0.4), (1, 1.4), (2, np.nan)])
def test_post_encroachment_time_of_two_cars_at_10_mps(late_s, pet_s):
    # The first leaves the other's path after 54 m, and the second enters the first's after 58 m.
    cars = trips([(WEST, 0), (SOUTH, 20 * late_s)], Constant(10.0), compass="carla").agents
    assert cars["pet_s"] == pytest.approx([np.nan, pet_s], abs=0.02, nan_ok=True)


def test_fuel_of_the_two_published_cases_and_of_a_whole_trip():
    assert fuel_ml_per_s(13.89, 0) == pytest.approx(0.514, abs=5e-4)
    assert fuel_ml_per_s(10, 1) == pytest.approx(1.535, abs=5e-4)
    assert fuel_ml_per_s(10, -3) == fuel_ml_per_s(10, 0)
    cars, episode = traces(*world_with_arrivals([(WEST, 0)], decision_ticks=1), Constant(10.0))
    speeds = np.r_[0, cars["speed"][:, 0]]
    steady = np.polyval([5.975e-5, -7.415e-4, 0.0245, 0.1569], speeds).sum() * 0.05
    speeding_up = 0.07224 * 10 + 0.09681 * 10**2 / 2 + 0.001075 * 10**3 / 3
    for found in (episode, trips([(WEST, 0)], Constant(10.0))):
        assert found.totals["fuel_ml"] == pytest.approx(steady + speeding_up, rel=0.005)


@pytest.mark.parametrize(("drop_mps", "hard"), [(1.9, 0), (2.3, 1)])
def test_hard_braking_is_beyond_4_05_mps2_over_a_quarter_second(drop_mps, hard):
    # The controller makes up 1 - (7/8)^5 of a step in 0.25 s, so the bound is a step of 2.08 m/s.
    policy = Speeds(lambda seconds: 10 if seconds < 8 else 10 - drop_mps)
    assert trips([(WEST, 0)], policy, vehicle="abrupt").totals["hard_braking"] == hard


def test_slowing_for_a_bend_is_not_hard_braking():
    names = default_map().route_names
    arrivals = [(name, 300 * place) for place, name in enumerate(names[:27])]
    assert trips(arrivals, FLAT_OUT, lane_choice="any").totals["hard_braking"] == 0


def test_stops_are_counted_once_each_and_the_start_is_none():
    def twice(seconds):
        return 0 if 4 < seconds < 8 or 12 < seconds < 16 else 0.7 if 16 <= seconds < 18 else 6

    assert (
        trips(
            [
                (WEST, 0),
            ],
            Speeds(twice),
        ).totals["stops"]
        == 2
    )
    assert trips([(WEST, 0)], FLAT_OUT).totals["stops"] == 0


def test_discomfort_is_the_time_outside_the_bounds():
    # To 12 m/s takes 3.6 s at 3 m/s2, and the next 0.25 s still exceed the bound on jerk.
    totals = trips([(WEST, 0)], Constant(12.0), vehicle="abrupt").totals
    assert totals["uncomfortable_ticks"] == pytest.approx(80, abs=5)


def test_a_world_that_is_used_again_measures_as_a_new_one_does():
    config = IntersectionConfig(num_worlds=2, max_steps=200, rate_vph=600)
    used, new, driver = make_world(config), make_world(config), make_driver("vanilla")
    evaluate(used, driver, 8, seed=0)
    widest = used.fleet.shape[1]
    assert evaluate(used, driver, 2, seed=1).summary == evaluate(new, driver, 2, seed=1).summary
    assert new.fleet.shape[1] < widest
