import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import SAMPLE_M, TOP_SPEED_MPS, USUAL_CAR, VARIATION
from opencda_marl.worlds.traffic.drivers.safety.shield import Shield
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, equip
from opencda_marl.worlds.traffic.vehicles.limits import USUAL_VEHICLE
from opencda_marl.worlds.traffic.vehicles.stopping import approach_speed, stopping_distance
from tests.helpers.traffic import (
    FLAT_OUT,
    PARKED,
    VEHICLES,
    polygon,
    route_index,
    scripted_world,
    traces,
    view_of,
)
from tests.helpers.worlds import play_episode

CROSSING = [("west_2_straight_2", 0), ("north_2_straight_2", 12)]
CHEAP = {"reward": {"hazard": 0, "idling": 0}, "num_worlds": 2, "shield": True}


class Reckless:
    """Each car keeps a target, drawn from these, until it changes its mind."""

    def __init__(self, targets, fickleness, seed):
        self.targets, self.fickleness, self.rng = targets, fickleness, np.random.default_rng(seed)
        self.held = {}

    def act(self, view):
        for car in view.agent_ids:
            if car not in self.held or self.rng.random() < self.fickleness:
                self.held[car] = self.rng.choice(self.targets)
        return np.array([self.held[car] for car in view.agent_ids]).reshape(-1, 1)


policies = st.sampled_from(
    [
        (np.linspace(0, TOP_SPEED_MPS, 30), 1),  # random
        ([TOP_SPEED_MPS], 0),  # flat out
        ([0, TOP_SPEED_MPS, TOP_SPEED_MPS], 0.1),  # sudden braking
    ]
)
lane_choices, seeds = st.sampled_from(["dedicated", "any"]), st.integers(0, 2**32)


@pytest.mark.slow
@pytest.mark.parametrize("vehicle", VEHICLES, ids=str)
@settings(max_examples=12)
@given(
    policies,
    lane_choices,
    st.integers(100, 1500),
    st.booleans(),
    st.sampled_from([1, 5, 5, 20]),
    seeds,
)
def test_no_policy_crashes_and_the_road_empties_once_all_want_to_go(
    vehicle, policy, lanes, rate, varied, ticks, seed
):
    scenario = {"lane_choice": lanes, "rate_vph": rate, "vary_vehicles": varied}
    config = IntersectionConfig(
        max_steps=200, drain_steps=9000, decision_ticks=ticks, vehicle=vehicle, **scenario, **CHEAP
    )
    world, reckless = make_world(config), Reckless(*policy, seed)

    class ThenFlatOut:
        def act(self, view):
            return (reckless if world.clocks.max() < 400 else FLAT_OUT).act(view)

    summary = evaluate(world, ThenFlatOut(), 2, seed).summary
    assert summary["success_rate"] == (1 if summary["vehicles"] else None)


@pytest.mark.slow
@pytest.mark.parametrize("vehicle", VEHICLES, ids=str)
@settings(max_examples=4)
@given(policies, seeds)
def test_the_most_unequal_cars_never_touch_by_an_independent_measure(vehicle, policy, seed):
    scenario = {"lane_choice": "any", "rate_vph": 700, "vary_vehicles": True, "decision_ticks": 2}
    scenario["vehicle"] = vehicle
    world = make_world(IntersectionConfig(max_steps=200, **scenario, **CHEAP | {"num_worlds": 1}))
    view, reckless, rng = world.reset(seed), Reckless(*policy, seed), np.random.default_rng(seed)
    for name, ends in VARIATION.items():
        world.fleet[f"extra_{name}"] = rng.choice(ends, world.fleet.shape) - USUAL_CAR[name]
    equip(world.fleet, world.road.vehicle)
    nearest = np.inf
    for step in range(150):
        view = world.step(reckless.act(view)).view
        cars = world.fleet[world.fleet["status"] == DRIVING][: 99 * (step % 5 == 0)]
        boxes = [polygon(c["x"], c["y"], c["heading"], 4.6 + c["extra_length"]) for c in cars]
        nearest = min([nearest, *(a.distance(b) for n, a in enumerate(boxes) for b in boxes[:n])])
    assert 0 < nearest < 2


@pytest.mark.parametrize(("vehicle", "most_delay_s"), [("abrupt", 1.5), ("comfortable", 3)])
def test_it_saves_a_crash_by_slowing_one_car_and_reports_that(vehicle, most_delay_s):
    bare, shielded = (
        traces(*scripted_world(CROSSING, shield=on, vehicle=vehicle), FLAT_OUT)[1]
        for on in (False, True)
    )
    assert (bare.totals["crashed"], bare.totals["overrides"], bare.scenario["shield"]) == (
        2,
        0,
        False,
    )
    assert (shielded.totals["arrived"], shielded.scenario["shield"]) == (2, True)
    assert sorted(shielded.agents["overrides"] > 0) == [False, True]
    assert 0 == min(shielded.agents["delay_s"]) < max(shielded.agents["delay_s"]) < most_delay_s


