import numpy as np
import pandas as pd
import pytest

from opencda_marl.config import resolve
from opencda_marl.errors import ConfigError
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.layout import Layout
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.road.opendrive.export import built_in_opendrive
from opencda_marl.worlds.traffic.road.road_map import default_map
from tests.helpers.maps import TEE, opendrive
from tests.helpers.traffic import FLAT_OUT, play
from tests.helpers.worlds import Constant, play_episode


def turns_by_lane(**settings):
    world = make_world(IntersectionConfig(num_worlds=40, **settings))
    world.reset(0)
    routes = world.road.routes.table[world.fleet["route"][world.fleet["status"] > 0]]
    lanes = routes["entry"] % settings.get("lanes", 3)
    return pd.crosstab(lanes, routes["turn"]).to_numpy() / 40 / 4 * 30  # cars an hour


def test_each_lane_has_its_rate_and_shares_it_among_its_turns():
    assert turns_by_lane(lanes=1) == pytest.approx(np.array([[100, 100, 100]]), rel=0.12)
    assert turns_by_lane(lanes=2) == pytest.approx(
        np.array([[150, 150, 0], [0, 150, 150]]), rel=0.12
    )


@pytest.mark.parametrize(
    ("lanes", "approach_m", "trip_m"), [(1, 40, 98), (2, 25, 75), (1, 300, 618)]
)
def test_a_trip_straight_on_is_two_arms_and_the_junction(lanes, approach_m, trip_m):
    table = default_map(0.05, Layout(lanes, approach_m)).routes.table
    straight = table[table["dedicated"] & (table["turn"] == 0)]
    assert straight["length"] == pytest.approx(trip_m)
    assert straight["junction_start"] == pytest.approx(approach_m)


@pytest.mark.parametrize("lanes", [1, 2])
def test_reservation_never_crashes_there_and_the_opendrive_for_carla_is_the_same_junction(
    lanes, tmp_path
):
    assert play("reservation", lanes=lanes, lane_choice="any", approach_m=60)["success_rate"] == 1
    (path := tmp_path / "built_in.xodr").write_text(built_in_opendrive(Layout(lanes)))
    tables = (
        road_of(IntersectionConfig(map=path)).routes.table,
        default_map(0.05, Layout(lanes)).routes.table,
    )
    read, built = (
        np.sort((t["junction_end"] - t["junction_start"])[t["dedicated"]]) for t in tables
    )
    assert set(built.round()) <= set(read.round())


def test_a_flow_with_a_turn_uses_the_lanes_that_serve_it():
    flows = [{"direction": "north", "turn": "straight"}]
    assert turns_by_lane(lanes=2, flows=flows) * 4 == pytest.approx(
        np.array([[300], [300]]), rel=0.15
    )
    assert IntersectionConfig(lanes=2, flows=flows).mean_cars == pytest.approx(20)
    assert IntersectionConfig(flows=flows).mean_cars == pytest.approx(10)
    with pytest.raises(ConfigError, match=r"env.flows\[0\].turn is straight, which none"):
        make_world(IntersectionConfig(flows=[flows[0] | {"lanes": [0]}]))


def test_a_map_has_its_own_lanes(tmp_path):
    (path := tmp_path / "tee.xodr").write_text(opendrive((7, 0j, TEE)))
    with pytest.raises(ConfigError, match=r"env.map cannot be used beside env.lanes"):
        resolve("vanilla", [f"env.map={path}", "env.lanes=1"])


def test_a_long_trip_is_not_taken_for_a_stuck_one():
    def outcome(policy):
        road = {"lanes": 1, "approach_m": 300, "rate_vph": 100}
        config = IntersectionConfig(
            num_worlds=1, max_steps=1200, stuck_after_s=18, stagger_starts=False, **road
        )
        world = make_world(config, training=True)
        return play_episode(world, world.reset(0), policy)[-1].episodes[0].totals

    fast, slow = outcome(FLAT_OUT), outcome(Constant(10.0))
    assert fast["arrived"] == fast["agents"] == slow["unfinished"] > 0
