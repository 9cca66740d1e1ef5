"""CARLA's real client library against a stand-in for its server."""

import json
import os
import signal
import socket
from pathlib import Path

import pandas as pd
import pytest
import shapely

from opencda_marl.cli.app import main
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.carla_stand_in.launch import StandIn, lateral_errors
from tests.helpers.maps import TEE, Arm, opendrive
from tests.helpers.processes import in_a_process, wait_for
from tests.helpers.runs import TINY

pytest.importorskip("carla")
pytestmark = pytest.mark.carla

SHORT = ["env.max_steps=120", "env.rate_vph=500", "evaluation.episodes=1", "--json"]


def command(port, preset, *overrides):
    carla = ["env.simulator=carla", f"env.carla.port={port}", "env.carla.timeout=10"]
    return ["-t", preset, *carla, *SHORT, *overrides]


@pytest.fixture
def run(cli):
    def call(*arguments):
        status, out, err = cli(*command(*arguments))
        return status, json.loads(out)["evaluation"] if status == 0 else None, err

    return call


def assert_left_tidy(server):
    report = server.report()
    assert (report["actors"], report["misuse"]) == (0, [])
    assert report["settings"][:3] == [False, False, [False]]
    return report


@pytest.mark.parametrize("vehicle", ["comfortable", "abrupt"])
def test_cars_keep_to_their_routes_and_all_is_tidied_up(cli, run, road, vehicle):
    car = {"wheelbase": 2.4, "throttle_lag_s": 0.6, "full_lock_curvature": 0.3, "grip_mps2": 5.5}
    scenario = "env.lane_choice=any", "env.rate_vph=350", f"env.vehicle={vehicle}"
    with StandIn(car=car, blocked_spawns=3) as server:
        status, result, err = run(server.port, "rule_based", *scenario)
        assert status == 0, err
        report = assert_left_tidy(server)
    assert report["counts"]["blocked"] > 1
    assert len(report["traces"]) == result["vehicles"] > 4
    assert (result["unfinished_rate"], report["counts"]["bounding_box"]) == (0, 1)
    embedded = json.loads(cli("-t", "rule_based", *SHORT, *scenario)[1])["evaluation"]
    assert result["mean_delay_s"] < (3 if vehicle == "abrupt" else embedded["mean_delay_s"] + 2)
    assert 0.01 < lateral_errors(report, road).max() < 0.5


def test_a_new_car_pulls_away_at_once_and_its_landing_is_no_crash(run, monkeypatch):
    with StandIn(version="0.10.0") as server:
        monkeypatch.delenv("HOME", raising=False)  # as in some containers
        status, result, err = run(server.port, "reservation", "env.rate_vph=150")
        assert (status, "notice" in err) == (0, False), err
    assert result["success_rate"] == 1
    assert result["mean_delay_s"] < 1  # in neutral it would lose over 2 s


@pytest.mark.parametrize(("plant", "driver"), [(0.6, "all_way_stop"), (1.4, "vanilla")])
def test_cars_that_are_much_weaker_or_stronger_than_expected_all_get_through(
    run, road, plant, driver
):
    with StandIn(car={"plant": plant}) as server:
        status, result, err = run(server.port, driver, "env.shield=true", "env.rate_vph=700")
        assert status == 0, err
        assert lateral_errors(server.report(), road).max() < 0.6
    assert result["success_rate"] == 1


def test_an_arm_that_was_lengthened_has_ground_under_it(run):
    Path("short.xodr").write_text(opendrive((1, 0, (Arm(0, 3), Arm(90, 3), Arm(180)))))
    with StandIn() as server:
        status, result, err = run(server.port, "vanilla", "env.map=short.xodr", "env.shield=true")
    assert (status, "carried straight on" in err) == (0, True), err
    assert result["success_rate"] == 1


def test_each_crashed_car_counts_once_though_it_is_reported_late_and_often(run):
    with StandIn(collision_delay=7) as server:
        status, result, err = run(server.port, "vanilla", "env.rate_vph=1200")
        assert status == 0, err
        crashed = assert_left_tidy(server)["crashed"]
    assert result["collision_rate"] * result["vehicles"] == pytest.approx(crashed)
    assert crashed >= 2


def test_a_car_that_falls_out_of_the_world_has_crashed(run):
    with StandIn(drops_car_at=60) as server:
        status, result, err = run(server.port, "reservation", "env.rate_vph=200")
        assert status == 0, err
        collided = server.report()["crashed"]
    assert result["collision_rate"] * result["vehicles"] == pytest.approx(collided + 1)


