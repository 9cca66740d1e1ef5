import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opencda_marl.contracts.world import summarise
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.rewards import RewardWeights
from tests.helpers.traffic import FLAT_OUT, PARKED, scripted_world
from tests.helpers.worlds import Constant, play_episode

STRAIGHT = "west_2_straight_2"
COLLIDING = [(STRAIGHT, 0), ("north_2_straight_2", 12)]
NO_REWARD = dict.fromkeys(RewardWeights().sources(), 0)


def outcome(arrivals, policy, **settings):
    world, view = scripted_world(arrivals, **settings)
    steps = play_episode(world, view, policy)
    return steps, summarise(world.spec, steps[-1].episodes)


def roll_out(world, view, steps):
    trace = []
    for _ in range(steps):
        step = world.step(np.sin(view.agent_ids)[:, None] * 4 + 13)
        view = step.view
        trace.append(
            [view.agent_ids.tolist(), view.feature("rel_x").tolist(), step.reward.tolist()]
        )
    return trace


@pytest.mark.parametrize("route", [STRAIGHT, "north_3_right_3", "east_3_left_2"])
@pytest.mark.parametrize("tick", [0, 3, 99])
# The times of a lone car are interpolated, and a comfortable one is slower over the first sample.
@pytest.mark.parametrize(("vehicle", "error"), [("abrupt", 0.01), ("comfortable", 0.025)])
def test_a_lone_car_flat_out_has_no_delay_and_earns_just_its_arrival(route, tick, vehicle, error):
    _, summary = outcome([(route, tick)], FLAT_OUT, vehicle=vehicle)
    assert (summary["success_rate"], summary["mean_delay_s"]) == (1, 0)
    assert summary["mean_return"] == pytest.approx(1, abs=error)


def test_the_metrics_of_a_slow_car():
    steps, summary = outcome(
        [(STRAIGHT, 20)], Constant(8.0), reward=NO_REWARD | {"delay": -1}, vehicle="abrupt"
    )
    trip_s = steps[-1].episodes[0].agents["trip_s"].item()
    assert trip_s == pytest.approx(112 / 8 + 8 / 6, abs=0.1)
    assert summary["mean_delay_s"] == pytest.approx(trip_s - 9.2)
    assert summary["mean_return"] == pytest.approx(-summary["mean_delay_s"], abs=0.06)
    assert summary["throughput_vph"] == pytest.approx(3600 / 5)  # one car in 5 s of arrivals
    assert summary["agent_ticks"] == round(trip_s / 0.05)
    assert summary["average_speed_kmh"] == pytest.approx(3.6 * 112 / trip_s, rel=0.03)
    assert summary["average_speed_kmh"] + summary["target_speed_gap_kmh"] == pytest.approx(28.8)
    assert (summary["near_miss_count"], summary["ttc_violation_rate"]) == (0, 0)


def test_a_crash_counts_two_and_ends_both_lives_with_the_penalty():
    steps, summary = outcome(COLLIDING, FLAT_OUT, reward=NO_REWARD | {"collision": -7})
    last = steps[-1]
    assert last.terminated.tolist() == [True, True]
    assert last.reward.tolist() == [-7, -7]
    assert (
        2 * last.ticks[0] + 5 * sum(len(s.reward) for s in steps[:-1]) + 8 == summary["agent_ticks"]
    )
    assert (summary["vehicles"], summary["collision_rate"], summary["near_miss_count"]) == (2, 1, 2)
    assert (summary["mean_delay_s"], summary["throughput_vph"]) == (None, 0)


def test_only_the_car_that_must_give_way_pays_for_a_hazard():
    steps, _ = outcome(COLLIDING, FLAT_OUT, reward=NO_REWARD | {"hazard": -1}, cues="right_of_way")
    worst, other = np.sort(steps[-1].episodes[0].agents["return"])
    assert worst < -0.5
    assert other == 0


def test_parking_does_not_look_good():
    steps, summary = outcome([(STRAIGHT, 0), (STRAIGHT, 40)], PARKED, vehicle="abrupt")
    assert (summary["vehicles"], summary["unfinished_rate"]) == (2, 1)
    assert summary["mean_delay_s"] == pytest.approx((65 + 63) / 2 - 9.2)
    assert (steps[-1].truncated.tolist(), steps[-1].terminated.tolist()) == ([True], [False])
    assert (len(steps[-1].final_view.agent_ids), len(steps[-1].view.agent_ids)) == (1, 0)


def test_a_stuck_car_is_removed_in_training_only():
    reward = NO_REWARD | {"stuck": -3}
    _, trained = outcome([(STRAIGHT, 0)], PARKED, training=True, stuck_after_s=20, reward=reward)
    _, evaluated = outcome([(STRAIGHT, 0)], PARKED, stuck_after_s=20, reward=reward)
    assert (trained["agent_ticks"], trained["mean_return"], trained["unfinished_rate"]) == (
        400,
        -3,
        1,
    )
    assert (evaluated["agent_ticks"], evaluated["mean_return"]) == (1300, 0)


