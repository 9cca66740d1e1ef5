"""Trajectories, lists of crashes, replays that open at one, and two policies on one road."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import opencda_marl as marl
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import BatchedIntersectionEnv, IntersectionEnv
from opencda_marl.errors import InputError
from tests.helpers.runs import TINY, small
from tests.helpers.traffic import polygon

BUSY = {"env.rate_vph": 600, "env.max_steps": 300, "evaluation.episodes": 3}
STREETS = {"env.map": "streets", "env.max_steps": 900}
COLUMNS = "time_s vehicle x y heading speed acceleration outcome crashed_with"


@pytest.mark.slow_unless(scenario=[{}])
@pytest.mark.parametrize(
    "scenario",
    [
        {},
        {"env.automated_share": 0.6, "env.lane_choice": "any"},
        {"env.hazards.breakdown_share": 0.3, "env.v2x": "harsh"},
        STREETS,
        pytest.param({"env.simulator": "sumo"}, marks=pytest.mark.sumo),
    ],
)
def test_trajectories_are_those_of_the_tests_episode(tmp_path, scenario):
    result = marl.evaluate("vanilla", BUSY | scenario, out=tmp_path, save=True)
    agents = pd.read_csv(tmp_path / "metrics_history/vanilla/agents.csv").query("episode == 2")
    agents, frame = (
        agents.set_index("agent"),
        marl.trajectories("vanilla", BUSY | scenario, episode=2),
    )
    assert list(frame) == COLUMNS.split()
    by_car = frame.groupby("vehicle")
    last, ended = by_car.last(), agents[agents["outcome"] != "unfinished"]
    assert last["outcome"].tolist() == agents["outcome"][last.index].tolist()
    assert last["time_s"][ended.index].tolist() == pytest.approx(
        ended["demand_s"] + ended["trip_s"]
    )
    assert by_car["time_s"].diff().dropna().to_numpy() == pytest.approx(0.05)
    driven = np.hypot(by_car["x"].diff(), by_car["y"].diff())
    assert (driven - 0.05 * frame["speed"]).abs().median() < 0.005

    crashes = [crash for crash in result["crashes"] if crash["episode"] == 2]
    listed = {crash[key] for crash in crashes for key in ("vehicle", "crashed_with")}
    assert listed == set(agents.index[agents["outcome"] == "collision"]) != set()
    assert listed == set(last.index[last["crashed_with"].notna()])
    for crash in crashes:
        both = last.loc[[crash["vehicle"], crash["crashed_with"]]]
        assert both["time_s"].tolist() == [crash["time_s"]] * 2
        assert both[["x", "y"]].mean().tolist() == pytest.approx([crash["x"], crash["y"]], abs=0.01)
        one, other = (polygon(*car) for car in both[["x", "y", "heading"]].values)
        assert one.distance(other) < (
            4 if "env.map" in scenario else 0.5 * ("env.simulator" in scenario) + 1e-9
        )


@pytest.mark.parametrize("name", ["cartpole_dqn", "experiment_brigade"])
def test_other_worlds_have_no_trajectories(name):
    with pytest.raises(InputError, match="only at the intersection"):
        marl.trajectories(name, {"driver": "random"})


def test_the_summary_lists_crashes_and_its_command_opens_the_first(cli):
    test = "-t", "vanilla", *(f"{key}={value}" for key, value in BUSY.items())
    shown, crashes = cli(*test)[1], json.loads(cli(*test, "--json")[1])["evaluation"]["crashes"]
    assert (
        f"{crashes[0]['vehicle']} ({crashes[0]['movement']}) and {crashes[0]['crashed_with']}"
        in shown
    )
    saved = pd.read_csv("metrics_history/vanilla/crashes.csv").query("test == 2")
    assert saved[list(crashes[0])].to_dict("records") == crashes
    command = shlex.split(next(line for line in shown.splitlines() if "--crash 0" in line))
    assert cli(*command[command.index("watch") :])[0] == 0
    assert f'"opening":[{crashes[0]["tick"]},' in Path("replays/vanilla-0-crash-0.html").read_text()


@pytest.mark.parametrize("scenario", [{}, STREETS])
def test_a_replay_waits_just_before_the_chosen_crash(tmp_path, visit, scenario):
    *earlier, crash = marl.evaluate("vanilla", BUSY | scenario)["crashes"]
    page = visit(path := marl.watch("vanilla", BUSY | scenario, crash=len(earlier), out=tmp_path))
    assert path.name == f"vanilla-2-crash-{len(earlier)}.html"
    assert 0 < crash["tick"] - int(page.input_value("#scrub")) <= 80
    assert page.inner_text("#play") == "Play"


def test_a_gif_of_an_episodes_crash_is_short(tmp_path):
    path = marl.watch("vanilla", BUSY, episode=1, crash=1, gif=True, out=tmp_path)
    assert 10 < Image.open(path).n_frames <= 43


@pytest.mark.parametrize(
    ("name", "crash", "message"),
    [
        ("vanilla", 999, "no crash 999"),
        ("vanilla", -1, "crash"),
        ("reservation", 0, "no car crashed"),
    ],
)
def test_a_crash_that_did_not_happen_is_refused(tmp_path, name, crash, message):
    with pytest.raises(InputError, match=message):
        marl.watch(name, BUSY, crash=crash, out=tmp_path)
    assert not list(tmp_path.rglob("*.html"))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    marl.train("mappo", [*TINY, *small("mappo")], out=folder, name="slow", progress=False)
    for name, own in {
        "quick": "decision_ticks=5",
        "abrupt": "vehicle=abrupt",
        "odd": "decision_ticks=7",
    }.items():
        marl.train(
            "dqn", [*TINY, *small("dqn"), f"env.{own}"], out=folder, name=name, progress=False
        )
    return folder


@pytest.mark.parametrize("seed", [None, 4])
def test_an_environment_plays_a_tests_episode(out, seed):
    scenario = {"rate_vph": 600, "max_steps": 300, "drain_steps": 260, "decision_ticks": 10}
    overrides = {f"env.{key}": value for key, value in scenario.items()} | {
        "evaluation.seed": seed or 0
    }
    frame, policy = (
        marl.trajectories("slow", overrides, episode=2, out=out),
        marl.load("slow", out=out),
    )
    env, batch, steps = IntersectionEnv(**scenario), BatchedIntersectionEnv(3, **scenario), 0
    env.reset(seed=seed, options={"test_episode": 2})
    batch.reset(seed=seed, options={"test_episode": 1})
    assert np.array_equal(
        *(w.fleet[at]["demand_tick"][:20] for w, at in ((env._world, 0), (batch._world, 1)))
    )
    while env.agents and (steps := steps + 1) < 20:
        env.step(policy.predict(env.vehicle_data()))
    now = frame[frame["time_s"] == env._world.clocks[0] / 20]
    now = now[now["vehicle"].isin(int(car.removeprefix("car_")) for car in env.agents)]
    places = [[car["position_x"], car["position_y"]] for car in env.vehicle_data().values()]
    assert now[["x", "y"]].to_numpy() == pytest.approx(np.array(places), abs=1e-3)
    with pytest.raises(ValueError, match="test_episode must be"):
        env.reset(options={"test_episode": -1})


@pytest.mark.parametrize(
    ("first", "second"),
    [("slow", "quick"), ("quick", "slow"), ("slow", "map_rule"), ("traffic_light", "slow")],
)
def test_with_all_the_cars_either_policy_drives_as_it_does_alone(out, first, second):
    def delays(name, share=None):
        shared = {} if share is None else {"env.second_policy": second, "env.second_share": share}
        frame = marl.trajectories(name, BUSY | {"env.drain_steps": 100} | shared, out=out)
        return frame[["x", "y"]].to_numpy()

    assert delays(first, 0) == pytest.approx(delays(first), abs=1e-3)
    assert delays(first, 1) == pytest.approx(delays(second), abs=1e-3)


def test_each_policy_drives_its_own_share(tmp_path):
    (file := tmp_path / "creep.py").write_text(
        "def creep(view):\n    return 0 * view.feature('speed') + 2"
    )
    shared = BUSY | {"env.second_policy": f"{file}:creep", "env.second_share": 0.25}
    result = marl.evaluate("vanilla", shared, out=tmp_path, save=True)
    first, second = result["first_policy"], result["second_policy"]
    assert first["vehicles"] + second["vehicles"] == marl.evaluate("vanilla", BUSY)["vehicles"]
    assert second["vehicles"] / result["vehicles"] == pytest.approx(0.25, abs=0.1)
    agents = pd.read_csv(tmp_path / "metrics_history/vanilla/agents.csv")
    own = agents[agents["policy"] == "second"]
    assert second["collision_rate"] == pytest.approx((own["outcome"] == "collision").mean())
    fastest = marl.trajectories("vanilla", shared).groupby("vehicle")["speed"].max()
    creeps = fastest.index.isin(own.query("episode == 0")["agent"])
    assert fastest[creeps].max() < 2.5 < fastest[~creeps].median()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"env.second_policy": "nobody"}, "env.second_policy cannot be nobody"),
        ({"env.second_policy": "abrupt"}, "its vehicle is abrupt"),
        ({"env.second_policy": "odd"}, "decides every 7 ticks"),
        ({"env.second_policy": "quick+shield"}, "needs env.shield=true"),
        ({"env.second_policy": "people_signal"}, "drives no automated cars"),
        ({"env.second_policy": "quick", "env.second_share": "30%"}, "is a fraction"),
        ({"env.second_share": 0.3}, "env.second_policy, and there is none"),
    ],
)
def test_a_policy_that_cannot_share_the_road_is_refused(out, overrides, message):
    with pytest.raises(InputError, match=message):
        marl.evaluate("slow", overrides, out=out)


def test_training_takes_no_second_policy(tmp_path):
    with pytest.raises(InputError, match="only for a test"):
        marl.train("mappo", {"env.second_policy": "map_rule"}, out=tmp_path)


@pytest.mark.parametrize("second", [{}, {"env.second_policy": "quick"}])
def test_an_episode_is_the_tests_own_although_a_batch_rounds_differently(out, monkeypatch, second):
    act = MARLManager.act
    monkeypatch.setattr(
        MARLManager, "act", lambda self, view: act(self, view) / 2 + len(view.agent_ids) % 8
    )
    settings = BUSY | {"env.rate_vph": 900} | second
    crashes = marl.evaluate("slow", settings, out=out)["crashes"]
    own = [crash for crash in crashes if crash["episode"] == 2]
    frame = marl.trajectories("slow", settings, episode=2, out=out)
    ends = frame[frame["outcome"] == "collision"].groupby("vehicle")["time_s"].max()
    assert set(ends) == {crash["time_s"] for crash in own} != set()
    for chosen in ({"crash": len(crashes) - 1}, {"crash": len(own) - 1, "episode": 2}):
        page = marl.watch("slow", settings, **chosen, out=out).read_text()
        assert f'"opening":[{own[-1]["tick"]},' in page