def test_a_town_is_loaded_and_reloaded_and_gives_the_map(run):
    Path("town.xodr").write_text(opendrive((50, 200 + 30j, TEE)))
    scenario = ["env.max_steps=20", "env.drain_steps=20", "env.rate_vph=3000"]
    town = ["env.carla.town=Town01", "env.carla.reload_episodes=2", "evaluation.episodes=3"]
    with StandIn(towns={"Town01": str(Path("town.xodr").resolve())}) as server:
        status, _, err = run(server.port, "vanilla", *scenario, *town)
        assert status == 0, err
        report = assert_left_tidy(server)
        assert (
            report["loads"][:3] == ["Town01"] * 3
        )  # for its map, at the start, and after two episodes
        starts = shapely.points([trace[:2] for trace in report["traces"].values()])
        assert shapely.distance(starts, shapely.Point(200, -30)) == pytest.approx(54, abs=1)
        for wrong, hint in (("town=Town1", "'Town01'"), ("blueprint=audi.tt", "'vehicle.audi.tt'")):
            status, _, err = run(server.port, "vanilla", f"env.carla.{wrong}")
            assert (status, f"Did you mean {hint}" in err) == (2, True), err
        assert_left_tidy(server)


def test_after_a_time_out_it_reconnects_and_the_cars_drive_on(run):
    with StandIn(freezes_at=130) as server:
        status, result, err = run(
            server.port, "rule_based", "env.rate_vph=200", "env.carla.timeout=2"
        )
        assert (status, f"lost the CARLA server at 127.0.0.1:{server.port}" in err) == (0, True), (
            err
        )
        assert len(assert_left_tidy(server)["loads"]) >= 2
    assert result["success_rate"] == 1
    assert result["mean_delay_s"] < 2


@pytest.mark.parametrize(("dies_at", "in_validation"), [(130, False), (300, True)])
def test_a_server_lost_in_training_costs_no_checkpoint(run, dies_at, in_validation):
    training = [*TINY, "training.total_timesteps=250", "training.checkpoint_freq=0"]
    training += [
        "env={rate_vph: 500, decision_ticks: 5}",
        "env.carla.reconnects=0",
        "env.carla.timeout=2",
        "evaluation.episodes=1",
    ]
    with StandIn(dies_at=dies_at) as server:
        status, _, err = run(port := server.port, "td3_simple_v4", *training)
    assert (status, f"127.0.0.1:{port}" in err, "Traceback" in err) == (1, True, False), err
    saved = Checkpoint.read(Path("checkpoints/td3_simple_v4/latest_checkpoint.pth"))
    assert (saved.timesteps > 20, saved.trainer["validation_due"]) == (True, in_validation)
    with StandIn() as server:
        status, _, err = run(server.port, "td3_simple_v4", *training)
        assert (status, f"Resuming at timestep {saved.timesteps}" in err) == (0, True), err
        assert_left_tidy(server)
    kinds = pd.read_csv("metrics_history/td3_simple_v4/evaluations.csv")["kind"]
    assert kinds.tolist() == ["validation", "test"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_server_tidy(tmp_path, number):
    with StandIn() as server:

        def interrupt(pid):
            wait_for(lambda: server.report()["actors"])
            assert server.report()["settings"][:2] == [True, number == signal.SIGKILL]
            os.kill(pid, number)

        rendering = f"env.carla.rendering={number == signal.SIGTERM}"
        endless = command(server.port, "vanilla", "env.max_steps=9000", rendering)
        status, err = in_a_process(main, [*endless, "--out", str(tmp_path)], meanwhile=interrupt)
        assert status == {signal.SIGTERM: 143, signal.SIGKILL: -9}[number], err
        wait_for(lambda: not server.report()["settings"][0])  # the client outlives a kill
        assert_left_tidy(server)


@pytest.mark.parametrize("listens", [False, True])
def test_an_absent_or_silent_server_is_named(run, listens):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        status, _, err = run(
            port := ours.getsockname()[1], "td3_simple_v4", "env.carla.timeout=0.3"
        )
    assert (status, f"no CARLA server answers at 127.0.0.1:{port}" in err) == (2, True), err
    assert not list(Path().iterdir())


@pytest.mark.skipif("CARLA_SERVER" not in os.environ, reason="set CARLA_SERVER=host:port")
def test_a_real_server(run):
    host, _, port = os.environ["CARLA_SERVER"].rpartition(":")
    real = [f"env.carla.host={host}", "env.carla.timeout=60", "env.max_steps=1200"]
    status, careful, err = run(port, "all_way_stop", *real, "env.rate_vph=100")
    assert status == 0, err
    assert careful["success_rate"] > 0.9
    status, careless, err = run(port, "vanilla", *real)
    assert status == 0, err
    assert careless["collision_rate"] > 0.05


def test_physical_cars_take_their_turns_with_people(run):
    with StandIn(car={"plant": 0.8}) as server:
        mixed = "env.automated_share=0.5", "env.rate_vph=700", "env.drain_steps=3000"
        status, result, err = run(server.port, "vanilla", "env.shield=true", *mixed)
    assert status == 0, err
    assert (result["success_rate"], result["people"]["vehicles"] > 3) == (1, True)
