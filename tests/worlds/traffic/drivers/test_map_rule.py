"""The rule that sees what the learners see."""

from collections import Counter

import numpy as np
import pytest

from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.cues import MAP, SHARING_ROAD, allows
from opencda_marl.worlds.traffic.drivers.map_rule import ON_NETWORKS, PAIR, TUNED, _goes_first
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from tests.helpers.traffic import play, traces, view_of, world_with_arrivals

WEST, NORTH = "west_2_straight_2", "north_2_straight_2"


@pytest.mark.parametrize("tuning", [TUNED, ON_NETWORKS])
def test_both_cars_of_a_crossing_pair_agree_on_the_order(tuning):
    rng, orders = np.random.default_rng(0), Counter()
    for _ in range(200):
        placed = [(route, rng.uniform(0, 50), rng.uniform(0, 15)) for route in (WEST, NORTH)]
        view = view_of(*placed, vehicle="comfortable", accelerations=rng.uniform(-4, 2, 2))
        rows, counts = view.context(PAIR.names, 1, SHARING_ROAD)
        assert counts.tolist() == [1, 1]
        pairs = np.ascontiguousarray(rows, np.float32).view(PAIR).ravel()
        orders[tuple(_goes_first(pair, view.scene.road.vehicle, tuning) for pair in pairs)] += 1
    assert orders.keys() == {(True, False), (False, True)}


def test_four_cars_that_arrive_together_all_get_through():
    arrivals = [(f"{arm}_2_straight_2", 0) for arm in ("north", "east", "south", "west")]
    world, view = world_with_arrivals(arrivals)
    _, episode = traces(world, view, make_driver("map_rule", world.config, world=world))
    assert episode.totals["arrived"] == 4


def test_it_reads_nothing_above_the_cues_of_the_map():
    world, driver = make_world(IntersectionConfig(rate_vph=900)), make_driver("map_rule")
    view = world.reset(0)
    for _ in range(20):
        view = world.step(driver.act(view)).view
    scene = view.scene
    driver.act(view)
    levels = {*scene.levels_used, *(FEATURES[name].level for name in scene.measured)}
    assert MAP in levels
    assert all(allows(MAP, level) for level in levels)


@pytest.mark.parametrize("lanes", ["dedicated", "any"])
def test_few_cars_crash_in_light_traffic(lanes):
    careless, careful = (
        play(driver, lane_choice=lanes, rate_vph=200, max_steps=2000)
        for driver in ("behavior", "map_rule")
    )
    assert careless["success_rate"] < 0.95 < 0.98 < careful["success_rate"]
