"""`env.hazards`: cars that break down or run the junction."""

import json

import numpy as np
import pandas as pd
import pytest
from pettingzoo.test import parallel_api_test

from opencda_marl.config import resolve
from opencda_marl.config.overrides import Override
from opencda_marl.core.marl.extractor import ObservationExtractor
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import ConfigError
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.hazards import BREAKDOWN, RUNNER
from opencda_marl.worlds.traffic.vehicles.cars import UNUSED
from tests.helpers.runs import TINY, small
from tests.helpers.traffic import FLAT_OUT, play, traces, world_with_arrivals
from tests.helpers.worlds import Constant

STRAIGHT = "north_2_straight_2"
BOTH = {"breakdown_share": 0.2, "runner_share": 0.2}


def lone(**hazards):
    return world_with_arrivals([(STRAIGHT, 0)], hazards=hazards)


def test_a_car_that_breaks_down_stands_for_ten_seconds_and_then_finishes():
    fleets, episode = traces(*lone(breakdown_share=1), FLAT_OUT)
    stood_s = 0.25 * np.count_nonzero(fleets["speed"][4:, 0] <= 0.1)
    assert stood_s == pytest.approx(10.25, abs=0.3)
    assert episode.totals["arrived"] == episode.totals["hazards"] == 1


def test_a_runner_keeps_its_speed_through_the_junction_whatever_its_policy_says():
    world, view = lone(runner_share=1)

    class BrakesNearTheJunction:
        def act(self, view):
            return np.where(view.feature("route_position") < -15, 9.0, 0.0)

    fleets, _ = traces(world, view, BrakesNearTheJunction())
    distance, speed = fleets["distance"][:, 0], fleets["speed"][:, 0]
    assert speed[(distance > 28) & (distance < 72)] == pytest.approx(9, abs=0.1)
    assert 72 < distance[-1] < 90  # it obeys again beyond the junction


@pytest.mark.parametrize("kind", ["breakdown_share", "runner_share"])
def test_a_hazard_cuts_one_life_short_and_another_begins_after_it(kind):
    (world, view), ids, endings = lone(**{kind: 1}), [], []
    while True:
        step = world.step(FLAT_OUT.act(view))
        ids.append(view.agent_ids.tolist())
        endings += [
            (bool(a), bool(b)) for a, b in zip(step.truncated, step.terminated, strict=True)
        ]
        if step.episodes:
            break
        view = step.view
    lives = [now for before, now in zip([None, *ids], ids, strict=False) if now != before]
    assert lives == [[], [0], [], [500_000]]
    assert [ending for ending in endings if any(ending)] == [(True, False), (False, True)]


def test_the_shares_are_met_and_the_arrivals_stay_the_same():
    plain, risky = (
        make_world(IntersectionConfig(num_worlds=40, hazards=hazards))
        for hazards in ({}, {"breakdown_share": 0.1, "runner_share": 0.3})
    )
    plain.reset(3), risky.reset(3)
    assert (plain.fleet == risky.fleet).all()
    kinds = risky.hazards.of_cars["kind"][risky.fleet["status"] != UNUSED]
    assert np.mean(kinds == BREAKDOWN) == pytest.approx(0.1, abs=0.015)
    assert np.mean(kinds == RUNNER) == pytest.approx(0.3, abs=0.025)


def test_the_hazards_collision_rate_is_of_the_cars_that_were_agents_throughout():
    arrivals = [(STRAIGHT, 0), (STRAIGHT, 60), ("south_3_right_3", 0), ("south_3_right_3", 80)]
    world, _ = world_with_arrivals(arrivals, hazards={"breakdown_share": 1})
    state = world.state_dict()
    state["hazards"]["of_cars"][0] = [(BREAKDOWN, 0, 30), (0, 0, 0), (0, 0, 0), (0, 0, 0)]
    state["measures"]["tallies"]["hazard"][0] = [1, 0, 0, 0]
    _, episode = traces(world, world.load_state_dict(state), Constant(8.0))
    metrics = {metric.name: metric.of(episode.totals) for metric in world.spec.metrics}
    assert metrics["collision_rate"] == 2 / 4
    assert (metrics["hazards.vehicles"], metrics["hazards.collision_rate"]) == (1, 1 / 3)


