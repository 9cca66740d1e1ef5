"""Human drivers alone and among automated cars. In one file, so that one process compiles them."""

import json
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import ConfigError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING
from tests.helpers import sumo_maps
from tests.helpers.maps import TEE, opendrive
from tests.helpers.runs import TINY
from tests.helpers.traffic import FLAT_OUT, PARKED, play, traces, world_with_arrivals
from tests.helpers.worlds import play_episode

CONTROLS = ("all_way_stop", "two_way_stop", "signal")
LINE_M = 40 - 4.6 / 2  # of a car's centre
WEST, SOUTH = "west_2_straight_2", "south_2_straight_2"


def people_alone(control, episodes=4, seed=1, people=None, **settings):
    usual = {"automated_share": 0, "decision_ticks": 100, "drain_steps": 72_000}
    section = {"control": control, **(people or {})}
    config = IntersectionConfig(**usual | settings, people=section, num_worlds=episodes)
    with closing(make_world(config)) as world:
        return evaluate(world, PARKED, episodes, seed)


def watch_people(arrivals, **section):
    """[decisions, cars], the episode, and the drivers."""
    world, view = world_with_arrivals(arrivals, people=range(len(arrivals)), section=section)
    drivers = world.population.people[0].copy()
    return *traces(world, view), drivers


def crossing_s(cars):
    """When each car passed its stop line."""
    return 0.25 * (cars["distance"] < LINE_M + 0.5).sum(axis=0)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    control=st.sampled_from([*CONTROLS, "give_way"]),
    lanes=st.integers(1, 3),
    lane_choice=st.sampled_from(["dedicated", "any"]),
    vary_vehicles=st.booleans(),
    rate_vph=st.integers(100, 700),
    kmh=st.integers(25, 65),
    seed=st.integers(0, 1000),
)
def test_people_alone_neither_crash_nor_jam(control, kmh, seed, **scenario):
    found = people_alone(control, 2, seed, {"speed_kmh": kmh}, max_steps=1500, **scenario).summary
    assert found["success_rate"] == 1
    assert found["agent_ticks"] == 0 < found["vehicle_ticks"]
    assert found["mean_return"] is None


@pytest.mark.parametrize("turn", ["west_1_left_1", WEST, "east_3_right_3"])
@pytest.mark.parametrize("tick", [0, 3, 10])
def test_a_lone_person_on_the_major_road_has_no_delay_and_would_notice_a_tick(turn, tick):
    _, episode, _ = watch_people([(turn, tick)], control="two_way_stop")
    _, slower, _ = watch_people([(turn, tick)], control="two_way_stop", major=["north"])
    assert episode.agents["delay_s"].tolist() == [0]
    lost_s = slower.agents["trip_s"] - episode.agents["trip_s"]
    assert slower.agents["delay_s"] == pytest.approx(lost_s)
    assert 1 < lost_s[0] < 8


def test_at_an_all_way_stop_people_stand_at_the_line_and_go_in_order_of_stopping():
    arrivals = [(SOUTH, 0), (WEST, 25), ("north_1_left_1", 50)]
    cars, episode, _ = watch_people(arrivals, control="all_way_stop")
    stood = (cars["speed"] == 0) & (np.abs(cars["distance"] - LINE_M) < 0.5)
    assert (stood.sum(axis=0) * 0.25 > 1).all()
    assert (np.diff(stood.argmax(axis=0)) > 0).all()
    assert (np.diff(crossing_s(cars)) > 1).all()
    assert episode.agents["stops"].tolist() == [1, 1, 1]


def test_movements_that_do_not_cross_go_together():
    facing = [(WEST, 0), ("east_2_straight_2", 0)]
    together = crossing_s(watch_people(facing, control="all_way_stop")[0])
    assert np.ptp(together) < 1.5


