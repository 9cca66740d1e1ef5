import numpy as np
import pytest
from scipy import stats

from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.rewards import RewardWeights
from opencda_marl.worlds.traffic.demand.arrivals import draw_arrivals
from opencda_marl.worlds.traffic.measures.conflicts import time_to_touch
from tests.helpers.traffic import FLAT_OUT, PARKED, scripted_world, view_of
from tests.helpers.worlds import Constant, play_episode

STRAIGHT = "west_2_straight_2"
CROSSING = [(STRAIGHT, 0), ("north_2_straight_2", 20)]
NO_TERMS = dict.fromkeys(RewardWeights().sources(), 0)


def arrivals(road, *flows, episodes=1, **settings):
    config = IntersectionConfig(flows=flows, **settings)
    rng = np.random.default_rng(0)
    return np.concatenate([draw_arrivals(config, road.routes.table, rng) for _ in range(episodes)])


def test_a_flow_keeps_to_its_arm_lanes_time_and_rate(road):
    east = {"direction": "east", "rate_vph": 900, "lanes": [0, 2], "start_step": 400}
    cars = arrivals(
        road, east | {"end_step": 2000}, {"direction": "north", "rate_vph": 0}, episodes=50
    )
    assert set(road.route_names[cars["route"]]) == {"east_1_left_1", "east_3_right_3"}
    assert len(cars) == pytest.approx(50 * 2 * 900 * 80 / 3600, rel=0.06)
    assert stats.kstest(cars["demand_tick"], "uniform", (400, 1600)).pvalue > 0.01
    assert (np.diff(arrivals(road, east, east, lane_choice="any")["demand_tick"]) >= 0).all()


@pytest.mark.parametrize(("intensity", "share"), [(1, 0.3), (0, 0), (7, 0.75), (1 / 3, 0.125)])
def test_a_peak_holds_more_cars_as_its_intensity_rises(road, intensity, share):
    peak = {"intensity": intensity, "position": 0.25, "width": 0.1}
    ticks = arrivals(road, {"direction": "west", "middle_peak": peak}, episodes=100)["demand_tick"]

    def expected(tick):
        return share * stats.norm.cdf(tick, 600, 0.03 * 2400) + (1 - share) * tick / 2400

    assert stats.kstest(ticks, expected).pvalue > 0.01


def test_a_driver_cruises_at_each_cars_own_speed_and_cars_carry_their_flows_name():
    flow = {"name": "=rush", "direction": "west", "rate_vph": 100, "speed_variation": 0.2}
    env = IntersectionConfig(num_worlds=1, flows=[flow], cruise_speed_kmh=30)
    world = make_world(env)
    steps = play_episode(world, world.reset(0), make_driver("vanilla", env))
    top = {}
    for view in (step.view for step in steps[:-1]):
        for car, speed in zip(view.agent_ids, view.feature("speed")[:, 0] * 3.6, strict=True):
            top[car] = max(top.get(car, 0), speed)
    assert 24 <= min(top.values()) < 28 < 32 < max(top.values()) <= 36
    assert set(steps[-1].episodes[0].agents["flow"]) == {"=rush"}


def test_a_speed_cap_holds_and_the_tick_does_not_change_a_trips_time():
    def trip_s(**settings):
        steps = play_episode(*scripted_world([(STRAIGHT, 0)], **settings), FLAT_OUT)
        return steps[-1].episodes[0].agents["trip_s"][0]

    assert trip_s(tick_s=0.02) == pytest.approx(trip_s(tick_s=0.1), abs=0.15)
    assert trip_s(max_speed_kmh=18, vehicle="abrupt") == pytest.approx(
        112 / 5 + 5 / 3 / 2, abs=0.15
    )


def totals(cars, policy, weights, training=False, **settings):
    world = scripted_world(cars, reward=NO_TERMS | weights, training=training, **settings)
    steps = play_episode(*world, policy)
    return steps[-1].episodes[0].totals, steps


def test_the_terms_for_each_tick_add_up_to_known_answers():
    def reward(policy=FLAT_OUT, **weights):
        return totals([(STRAIGHT, 0)], policy, weights, vehicle="abrupt")[0]["reward"]

    ticks = totals([(STRAIGHT, 0)], FLAT_OUT, {}, vehicle="abrupt")[0]["agent_ticks"]
    ticks -= 5  # from its first decision
    assert reward(tick=-0.5) == -0.5 * ticks
    assert reward(progress=1) == pytest.approx(112 / 5, abs=0.2)
    assert reward(fast=1, thresholds={"fast_kmh": 43.2}) == pytest.approx(ticks - 75, abs=5)
    assert reward(stopped=1, thresholds={"stopped_kmh": 21.6}) == pytest.approx(35, abs=5)
    assert reward(clear_road=1) == pytest.approx(112 / (65 / 3.6) / 0.05, rel=0.03)
    assert reward(clear_road=1, thresholds={"clear_gap_m": 1000}) == 0
    assert reward(PARKED, danger=1, yielding=1) == 0


