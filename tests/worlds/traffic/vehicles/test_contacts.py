import numpy as np
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st

from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import SAMPLE_M
from opencda_marl.worlds.traffic.vehicles.boxes import Box, overlap
from opencda_marl.worlds.traffic.vehicles.cars import CRASHED, DRIVING
from tests.helpers.traffic import polygon, view_of

boxes = st.builds(
    Box, st.floats(-4, 4), st.floats(-4, 4), st.floats(-7, 7), st.floats(0.5, 6), st.floats(0.5, 3)
)


@pytest.mark.parametrize(
    ("x", "y", "heading", "expected"),
    [
        (4.59, 0, 0, True),
        (4.61, 0, 0, False),
        (0, 1.89, np.pi, True),
        (0, 1.91, np.pi, False),
        (3.24, 0, np.pi / 2, True),
        (3.26, 0, np.pi / 2, False),
        (0, 0, np.pi / 2, True),  # a cross: no corner is inside the other box
    ],
)
def test_known_overlaps(x, y, heading, expected):
    other = Box(float(x), float(y), float(heading), 4.6, 1.9)
    assert overlap(Box(0.0, 0.0, 0.0, 4.6, 1.9), other) == expected


@given(boxes, boxes)
def test_overlap_agrees_with_shapely(a, b):
    shape, other = polygon(*a), polygon(*b)
    assume(shape.distance(other) > 1e-9 or shape.intersection(other).area > 1e-9)
    assert overlap(a, b) == overlap(b, a) == shape.intersects(other)


def test_the_simulator_crashes_exactly_the_cars_that_shapely_says_touch():
    config = IntersectionConfig(num_worlds=1, rate_vph=700, lane_choice="any", decision_ticks=1)
    world, rng = make_world(config), np.random.default_rng(0)
    view, crashes = world.reset(3), 0
    for tick in range(1, 500):
        view = world.step(rng.uniform(5, 18, (len(view.agent_ids), 1))).view
        cars = world.fleet[0]
        cars = cars[(cars["status"] == DRIVING) | (cars["end_tick"] == tick)]
        shapes = np.array([polygon(car["x"], car["y"], car["heading"]) for car in cars])
        touching = shapely.intersects(shapes[:, None], shapes).sum(axis=1) > 1
        assert ((cars["status"] == CRASHED) == touching).all()
        crashes += touching.sum()
    assert crashes >= 10


def test_the_zone_tables_cover_every_real_contact(road):
    rng, contacts = np.random.default_rng(1), 0
    for routes, distances in zip(
        rng.integers(108, size=(4000, 2)), rng.uniform(40, 72, (4000, 2)), strict=True
    ):
        placed = zip(road.route_names[routes], distances, [0, 0], strict=True)
        shapes = [polygon(c["x"], c["y"], c["heading"]) for c in view_of(*placed).scene.cars]
        own, other = (distances / SAMPLE_M).astype(int)
        marked = road.zones.first[*routes, own] <= other <= road.zones.last[*routes, own]
        if shapes[0].intersects(shapes[1]):
            contacts += 1
            assert marked
        elif marked:
            assert shapes[0].distance(shapes[1]) < 2
    assert contacts > 100