@pytest.mark.parametrize(("gap_s", "accepted"), [(4.5, False), (9, True)])
def test_a_person_on_the_minor_road_takes_only_a_long_gap(gap_s, accepted):
    stream = [(WEST, 60 * place) for place in range(4)]
    arrivals = [(SOUTH, 0), *stream, (WEST, 180 + int(20 * gap_s))]
    cars, episode, _ = watch_people(arrivals, control="two_way_stop")
    crossed = crossing_s(cars)
    assert crossed[0] > crossed[4]
    assert (crossed[0] < crossed[5]) == accepted
    assert episode.agents["delay_s"][1] == 0


def test_a_queue_moves_off_one_reaction_time_after_another():
    cars, _, drivers = watch_people(
        [(SOUTH, 30 * n) for n in range(4)], control="signal", signal={"min_green_s": 25}
    )
    green = int((25 + 4 + 1) / 0.25)
    assert (cars["speed"][green - 1] == 0).all()
    starts_s = 0.25 * (cars["speed"][green:] > 0).argmax(axis=0)
    beyond_reaction_s = np.diff(starts_s, prepend=-0.25) - drivers["reaction_s"]
    assert ((beyond_reaction_s > -0.15) & (beyond_reaction_s < 0.75)).all()  # as the gap opens
    assert np.ptp(drivers["reaction_s"]) > 0.05


def test_at_yellow_a_person_stops_if_they_can_and_nobody_runs_the_red():
    outcomes = set()
    for tick in range(0, 160, 10):
        timing = {"min_green_s": 7, "max_green_s": 7, "yellow_s": 3.5, "all_red_s": 2}
        cars, episode, _ = watch_people(
            [(SOUTH, 0), ("west_1_left_1", tick)], control="signal", signal=timing
        )
        went_s = crossing_s(cars)[1]
        assert went_s < 7 + 3.5 or went_s > 7 + 5.5 + 7 + 5.5
        assert not episode.agents["hard_braking"].any()
        outcomes.add("green" if went_s < 7 else "yellow" if went_s < 11 else "waited")
    assert outcomes == {"green", "yellow", "waited"}


@pytest.mark.parametrize("change", [{"gap_s": 0}, {"max_green_s": 6}])
def test_a_green_lasts_while_cars_keep_coming_up_to_its_limit(change):
    arrivals = [(SOUTH, 0), *(("west_1_left_1", 40 * n) for n in range(7))]
    usual, cut = (
        crossing_s(watch_people(arrivals, control="signal", signal={"gap_s": 5} | timing)[0])
        for timing in ({}, change)
    )
    assert usual[0] > usual[1:].max()
    assert cut[0] < cut[1:].max()


@pytest.mark.interop
@pytest.mark.parametrize(("lanes", "vph", "tolerance"), [(1, 200, 0.3), (3, 100, 0.4)])
def test_delay_at_an_all_way_stop_is_the_capacity_manuals(lanes, vph, tolerance):
    hcm = pytest.importorskip("transportations_library")
    turns = [f"volume_{turn}" for turn in ("left", "through", "right")]
    arm = [dict.fromkeys(turns, vph / 3)] if lanes == 1 else [{turn: vph} for turn in turns]
    manual = hcm.Awsc(json.dumps({name: {"lanes": arm} for name in ("eb", "wb", "nb", "sb")}))
    manual.analyze()
    found = people_alone("all_way_stop", 8, lanes=lanes, rate_vph=vph, max_steps=6000).summary
    assert found["mean_delay_s"] == pytest.approx(manual.intersection_delay, rel=tolerance)


def served_vph(evaluation, flow, seconds):
    return (
        sum(
            (
                (cars["flow"] == flow)
                & (cars["outcome"] == "success")
                & (cars["demand_s"] + cars["trip_s"] > 40)
            ).sum()
            for cars in (episode.agents for episode in evaluation.episodes)
        )
        * 3600
        / (seconds - 40)
        / len(evaluation.episodes)
    )