@settings(max_examples=20)
@given(st.integers(0, 99), st.floats(300, 3000), st.floats(0, 18), st.integers(1, 9))
def test_every_car_demanded_is_accounted_for(seed, rate, speed, decision_ticks):
    config = IntersectionConfig(
        num_worlds=2,
        rate_vph=rate,
        lane_choice="any",
        max_steps=203,
        drain_steps=100,
        decision_ticks=decision_ticks,
    )
    world = make_world(config)
    world.reset(seed)
    demanded = np.count_nonzero(world.fleet["status"])
    summary = evaluate(world, Constant(speed), 2, seed).summary
    assert summary["vehicles"] == demanded
    assert sum(
        summary[f"{k}_rate"] for k in ("success", "collision", "unfinished")
    ) == pytest.approx(1)
    assert summary["mean_length_ticks"] <= 303


def test_with_no_cars_rates_are_undefined():
    summary = evaluate(
        make_world(IntersectionConfig(rate_vph=0, max_steps=20)), FLAT_OUT, 3, 0
    ).summary
    assert summary["vehicles"] == 0
    assert (summary["success_rate"], summary["mean_delay_s"]) == (None, None)
    assert summary["throughput_vph"] == 0


@pytest.mark.parametrize("rate_vph", [20, 100])
def test_throughput_equals_the_demand_when_every_car_gets_through(rate_vph):
    config = IntersectionConfig(rate_vph=rate_vph, num_worlds=40, max_steps=600)
    world = make_world(config)
    summary = evaluate(world, make_driver("reservation", config, world=world), 40, 0).summary
    assert summary["success_rate"] == 1
    assert summary["throughput_vph"] == pytest.approx(summary["vehicles"] / (40 * 30 / 3600), 0.01)


def test_a_seed_fixes_the_trace_and_a_saved_state_carries_it_on():
    config = IntersectionConfig(num_worlds=2, max_steps=150, drain_steps=100)
    used, new, resumed = make_world(config), make_world(config), make_world(config)
    other_seed = roll_out(used, used.reset(2), 120)
    expected = roll_out(new, new.reset(1), 120)
    assert roll_out(used, used.reset(1), 70) == expected[:70] != other_seed[:70]
    assert roll_out(resumed, resumed.load_state_dict(used.state_dict()), 50) == expected[70:]


def test_traffic_depends_on_neither_the_policy_nor_the_number_of_worlds():
    def traffic(num_worlds, policy):
        world = make_world(IntersectionConfig(num_worlds=num_worlds, max_steps=300, drain_steps=50))
        episodes = evaluate(world, policy, 4, seed=9).episodes
        return [(e.agents["route"].tolist(), e.agents["demand_s"].tolist()) for e in episodes]

    assert traffic(1, FLAT_OUT) == traffic(3, PARKED)


def test_an_id_belongs_to_one_life():
    world = make_world(
        IntersectionConfig(num_worlds=3, rate_vph=900, max_steps=200, drain_steps=50)
    )
    view, ended = world.reset(0), set()
    for _ in range(200):
        assert len(set(view.agent_ids) - ended) == len(view.agent_ids)
        step = world.step(FLAT_OUT.act(view))
        assert step.final_view.agent_ids.tolist() == view.agent_ids.tolist()
        over = step.terminated | step.truncated
        assert set(view.agent_ids[~over]) <= set(step.view.agent_ids)
        ended |= set(view.agent_ids[over])
        view = step.view
    assert len(ended) > 100


def test_a_mix_is_drawn_for_each_episode():
    mix = {"rate_vph": (0, 2000), "lane_choice": ("dedicated", "any")}
    world = make_world(IntersectionConfig(max_steps=60, drain_steps=0), training=True, mix=mix)
    episodes = evaluate(world, FLAT_OUT, 32, seed=0).episodes
    assert len({tuple(episode.scenario.values()) for episode in episodes}) == 4
    assert all((e.totals["agents"] > 0) == (e.scenario["rate_vph"] > 0) for e in episodes)


@pytest.mark.parametrize(
    ("actions", "message"),
    [([[np.nan]], "nan is not between"), ([[20]], "72 is not between 0 and 65"), ([1], "shape")],
)
def test_bad_actions_are_refused(actions, message):
    world, view = scripted_world([(STRAIGHT, 0)])
    world.step(FLAT_OUT.act(view))
    with pytest.raises(ValueError, match=message):
        world.step(np.array(actions))


def test_a_step_before_reset_is_refused():
    with pytest.raises(RuntimeError, match="reset"):
        make_world(IntersectionConfig()).step(np.zeros((0, 1)))


@pytest.mark.parametrize(("vehicle", "error"), [("abrupt", 0.06), ("comfortable", 0.1)])
def test_a_lone_car_at_a_low_cap_is_neither_late_nor_idle(vehicle, error):
    reward = NO_REWARD | {"idling": -1, "delay": -1}
    steps, summary = outcome(
        [(STRAIGHT, 0)], FLAT_OUT, max_speed_kmh=10, reward=reward, vehicle=vehicle
    )
    assert steps[-1].episodes[0].agents["trip_s"].item() == pytest.approx(112 / (10 / 3.6), abs=1)
    assert summary["mean_delay_s"] == 0
    assert summary["mean_return"] == pytest.approx(0, abs=error)