def outline_ttc(car, other, road):
    return time_to_touch(car, other, 0.0, 4.0, road.routes)


def test_the_terms_and_the_metric_that_depend_on_the_time_to_collision():
    class Braking:
        def act(self, view):
            return np.where(view.feature("min_ttc") < 2, 0, 10.0)

    thresholds = {
        "safe_ttc_s": 2.5,
        "ttc_decay": 0.5,
        "yielding_ttc_s": 1.9,
        "yielding_drop_kmh": 5,
    }
    result, steps = totals(CROSSING, Braking(), {"danger": -2, "thresholds": thresholds})
    scenes = [step.final_view.scene for step in steps if (~step.terminated).sum() == 2]
    ttc = np.array([outline_ttc(*scene.cars, scene.road) for scene in scenes]).repeat(2)
    assert result["reward"] == pytest.approx(-2 * 5 * np.exp(-0.5 * ttc[ttc < 2.5]).sum())
    assert result["reward"] < 0

    def yielding(**changes):
        weights = {"yielding": 1, "thresholds": thresholds | changes}
        return totals(CROSSING, Braking(), weights, vehicle="abrupt")[0]

    assert yielding()["reward"] > 0
    assert yielding(yielding_drop_kmh=6)["reward"] == yielding(yielding_ttc_s=0)["reward"] == 0
    strict = totals(CROSSING, Braking(), {}, near_miss_ttc_s=0)[0]
    assert (result["near_misses"], strict["near_misses"]) == (2, 0)


@pytest.mark.parametrize(("training", "learnt"), [(True, -500), (False, 0)])
def test_guidance_reaches_only_the_learner_on_the_collisions_scale(training, learnt):
    weights = {"collision": -500, "guidance": True}
    result, steps = totals([(STRAIGHT, 0)], Constant(3.5), weights, training)
    assert result["reward"] == 0
    assert sum(step.reward.sum() for step in steps) == learnt


def test_junction_delay_is_the_part_of_the_delay_that_is_lost_inside():
    """The junction is 32 m across, which takes a lone car flat out about 2 s."""
    scene = view_of((STRAIGHT, 40, 0), (STRAIGHT, 72, 0), vehicle="comfortable").scene
    free_s = np.diff(scene.road.free_flow_time(scene.cars))
    result, _ = totals([(STRAIGHT, 0)], Constant(4.0), {"junction_delay": -1})
    assert result["reward"] == pytest.approx(free_s.item() - 32 / 4, abs=0.25)


def test_standing_counts_less_for_the_first_three_seconds():
    result, steps = totals([(STRAIGHT, 0)], PARKED, {"standing": -1}, drain_steps=100)
    stood_s = steps[-1].final_view.feature("standing_time").item()
    assert 9 < stood_s < 10
    assert result["reward"] == pytest.approx(-(stood_s - 3 / 2), abs=0.15)


@pytest.mark.parametrize(("drop_mps", "seconds"), [(2.4, 0), (20, 1.5)])
def test_hard_braking_and_discomfort_charge_for_an_emergency_alone(drop_mps, seconds):
    """From 12 m/s, an emergency brakes at 6 m/s² for a second and a half."""

    class Stops:
        def act(self, view):
            slower = (view.feature("speed") - drop_mps).clip(min=0)
            return np.where(view.feature("time_on_road") < 7, 12, slower)

    hard, rough = (
        totals([(STRAIGHT, 0)], Stops(), {term: -1}, drain_steps=200)[0]
        for term in ("hard_braking", "discomfort")
    )
    assert hard["reward"] == pytest.approx(-seconds, abs=0.25 * bool(seconds))
    assert rough["reward"] == pytest.approx(-0.05 * rough["uncomfortable_ticks"])
    assert rough["reward"] <= hard["reward"]


@pytest.mark.parametrize(("gap_m", "speed", "share"), [(0.25, 4, 0.64), (0.25, 0, 0), (1.5, 4, 0)])
def test_closeness_is_charged_to_moving_cars_by_the_square(gap_m, speed, share):
    world, _ = scripted_world([(STRAIGHT, 0)] * 2, reward=NO_TERMS | {"closeness": -1})
    state = world.state_dict()
    cars = view_of((STRAIGHT, 20 + gap_m, speed), (STRAIGHT, 20 - 4.6, speed)).scene.cars
    state["fleet"][0], tallies = cars, state["measures"]["tallies"][0]
    tallies["last_distance"], tallies["last_speed"] = cars["distance"], speed
    step = world.step(Constant(speed).act(world.load_state_dict(state)))
    assert step.reward == pytest.approx([-0.25 * share] * 2, abs=1e-4)
