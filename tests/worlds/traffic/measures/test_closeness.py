"""Close passes, against Shapely's distances between the cars at every tick."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.vehicles.boxes import Box, gap_between
from opencda_marl.worlds.traffic.vehicles.cars import CRASHED, DRIVING
from tests.helpers.traffic import FLAT_OUT, polygon, traces, world_with_arrivals

BOXES = st.builds(
    Box, st.floats(-5, 5), st.floats(-5, 5), st.floats(-7, 7), st.floats(4, 5), st.just(1.9)
)


@given(BOXES, BOXES)
def test_the_gap_between_two_boxes_is_shapelys(first, second):
    expected = min(polygon(*first).distance(polygon(*second)), 3)
    assert gap_between(first, second, 3.0) == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
def test_close_passes_are_found_between_decisions_too():
    settings = {"num_worlds": 1, "max_steps": 700, "rate_vph": 400, "lane_choice": "any"}
    fine, usual = (make_world(IntersectionConfig(decision_ticks=n, **settings)) for n in (1, 5))
    fleets, by_tick = traces(fine, fine.reset(4), FLAT_OUT)
    least = np.where(fleets["status"][-1] == CRASHED, 0, np.inf)
    for cars in fleets:
        for pair in combinations(np.flatnonzero(cars["status"] == DRIVING), 2):
            a, b = cars[list(pair)]
            if np.hypot(a["x"] - b["x"], a["y"] - b["y"]) < 7:
                gap = polygon(*a[["x", "y", "heading"]]).distance(
                    polygon(*b[["x", "y", "heading"]])
                )
                least[list(pair)] = np.minimum(least[list(pair)], gap)
    assert np.count_nonzero((least > 0) & (least < 1)) >= 4
    assert by_tick.totals["close_passes"] == np.count_nonzero(least < 1)
    _, episode = traces(usual, usual.reset(4), FLAT_OUT)
    assert episode.totals["close_passes"] == np.count_nonzero(least < 1)


def test_cars_side_by_side_in_their_lanes_do_not_pass_close():
    arrivals = [("north_1_left_1", 0), ("north_2_straight_2", 0), ("north_3_right_3", 0)]
    _, episode = traces(*world_with_arrivals(arrivals), FLAT_OUT)
    assert (episode.totals["arrived"], episode.totals["close_passes"]) == (3, 0)
