"""Who passes first, against a search of the graph of who waits for whom."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from opencda_marl.worlds.traffic.observation.geometry import POSE
from opencda_marl.worlds.traffic.observation.planner.encounters import (
    Approach,
    Encounter,
    break_cycles,
)
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING

CARS = 6
PAIRS = [(first, second) for first in range(CARS) for second in range(CARS) if first != second]


@given(st.lists(st.sampled_from(PAIRS), min_size=10, max_size=30))
@example([(0, 1), (2, 3), (1, 2), (3, 0)])
def test_an_encounter_is_reversed_only_if_it_would_close_a_ring(pairs):
    cars = np.zeros(CARS, POSE).view(np.recarray)
    cars["status"] = DRIVING
    encounters = [
        Encounter(*(Approach(row, 9.0, float(margin), 1.0, 0.0) for row in pair))
        for margin, pair in enumerate(pairs)
    ]
    break_cycles.py_func(cars, encounters)

    passes_before = np.zeros((CARS, CARS))
    for (first, second), decided in zip(pairs, encounters, strict=True):
        closes_ring = np.isfinite(shortest_path(passes_before)[second, first])
        expected = (second, first) if closes_ring else (first, second)
        assert (decided.first.row, decided.second.row) == expected
        passes_before[expected] = 1
