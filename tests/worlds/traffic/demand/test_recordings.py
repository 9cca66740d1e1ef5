import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.config import resolve
from opencda_marl.errors import InputError
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.recordings import read_recording


def pose(x, y, yaw):
    return {
        "location": {"x": x, "y": y, "z": 0.3},
        "rotation": {"pitch": 360, "yaw": yaw, "roll": 0},
    }


def event(step, start, end, **labels):
    poses = {"spawn_transform": pose(*start), "destination_transform": pose(*end)}
    return {"spawn_step": step, "target_speed": 30.0, **poses, **labels}


EVENTS = [
    event(50, (1.75, 56, 270), (-56, -5.25, 180), flow_name="=up", lane_id=2),
    event(7, (61.5, -1.9, -179), (-5.1, -48, 450), vehicle_id="stray"),
    event(9, (-56, 1.75, 0), (-8.75, 56, 90)),
]
GOOD = [EVENTS[0], EVENTS[2], event(7, (61.5, -1.9, -179), (5.1, -48, -90))]


def written(path, events=GOOD, encoding="utf-8", **top):
    path.write_bytes(json.dumps({"version": "1.0", "events": events, **top}).encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_routes_follow_from_the_two_poses_lane_changes_included(tmp_path, road, encoding):
    cars, flows, _ = read_recording(written(tmp_path / "cars.json", encoding=encoding), road)
    assert road.route_names[cars["route"]].tolist() == [
        "east_1_right_2",
        "west_1_right_3",
        "north_1_left_2",
    ]
    assert (cars["demand_tick"].tolist(), flows[cars["flow"][2]]) == ([7, 9, 50], "=up")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"events": EVENTS},
            r"events\[1\] \(stray\) fits no route of this map: from \(61.5, -1.9\)",
        ),
        ({"events": GOOD, "total_events": 9}, "total_events is 9, but there are 3"),
        ({"events": GOOD, "version": 2}, "has version 2"),
        ({"events": [GOOD[0] | {"spawn_step": 1.5}]}, r"events\[0\].spawn_step: .* integer"),
        ({"events": [{"spawn_step": 1}]}, r"events\[0\].spawn_transform: Field required"),
        ({"events": [GOOD[0] | {"flow_name": "\ud83d"}]}, r"flow_name: .* unicode"),
        ({"events": []}, "events: List should have at least 1 item"),
        ({"events": [GOOD[0] | {"spawn_step": 10**400}]}, r"events\[0\].spawn_step"),
        ({"events": [event(1, (10**400, 0, 0), (0, 0, 0))]}, r"spawn_transform.location.x"),
        pytest.param("[" * 5000 + "]" * 5000, "nested too deeply", id="deep"),
        pytest.param("[" + "{}," * 3_000_000 + "0]", "limit of 5,000,000 values", id="many"),
        ([], "the recording: must be an object"),
        ('{"events": [],\n"events": []}', "has the key 'events' twice"),
        ('{"events": [\n}', "cars.json:2: not valid JSON"),
    ],
)
def test_a_bad_recording_is_named(tmp_path, road, content, message):
    (path := tmp_path / "cars.json").write_text(
        content if isinstance(content, str) else json.dumps(content)
    )
    with pytest.raises(InputError, match=message):
        read_recording(path, road)


@given(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=2))
def test_any_slip_loads_or_gets_our_error(tmp_path_factory, road, where, cut, typed):
    path = written(tmp_path_factory.getbasetemp() / "slip.json")
    at = int(where * len(data := path.read_bytes()))
    path.write_bytes(data[:at] + typed + data[at + cut :])
    try:
        outcome = len(read_recording(path, road).cars)
    except InputError as error:
        outcome = str(error)
    assert outcome == 3 or "slip.json" in outcome


@pytest.mark.parametrize("driver", ["rule_based", "traffic_light"])
def test_a_written_recording_replays_to_the_same_result(cli, driver):
    short = ["-t", driver, "env.max_steps=300", "evaluation.episodes=1", "--json"]
    old_spelling = "scenario.traffic={mode: record, replay_file: saved/cars.json}"
    live = json.loads(cli(*short, "env.lane_choice=any", "env.compass=geographic", old_spelling)[1])
    replayed = json.loads(cli(*short, "env.replay_file=saved/cars.json", "evaluation.seed=5")[1])
    for end in ("low", "high"):  # a recording's figures have no interval
        del live["evaluation"][f"crashes_per_million_{end}"]
    assert replayed["evaluation"] == live["evaluation"]
    assert replayed["scenario"]["rate_vph"] == "saved/cars.json"
    cli(*short, "env.record_file=saved/cars.json")
    assert sorted(path.name for path in Path("saved").iterdir()) == ["cars.json", "cars_2.json"]


def test_a_driver_keeps_to_the_recorded_speed_and_late_cars_are_played(cli):
    written(Path("cars.json"))
    status, _, _ = cli(
        "-t", "vanilla", "env={replay_file: cars.json, max_steps: 40}", "evaluation.episodes=1"
    )
    cars = pd.read_csv("metrics_history/vanilla/agents.csv")
    assert (status, len(cars)) == (0, 3)
    assert (cars["trip_s"] > 95 / (30 / 3.6)).all()


def cars_of(world):
    world.reset(0)
    return [cars[cars["status"] > 0][["route", "demand_tick"]].tolist() for cars in world.fleet]


def replaying(path, purpose=None, **settings):
    return make_world(IntersectionConfig(replay_file=path, **settings), **purpose or {})


@pytest.mark.parametrize("compass", ["carla", "geographic"])
def test_a_long_recording_comes_back_whole_under_any_compass_and_tick(tmp_path, compass):
    world = make_world(IntersectionConfig(max_steps=7200, num_worlds=1, compass=compass))
    (live,) = cars_of(world)
    (path := tmp_path / "cars.json").write_bytes(
        world.demand.recording(world.fleet[0, : len(live)])
    )
    for other in ("carla", "geographic"):
        again = replaying(path, num_worlds=1, compass=other)
        assert (cars_of(again), again.demand.ticks) == ([live], 7200)
    slower = replaying(path, num_worlds=1, tick_s=0.1)
    assert cars_of(slower) == [[(route, tick // 2) for route, tick in live]]


@pytest.mark.parametrize("purpose", ["training", "validation"])
def test_training_plays_stretches_from_all_of_a_long_recording(tmp_path, purpose):
    events = [GOOD[step >= 900] | {"spawn_step": step} for step in range(0, 1000, 10)]
    path = written(tmp_path / "cars.json", events)
    worlds = cars_of(replaying(path, {purpose: True}, max_steps=100, num_worlds=64))
    assert {len(cars) for cars in worlds} == {10}
    assert max(tick for cars in worlds for _, tick in cars) < 100
    assert len({route for cars in worlds for route, _ in cars}) == 2


def test_a_recording_takes_the_place_of_a_presets_mixed_demand(tmp_path):
    config = resolve("mappo", [f"env.replay_file={written(tmp_path / 'cars.json')}"])
    assert config.training.mix.keys() == {"vary_vehicles"}