def test_the_capacity_of_a_minor_road_is_that_of_gap_acceptance():
    """Harders' formula, for 400 cars an hour, a critical gap of 6.5 s and a follow-up of 4 s."""
    rates = {"south": 1500, "east": 200, "west": 200}
    flows = [{"direction": arm, "turn": "straight", "rate_vph": rates[arm]} for arm in rates]
    settings = {"lanes": 1, "flows": flows, "max_steps": 6000, "drain_steps": 0}
    found = people_alone("two_way_stop", 12, people={"major": ["east", "west"]}, **settings)
    expected = 400 * np.exp(-6.5 / 9) / (1 - np.exp(-4 / 9))
    assert served_vph(found, "south", 300) == pytest.approx(expected, rel=0.15)


def test_an_endless_green_passes_the_saturation_flow_although_the_queue_is_off_the_map():
    flows = [{"direction": "east", "turn": "straight", "rate_vph": 3600}]
    found = people_alone("signal", lanes=1, flows=flows, max_steps=3000, drain_steps=0)
    assert served_vph(found, "east", 150) == pytest.approx(1900, rel=0.1)


def test_the_share_changes_who_drives_and_never_the_arrivals():
    def cars(share):
        world = make_world(
            IntersectionConfig(automated_share=share, num_worlds=8, vary_vehicles=True)
        )
        world.reset(4)
        return world.fleet[world.fleet["status"] > 0]

    nobody, few, many = cars(1), cars(0.75), cars(0.25)
    for name in ("route", "demand_tick", "extra_length"):
        assert nobody[name].tolist() == few[name].tolist() == many[name].tolist()
    assert [each["person"].mean() for each in (nobody, few, many)] == pytest.approx(
        [0, 0.25, 0.75], abs=0.05
    )
    assert (few["person"] <= many["person"]).all()


class StopsAt:
    """Drives at 8 m/s up to a place, brakes hard, and stays there."""

    def __init__(self, position_m):
        self.position_m = position_m

    def act(self, view):
        return np.where(view.feature("route_position") < self.position_m, 8.0, 0.0)


def test_a_person_brakes_for_an_automated_car_in_their_way_which_is_charged_for_it():
    reward = {"people_delay": -1, "people_braking": 0, "delay": 0, "hazard": 0, "idling": 0}
    section = {"control": "two_way_stop"}
    world, view = world_with_arrivals(
        [(SOUTH, 0), (WEST, 100)],
        people=[1],
        section=section,
        reward=reward,
        drain_steps=600,
        compass="carla",
    )
    cars, episode = traces(world, view, StopsAt(15))
    assert cars["status"][-1].tolist() == [DRIVING, DRIVING]
    assert cars["speed"][-1, 1] == 0
    standing_s = 0.25 * ((cars["speed"][:, 1] == 0) & (cars["distance"][:, 1] > 0)).sum()
    assert standing_s > 15
    assert standing_s < -episode.agents["return"][0] < standing_s + 4


def test_a_person_needs_a_reaction_time_so_a_car_that_cuts_in_can_be_hit():
    reward = {
        "people_braking": -1,
        "people_delay": 0,
        "arrival": 0,
        "collision": 0,
        "delay": 0,
        "hazard": 0,
        "idling": 0,
        "hard_braking": 0,
        "closeness": 0,
    }
    outcomes = set()
    for tick in range(0, 60, 4):
        world, view = world_with_arrivals(
            [(SOUTH, 0), (WEST, tick)],
            people=[1],
            section={"control": "two_way_stop"},
            reward=reward,
            drain_steps=300,
        )
        agents = traces(world, view, StopsAt(16))[1].agents
        crashed, hard = agents["outcome"][1] == "collision", agents["hard_braking"][1]
        assert crashed or (agents["return"][0] < 0) == hard
        outcomes.add("crash" if crashed else "hard" if hard else "gentle")
    assert outcomes == {"crash", "hard", "gentle"}


