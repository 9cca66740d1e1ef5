"""Policies, the shield and training aids on generated streets."""

import numpy as np
import pytest

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.config.presets import shipped_policies
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.drivers.map_rule import MapRule
from opencda_marl.worlds.traffic.observation.geometry import time_to_collision
from opencda_marl.worlds.traffic.road.grid import FEW
from opencda_marl.worlds.traffic.vehicles.cars import CRASHED, DRIVING
from tests.helpers.worlds import Constant

pytestmark = pytest.mark.slow

STREETS = {"map": "streets", "vehicle": {"top_speed_kmh": 130}, "decision_ticks": 10}
FLAT_OUT = Constant(130 / 3.6)


def streets(*, training=False, **settings):
    return make_world(IntersectionConfig(**STREETS | settings), training=training)


class Reckless:
    """Flat out, with a sudden stop now and then."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, view):
        return FLAT_OUT.act(view) * (self.rng.random((len(view.agent_ids), 1)) > 0.15)


@pytest.mark.parametrize("policy", [FLAT_OUT, Reckless()], ids=["flat out", "reckless"])
def test_behind_the_shield_every_trip_of_a_network_is_served(policy):
    short = {"num_worlds": 15, "max_steps": 800, "rate_vph": 250}
    bare, shielded = (
        evaluate(streets(shield=shield, **short), policy, 30, seed=3).summary
        for shield in (False, True)
    )
    assert bare["collision_rate"] > 0.1
    assert shielded["vehicles"] == bare["vehicles"] > 500
    assert shielded["success_rate"] == 1


def test_map_rule_leaves_fewer_trips_open_on_streets_than_with_its_tuning_for_the_junction():
    world = streets(num_worlds=24, max_steps=1600, drain_steps=0, rate_vph=450)
    own = make_driver("map_rule", world.config, world=world)
    fitting, other = (
        evaluate(world, rule, 24, seed=3).summary["unfinished_rate"]
        for rule in (own, MapRule(None, world.config.vehicle.limits))
    )
    assert fitting < other / 2


def test_a_car_that_enters_at_speed_behind_a_queue_can_stop_short_of_it():
    world = streets(num_worlds=48, max_steps=1200, drain_steps=0, rate_vph=900)
    view, entered = world.reset(0), 0
    for _ in range(115):
        view = world.step(np.zeros((len(view.agent_ids), 1))).view
        entered += (view.scene.cars["speed"] > 1).sum()
    assert entered > 500
    assert not (world.fleet["status"] == CRASHED).any()


def rehearsing():
    world = streets(training=True, num_worlds=2, max_steps=600, rehearsal_share=0.9, rate_vph=500)
    return world, world.reset(0)


def play(world, view, decisions):
    fleets = []
    for _ in range(decisions):
        view = world.step(FLAT_OUT.act(view)).view
        fleets.append(world.fleet.copy())
    return view, fleets


def test_a_rehearsal_on_a_network_restarts_cars_in_mid_trip_where_they_crash_again():
    world, view = rehearsing()
    resumed, crashes = {}, []
    for _ in range(600):
        for number, cars in enumerate(world.fleet):
            if world.clocks[number] == 0:
                assert not (cars["status"] == DRIVING).any()
                resumed[number] = np.flatnonzero(cars["distance"])
        step = world.step(FLAT_OUT.act(view))
        view = step.view
        for episode in step.episodes:
            if len(slots := resumed[episode.index % 2]):
                crashes.append((episode.agents["outcome"][slots] == "collision").any())
    assert len(crashes) > 5
    assert np.mean(crashes) > 0.6


def test_a_crash_in_a_rehearsal_is_not_rehearsed_in_its_turn():
    world, view = rehearsing()
    crashes = 0
    for _ in range(400):
        before = world.state_dict()["rehearsal"]
        step = world.step(FLAT_OUT.act(view))
        view = step.view
        if len(before["rehearsing"]) == world.num_worlds:
            crashes += (step.final_view.scene.cars["status"] == CRASHED).sum()
            assert world.state_dict()["rehearsal"]["kept"] == before["kept"]
    assert crashes > 5


def test_a_network_that_rehearses_carries_on_exactly_from_its_saved_state():
    world, view = rehearsing()
    view, _ = play(world, view, 130)
    state = world.state_dict()
    other, _ = rehearsing()
    _, again = play(other, other.load_state_dict(state), 200)
    _, straight = play(world, view, 200)
    assert state["rehearsal"]["kept"] > 0
    assert all(map(np.array_equal, again, straight))


def test_the_shipped_policy_is_small_and_was_trained_with_its_preset():
    stored, preset = marl.load("streets").config.plain(), resolve("mappo_streets").plain()
    assert shipped_policies()["streets"].stat().st_size < 1e6
    assert stored["env"] == preset["env"]
    assert stored["training"]["total_timesteps"] == preset["training"]["total_timesteps"]
    given = {key: value for key, value in preset["MARL"]["mappo"].items() if value is not None}
    assert given.items() <= stored["MARL"]["mappo"].items()


@pytest.mark.parametrize(
    "scenario",
    [
        {"env.max_steps": 1200},
        {"env.map": None, "env.lane_choice": "any", "env.max_steps": 800},
        {"env.map": None, "env.vehicle": "comfortable", "env.max_steps": 800},
    ],
)
def test_the_shipped_policy_drives_without_any_training(tmp_path, scenario):
    result = marl.evaluate("streets", scenario | {"env.num_worlds": 8}, episodes=8, out=tmp_path)
    assert result["vehicles"] > 200
    assert result["success_rate"] > 0.98


def test_the_features_of_position_in_a_crowded_district_match_a_search_of_all_pairs():
    world = streets(num_worlds=4, rate_vph=1500, shield=True)
    play(world, world.reset(0), 120)
    scene = world.scene
    assert np.diff(scene.world_starts).max() > FEW  # so that a grid is used
    ranked, counts, _ = scene.neighbours("nearest")
    nearby, poses = scene.nearby(3, 50.0), scene.poses
    places, headings = poses["x"] + 1j * poses["y"], np.exp(1j * poses["heading"])
    for row, others in enumerate(scene.worlds == scene.worlds[:, None]):
        others &= (poses["status"] == DRIVING) & (np.arange(len(poses)) != row)
        apart = places - places[row]
        others &= np.abs(apart) <= 150
        nearest = np.sort(np.r_[np.abs(apart[others]), 50, 50, 50])[:3]
        assert nearby[row, :, 5] == pytest.approx(nearest)
        ttcs = (time_to_collision(poses[row], other) for other in poses[others])
        assert scene.ttc[row] == pytest.approx(min(ttcs, default=np.inf))
        leaving = ((-apart / headings).real < -4.6) & ((headings / headings[row]).real < 0.5)
        seen = others & ~leaving & ((apart / headings[row]).real >= -4.6)
        listed = np.abs(apart[ranked["row"][row, : counts[row]]])
        assert listed == pytest.approx(np.sort(np.abs(apart[seen]))[:12])
