import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.road.sumo import session
from opencda_marl.worlds.traffic.road.sumo.session import libsumo
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING
from tests.helpers.maps import TEE, opendrive
from tests.helpers.runs import TINY
from tests.helpers.traffic import FLAT_OUT, VEHICLES, scripted_world
from tests.helpers.worlds import play_episode

pytest.importorskip("libsumo")
pytestmark = pytest.mark.sumo


def outcomes(**settings):
    config = IntersectionConfig(**{"num_worlds": 2, "max_steps": 500} | settings)
    with closing(make_world(config)) as world:
        episodes = evaluate(world, make_driver("vanilla"), 2, seed=3).episodes
    return [np.concatenate([e.agents[key] for e in episodes]) for key in ("outcome", "trip_s")]


@pytest.mark.parametrize("scenario", ["dedicated", "any", "map"])
def test_sumo_judges_the_same_traffic_as_the_embedded_simulator_does(scenario, tmp_path):
    settings = {"lane_choice": scenario, "vary_vehicles": True}
    if scenario == "map":
        pytest.importorskip("carla")
        (tmp_path / "tee.xodr").write_text(opendrive((7, 90j, TEE)))
        settings = {"map": tmp_path / "tee.xodr", "rate_vph": 1200}
    (ours, our_trips), (theirs, their_trips) = (
        outcomes(simulator=name, **settings) for name in ("embedded", "sumo")
    )
    assert (theirs == "collision").mean() > 0.1  # so its own safety rules are off
    assert (ours == theirs).mean() > 0.8  # one grazing contact changes what follows it
    both = (ours == "success") & (theirs == "success")
    assert np.median(np.abs(our_trips - their_trips)[both]) < 0.06


@pytest.mark.parametrize("vehicle", VEHICLES, ids=str)
def test_a_lone_car_follows_its_route_through_a_lane_change_and_a_bend(vehicle):
    traces = []
    for simulator in ("embedded", "sumo"):
        world, view = scripted_world(
            [("east_3_left_2", 0)], lane_choice="any", simulator=simulator, vehicle=vehicle
        )
        with closing(world):
            views = [step.final_view for step in play_episode(world, view, FLAT_OUT)]
        traces.append(np.concatenate([view.scene.cars[view.rows] for view in views]))
    ours, theirs = traces
    assert theirs["distance"] == pytest.approx(ours["distance"], abs=0.01)
    assert theirs["acceleration"] == pytest.approx(ours["acceleration"], abs=0.01)
    assert np.hypot(theirs["x"] - ours["x"], theirs["y"] - ours["y"]).max() < 0.3
    assert np.cos(theirs["heading"] - ours["heading"]).min() > 0.995


def test_a_car_runs_into_one_that_stands_in_its_lane():
    class SecondRuns:
        def act(self, view):
            parks = (view.agent_ids == 0) & (view.scene.cars["distance"][view.rows] > 15)
            return np.where(parks, 0.0, 15.0)[:, None]

    arrivals = [("west_2_straight_2", 0), ("west_2_straight_2", 90)]
    world, view = scripted_world(arrivals, simulator="sumo")
    with closing(world):
        assert play_episode(world, view, SecondRuns())[-1].episodes[0].totals["crashed"] == 2


def test_two_worlds_take_turns_on_the_one_simulation_without_disturbing_each_other():
    config = IntersectionConfig(simulator="sumo", num_worlds=1, rate_vph=500)
    ends = []
    for interrupted in (False, True):
        with closing(make_world(config)) as world, closing(make_world(config)) as other:
            view = world.reset(0)
            for step in range(60):
                view = world.step(FLAT_OUT.act(view)).view
                if interrupted and step == 35:
                    other.step(FLAT_OUT.act(other.reset(1)))
            ends.append(world.fleet[0])
    assert (ends[0]["status"] == DRIVING).sum() > 5
    assert (ends[0]["status"] == ends[1]["status"]).all()
    assert ends[1]["distance"] == pytest.approx(ends[0]["distance"], abs=1e-3)


def test_a_checkpoint_is_tested_and_fine_tuned_in_sumo_by_changing_one_key(cli):
    assert cli("-t", "td3_simple_v4", *TINY)[0] == 0
    best = ["--checkpoint", "checkpoints/td3_simple_v4/best_checkpoint.pth", "env.simulator=sumo"]
    tune = ["-t", "td3_simple_v4", "--name", "tuned", *TINY, "env.lane_choice=dedicated"]
    for mode, arguments in (("evaluate", best), ("train", [*best, *tune])):
        status, out, err = cli(*arguments, "--json")
        assert status == 0, err
        assert (json.loads(out)["mode"], json.loads(out)["scenario"]["simulator"]) == (mode, "sumo")


def test_sumo_drives_the_exported_network_by_its_own_rules(cli):
    sumo = pytest.importorskip("sumo")
    network = json.loads(cli("export", "--json")[1])["sumo"]
    flow = '<flow id="{0}" from="in{0}" to="out{0}" end="60" period="10"/>'
    Path("cars.xml").write_text(f"<routes>{''.join(map(flow.format, range(12)))}</routes>")
    options = ["--xml-validation=never", "--collision.check-junctions", "--statistic-output=s.xml"]
    program = Path(sumo.SUMO_HOME, "bin", "sumo")
    subprocess.run([program, "-n", network, "-r", "cars.xml", *options], check=True)
    assert 'inserted="72" running="0"' in Path("s.xml").read_text()


@pytest.mark.parametrize(("module", "extra"), [("libsumo", "sumo"), ("carla", "carla")])
def test_a_missing_extra_names_the_command_that_installs_it(cli, monkeypatch, module, extra):
    libsumo.cache_clear()
    monkeypatch.setitem(sys.modules, module, None)
    status, _, err = cli("-t", "vanilla", f"env.simulator={extra}")
    assert (status, f"pip install 'opencda-marl[{extra}]'" in err) == (2, True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("idle_s", [2.0, 0.0])
def test_tests_in_threads_give_what_each_gives_alone(idle_s, monkeypatch):
    """With no time allowed for idling, they replace each other's simulation in mid-episode."""

    def trips(lanes):
        return outcomes(simulator="sumo", lanes=lanes, max_steps=150, drain_steps=150)

    alone = [trips(lanes) for lanes in (1, 2)]
    monkeypatch.setattr(session, "IDLE_S", idle_s)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_equal(list(pool.map(trips, (1, 2))), alone)


def test_a_world_that_another_thread_left_open_holds_nobody_up(monkeypatch):
    monkeypatch.setattr(session, "IDLE_S", 0.05)
    world, view = scripted_world([("east_3_right_3", 0)], simulator="sumo")
    with closing(world), ThreadPoolExecutor(1) as pool:
        view = world.step(FLAT_OUT.act(view)).view
        assert len(pool.submit(outcomes, simulator="sumo", max_steps=50).result()[0])
        assert play_episode(world, view, FLAT_OUT)[-1].episodes[0].totals["arrived"] == 1
