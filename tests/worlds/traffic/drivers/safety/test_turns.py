"""The shield, and the drivers that give way, among people."""

from contextlib import closing

import numpy as np
import pytest

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from tests.helpers import sumo_maps
from tests.helpers.traffic import FLAT_OUT, VEHICLES, traces, world_with_arrivals


class Erratic:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, view):
        return self.rng.choice([0, 5, 18, 18], (len(view.agent_ids), 1))


def mixed(driver, control, mix=None, episodes=2, **settings):
    usual = {"automated_share": 0.5, "max_steps": 3000, "drain_steps": 18_000, "num_worlds": 2}
    config = IntersectionConfig(**usual | settings, people={"control": control})
    with closing(make_world(config, mix=mix)) as world:
        policy = make_driver(driver, config, world=world) if isinstance(driver, str) else driver
        return evaluate(world, policy, episodes, seed=0)


@pytest.mark.slow_unless(driver=["reservation"], control=["signal"])
@pytest.mark.parametrize("control", ["all_way_stop", "two_way_stop", "signal"])
@pytest.mark.parametrize(
    "driver", ["rule_based", "gap_rule", "reservation", "all_way_stop", "traffic_light"]
)
def test_every_car_gets_through(driver, control):
    found = mixed(driver, control).summary
    assert (found["success_rate"], found["gridlocked_episodes"]) == (1, 0)


@pytest.mark.slow_unless(policy=[FLAT_OUT])
@pytest.mark.parametrize("policy", [FLAT_OUT, Erratic()])
@pytest.mark.parametrize(
    ("control", "scenario"),
    [
        ("all_way_stop", {"lane_choice": "any", "vary_vehicles": True}),
        ("signal", {"lanes": 1, "decision_ticks": 20}),
        ("two_way_stop", {"lanes": 2, "automated_share": 0.85}),
    ],
)
def test_any_policy_gets_through_behind_the_shield(policy, control, scenario):
    assert mixed(policy, control, shield=True, **scenario).summary["success_rate"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("vehicle", VEHICLES[1:], ids=str)
@pytest.mark.parametrize("control", ["all_way_stop", "signal"])
def test_another_vehicle_gets_through_behind_the_shield(vehicle, control):
    scenario = {"vehicle": vehicle, "vary_vehicles": True, "max_steps": 1000}
    assert mixed(Erratic(), control, shield=True, **scenario).summary["success_rate"] == 1


@pytest.mark.sumo
def test_a_roundabout_does_not_fill_up(tmp_path):
    ring = {"map": sumo_maps.roundabout(tmp_path), "rate_vph": 600, "shield": True}
    assert mixed(FLAT_OUT, "give_way", **ring).summary["success_rate"] == 1


@pytest.mark.slow
def test_half_automated_an_all_way_stop_serves_more_than_people_alone():
    half, people = (
        mixed("rule_based", "all_way_stop", automated_share=share, max_steps=6000).summary
        for share in (0.5, 0)
    )
    assert half["people.mean_delay_s"] < 0.6 * people["mean_delay_s"]


def test_an_episode_without_people_is_shielded_as_if_there_were_none_at_all():
    short = {"shield": True, "max_steps": 600, "episodes": 6}
    either = mixed(FLAT_OUT, "signal", {"automated_share": [0.5, 1]}, **short).episodes
    automated = mixed(FLAT_OUT, "signal", automated_share=1, **short).episodes
    pairs = [
        (a, b) for a, b in zip(either, automated, strict=True) if not a.totals["people_agents"]
    ]
    assert 0 < len(pairs) < 6
    assert all(a.totals["delay_s"] == b.totals["delay_s"] for a, b in pairs)


def test_a_car_that_parks_in_a_persons_way_is_driven_on():
    class ParksInTheMiddle:
        def act(self, view):
            return np.where(view.feature("route_position") < 17, 6.0, 0.0)

    arrivals = [("west_2_straight_2", 0), ("south_2_straight_2", 200)]
    outcomes = [
        traces(
            *world_with_arrivals(arrivals, people=[1], shield=on, compass="geographic"),
            ParksInTheMiddle(),
        )[1].agents["outcome"][1]
        for on in (False, True)
    ]
    assert outcomes == ["unfinished", "success"]