@pytest.mark.parametrize(("driver", "shield"), [(FLAT_OUT, True), ("traffic_light", False)])
def test_the_shield_and_a_signal_hit_no_car_that_has_broken_down(driver, shield):
    figures = play(driver, shield=shield, hazards={"breakdown_share": 0.3}, drain_steps=4000)
    assert figures["hazards.vehicles"] > 5
    assert figures["success_rate"] == 1


def test_a_saved_world_carries_on_exactly():
    config = IntersectionConfig(num_worlds=2, max_steps=300, hazards=BOTH)
    first, second = make_world(config, training=True), make_world(config, training=True)
    view, _ = first.reset(1), second.reset(2)
    for _ in range(40):
        view = first.step(FLAT_OUT.act(view)).view
    other = second.load_state_dict(first.state_dict())
    for _ in range(120):
        assert view.agent_ids.tolist() == other.agent_ids.tolist()
        view, other = first.step(FLAT_OUT.act(view)).view, second.step(FLAT_OUT.act(other)).view
    assert (first.fleet == second.fleet).all()


@pytest.mark.slow
def test_the_pettingzoo_environment_keeps_its_contract():
    parallel_api_test(IntersectionEnv(hazards=BOTH, max_steps=300, drain_steps=600), 300)


def test_shares_that_sum_to_more_than_one_are_refused_by_name():
    shares = {"breakdown_share": 0.6, "runner_share": 0.5}
    with pytest.raises(ConfigError, match=r"env\.hazards .*breakdown_share and runner_share.*1\.1"):
        resolve("map_rule", [Override.of("env.hazards", shares)])


@pytest.mark.slow
def test_a_run_that_mixes_hazards_trains_reports_and_replays_them(cli):
    mix = "training.mix.hazards=[{}, {runner_share: 0.5}]"
    settings = *TINY, *small("mappo"), "env.hazards={breakdown_share: 0.3, runner_share: 0}", mix
    status, out, err = cli("-t", "mappo_careful", *settings, "--json")
    assert status == 0, err
    result = json.loads(out)
    assert result["scenario"]["hazards"] == "breakdown_share:0.3"
    assert 0 < result["evaluation"]["hazards"]["vehicles"] < result["evaluation"]["vehicles"]
    episodes = pd.read_csv("metrics_history/mappo_careful/episodes.csv")
    assert set(episodes["hazards"]) == {"none", "runner_share:0.5"}
    assert not episodes.query("hazards == 'none'")["hazards.vehicles"].any()
    against = "--against", "env.hazards.runner_share=0,0.5"
    for command in (["compare", "mappo_careful", "map_rule", *against], ["watch", "mappo_careful"]):
        status, _, err = cli(*command, "evaluation.episodes=1")
        assert status == 0, err


def test_training_does_not_remove_a_car_as_stuck_for_its_own_breakdown():
    settings = {"rate_vph": 20, "num_worlds": 1, "stuck_after_s": 22}
    world = make_world(
        IntersectionConfig(hazards={"breakdown_share": 1}, **settings), training=True
    )
    _, episode = traces(world, world.reset(0), FLAT_OUT)
    assert episode.agents["trip_s"].max() > 24
    assert episode.totals["unfinished"] == 0


@pytest.mark.slow
def test_a_car_s_dict_tells_of_the_cars_that_are_no_agents():
    env = IntersectionEnv(hazards={"breakdown_share": 0.4}, max_neighbours=12, max_steps=300)
    extractor, (seen, _) = ObservationExtractor("mappo"), env.reset(seed=0)
    width, unseen = extractor.layout.local_size, 0
    for _ in range(50):
        cars = env.vehicle_data()
        again = extractor.observe_agents(cars, env.agents)[:, :width]
        assert again == pytest.approx(np.array([seen[car] for car in env.agents]), abs=0.05)
        unseen += len(cars[env.agents[0]]["known_cars"]) - len(cars)
        seen, *_ = env.step(dict.fromkeys(env.agents, 30))
    assert unseen > 5


def test_the_summary_keeps_the_others_collisions_apart(cli):
    short = "env.max_steps=200", "evaluation.episodes=2"
    status, out, err = cli("-t", "vanilla", "env.hazards.runner_share=0.3", *short)
    assert (status, "Collisions of the others" in out) == (0, True), err