def test_an_override_has_its_price():
    def reward(weight):
        world = scripted_world(
            CROSSING, shield=True, reward={"overridden": weight}, cues="right_of_way"
        )
        return play_episode(*world, FLAT_OUT)[-1].episodes[0].totals

    free, priced = reward(0), reward(-4)
    assert priced["reward"] - free["reward"] == pytest.approx(-4 * 0.25 * free["overrides"])


@pytest.mark.parametrize("policy", [FLAT_OUT, PARKED])
def test_cars_that_are_in_no_danger_are_left_alone(policy):
    cars = [("west_2_straight_2", 0), ("east_2_straight_2", 0), ("north_2_straight_2", 90)]
    bare, shielded = (
        play_episode(*scripted_world(cars, shield=on), policy)[-1].episodes[0]
        for on in (False, True)
    )
    assert shielded.totals == bare.totals


def test_a_car_that_stops_for_good_in_anothers_way_is_moved_on():
    class StopsInTheJunction:
        def act(self, view):
            first, inside = view.agent_ids[:, None] == 0, view.feature("route_position") > 19
            return np.where(first & inside & (view.feature("route_position") < 30), 0, 5.0)

    world = scripted_world([CROSSING[0], ("north_2_straight_2", 100)], shield=True)
    episode = play_episode(*world, StopsInTheJunction())[-1].episodes[0]
    assert episode.agents["outcome"][1] == "success"
    assert episode.agents["overrides"].all()


@pytest.mark.parametrize("lanes", ["dedicated", "any"])
def test_shielded_vanilla_serves_everyone(lanes):
    config = IntersectionConfig(lane_choice=lanes, **CHEAP)
    summary = evaluate(make_world(config), make_driver("vanilla"), 2, seed=0).summary
    assert summary["success_rate"] == 1
    assert 0 < summary["intervention_rate"] < 0.15


def test_varied_vehicles_fill_their_ranges_and_meet_the_same_arrivals():
    usual, varied = (
        make_world(IntersectionConfig(vary_vehicles=on, vehicle="abrupt")) for on in (False, True)
    )
    usual.reset(0), varied.reset(0)
    assert np.array_equal(usual.fleet["demand_tick"], varied.fleet["demand_tick"])
    for name, ends in VARIATION.items():
        values = USUAL_CAR[name] + varied.fleet[f"extra_{name}"]
        assert (values.min(), values.max()) == pytest.approx(ends, abs=0.02)


@given(st.floats(0, TOP_SPEED_MPS))
def test_the_approach_speed_of_a_standing_car_inverts_the_stopping_distance(speed):
    room, still = np.array(stopping_distance(speed, 0.0, USUAL_VEHICLE)), np.array(0.0)
    assert approach_speed(room, still, still, USUAL_VEHICLE) == pytest.approx(speed, abs=1e-6)


@pytest.mark.parametrize("vehicle", VEHICLES, ids=str)
def test_two_physical_cars_that_overran_their_marks_do_not_wait_for_each_other_for_ever(vehicle):
    road = road_of(config := IntersectionConfig(simulator="carla", vehicle=vehicle))
    names = "north_2_straight_2", "east_2_straight_2"
    one, other = map(route_index, names)
    limits = road.limits(config.longest_car_m)[..., 0] * SAMPLE_M
    placed = zip(names, (limits[other, one], limits[one, other]), (0, 0), strict=True)
    fleet, wishes = view_of(*placed, vehicle=vehicle).scene.cars[None], np.full(2, 10.0)
    targets = Shield(road, config, escort=False).filter(fleet, np.nonzero(fleet["status"]), wishes)
    assert sorted(targets) == [0, 10]


@pytest.mark.parametrize("automated_share", [1, 0.5])
def test_a_loaded_world_still_drives_on_the_cars_that_had_stalled(automated_share):
    config = IntersectionConfig(rate_vph=600, automated_share=automated_share, **CHEAP)

    def speeds_after(world, view, steps):
        for step in steps:
            a_third_stand = (view.agent_ids[:, None] + step // 40) % 3 > 0
            view = world.step(12.0 * a_third_stand).view
        return view, world.fleet["speed"].tolist()

    world, loaded = make_world(config), make_world(config)
    view, _ = speeds_after(world, world.reset(0), range(115))
    state = world.state_dict()
    counts = state["shield"] if automated_share == 1 else state["people"]["people"]
    assert counts["stalled"][state["fleet"]["status"] == DRIVING].any()
    resumed = speeds_after(loaded, loaded.load_state_dict(state), range(115, 130))[1]
    assert resumed == speeds_after(world, view, range(115, 130))[1]