def test_a_persons_exit_lane_is_unknown_until_their_path_shows_it():
    def seen(route):
        world, view = world_with_arrivals(
            [(route, 0), (SOUTH, 0)], people=[0], lane_choice="any", drain_steps=400
        )
        views = [step.view for step in play_episode(world, view, PARKED)[:-1]]
        persons = [view.scene.cars[view.scene.cars["person"] > 0] for view in views]
        persons = np.concatenate(persons)
        return world.road.route_names[persons["route"]], persons["distance"]

    names, distances = seen("west_2_straight_3")
    assert set(names[distances < 44]) == {WEST}
    assert set(names[distances > 56]) == {"west_2_straight_3"}
    assert set(seen("west_2_left_1")[0]) == {"west_2_left_1"}  # the turn signal shows this


@pytest.mark.parametrize("driver", ["gap_rule", "traffic_light", "reservation"])
def test_every_kind_of_driver_drives_among_people_and_both_classes_add_up(driver):
    found = play(driver, automated_share=0.5, rate_vph=150, decision_ticks=10, cues="gaps")
    counts = np.array([found["people.vehicles"], found["automated.vehicles"]])
    assert counts.sum() == found["vehicles"] > counts.max()
    assert found["success_rate"] > 0.85
    for name in ("success_rate", "hard_braking_rate"):
        of_each = [found[f"people.{name}"], found[f"automated.{name}"]]
        assert counts @ of_each == pytest.approx(found[name] * found["vehicles"])


def test_the_shield_keeps_an_automated_car_from_running_into_a_waiting_person():
    def outcome(shield):
        world, view = world_with_arrivals([(WEST, 0), (WEST, 60)], people=[0], shield=shield)
        return traces(world, view, FLAT_OUT)[1].agents["outcome"].tolist()

    assert outcome(False) == ["collision"] * 2
    assert outcome(True) == ["success"] * 2


@pytest.mark.sumo
def test_people_drive_in_sumo_as_they_do_in_the_embedded_simulator():
    pytest.importorskip("libsumo")
    scenario = {"lanes": 1, "max_steps": 500, "rate_vph": 400}
    ours, theirs = (
        people_alone("signal", 2, simulator=name, **scenario).summary
        for name in ("embedded", "sumo")
    )
    assert theirs["success_rate"] == 1
    for name in ("mean_delay_s", "fuel_ml"):
        assert theirs[name] == pytest.approx(ours[name], rel=0.05)


def test_people_drive_on_a_map_whose_major_arms_must_exist(tmp_path):
    (path := tmp_path / "tee.xodr").write_text(opendrive((7, 0j, TEE)))
    for control in CONTROLS:
        assert people_alone(control, 2, map=path, max_steps=1000).summary["success_rate"] == 1
    with pytest.raises(
        ConfigError, match=r"env.people.major names the arm south, .* east, north, west"
    ):
        people_alone("two_way_stop", map=path, people={"major": ["south"]})


def test_a_saved_world_carries_on_exactly_with_people_and_noise():
    config = IntersectionConfig(
        automated_share=0.5, v2x="harsh", people={"control": "signal"}, num_worlds=2, max_steps=400
    )
    first, second, driver = make_world(config), make_world(config), make_driver("rule_based")
    view = first.reset(2)
    for _ in range(70):
        view = first.step(driver.act(view)).view
    views = view, second.load_state_dict(first.state_dict())
    ends = [
        play_episode(*each, driver)[-1].episodes[0]
        for each in zip((first, second), views, strict=True)
    ]
    assert ends[0].totals == ends[1].totals


@pytest.mark.parametrize(
    "world", [{"automated_share": 0.5}, {"v2x": "harsh"}, {"automated_share": 0.5, "v2x": "good"}]
)
def test_the_dicts_of_the_pettingzoo_env_hold_what_each_car_knows(world):
    extractor = MARLManager("mappo").extractor
    env = IntersectionEnv(max_neighbours=8, cues="map", lane_choice="any", max_steps=200, **world)
    observations, _ = env.reset(seed=3)
    neighbours = 0
    while env.agents:
        agent, size = env.agents[-1], len(observations[env.agents[-1]])
        from_dicts = extractor.observe_agent({agent: env.vehicle_data()[agent]}, agent)
        if "known_cars" in env.vehicle_data()[agent]:
            assert from_dicts[:size] == pytest.approx(observations[agent], abs=1e-4)
            neighbours += observations[agent][8]
        observations, *_ = env.step(dict.fromkeys(env.agents, 30.0))
    assert neighbours > 20
    assert ("people" in env.metrics) == ("automated_share" in world)


@pytest.mark.slow
def test_training_mixes_shares_and_qualities_and_reports_both_classes(cli):
    mix = "training.mix={automated_share: [0, 0.5, 1], v2x: [perfect, harsh]}"
    status, out, err = cli(
        "-t",
        "td3_guided",
        *TINY,
        "env.automated_share=0.5",
        mix,
        "evaluation.validate_on_mix=true",
        "--json",
    )
    assert status == 0, err
    evaluation = json.loads(out)["evaluation"]
    assert (
        evaluation["people"]["vehicles"] + evaluation["automated"]["vehicles"]
        == evaluation["vehicles"]
    )
    episodes = pd.read_csv("metrics_history/td3_guided/episodes.csv")
    assert set(episodes["automated_share"]) == {0, 0.5, 1}
    assert set(episodes["v2x"]) == {"perfect", "harsh"}
    assert not episodes.query("automated_share == 1")["people.vehicles"].any()


@pytest.mark.slow
def test_in_a_comparison_each_keeps_its_drivers_and_a_replay_tells_them_apart(cli):
    short = "env.max_steps=100", "evaluation.episodes=1", "env.drain_steps=800"
    status, out, err = cli("compare", "vanilla", "people_signal", *short, "--json")
    assert status == 0, err
    robots, people = (row["evaluation"] for row in json.loads(out)["rows"])
    assert "people" not in robots
    assert people["people"]["vehicles"] == robots["vehicles"]
    status, out, err = cli("watch", "people_signal", "env.automated_share=0.5", *short, "--json")
    page = Path(json.loads(out)["replay"]).read_text()
    replay = json.loads(re.search(r'application/json">(.*?)</script>', page, re.DOTALL)[1])
    drivers = {row[0]: row[-1] for _, rows in replay["frames"] for row in rows}
    assert f"People drove {sum(drivers.values())} of them" in page
    assert 0 < sum(drivers.values()) < len(drivers) == robots["vehicles"]
    assert {aspect for _, shown in replay["scenery"]["aspects"] for aspect in shown} == {
        "green",
        "yellow",
        "red",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["env.automated_share=50"], "env.automated_share is a fraction from 0 to 1"),
        (["env.automated_share=50%"], "env.automated_share is a fraction from 0 to 1"),
        (["training.mix.automated_share=[25]"], "training.mix.automated_share is a fraction"),
        (["env.automated_share=0"], "env.automated_share is 0, so there would be no automated"),
        (["training.mix.automated_share=[0]"], "training.mix.automated_share is 0"),
        (["env.people.major=[northeast]"], "env.people.major must be 'north', 'east'"),
        (["env.people.signal.max_green_s=4"], "env.people.signal has a max_green_s of 4"),
    ],
)
def test_bad_input_names_its_key(cli, arguments, message):
    status, _, err = cli("-t", "mappo_mixed", *arguments)
    assert status == 2
    assert message in " ".join(err.split())


@pytest.mark.sumo
def test_people_give_way_at_a_roundabout_as_the_capacity_manual_expects(tmp_path):
    found = people_alone("give_way", map=sumo_maps.roundabout(tmp_path), max_steps=6000).summary
    assert found["success_rate"] == 1
    assert 1 < found["mean_delay_s"] < 10  # level A, where the Manual has 6 s at 300 vph
