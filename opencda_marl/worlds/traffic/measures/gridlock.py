"""Whether an episode ended with cars that could no longer move."""

import numpy as np

from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING

STANDSTILL_S = 20.0  # it is gridlock if every car has stood for this long
INSIDE_S = 60.0  # or if one car has stood inside the junction for this long


def ends_in_gridlock(
    cars: np.ndarray, tally: np.ndarray, clock: int, road: RoadMap, config: IntersectionConfig
) -> int:
    """Returns 1 or 0. A long wait at a line is not gridlock while other cars still move."""
    on_road = np.flatnonzero(cars["status"] == DRIVING)
    if not len(on_road):
        return 0
    cars, tally = cars.take(on_road), tally.take(on_road)
    stood_s = (clock - np.maximum(tally["moved_tick"], cars["start_tick"])) * road.tick_s
    inside = cars["distance"] > road.routes.table["junction_start"][cars["route"]]
    red_s, signal = 0.0, config.people.signal
    if config.people.control == "signal" and config.automated_share < 1:
        # A whole phase may pass with nobody moving.
        red_s = signal.min_green_s + signal.yellow_s + signal.all_red_s
    return int(stood_s.min() >= STANDSTILL_S + red_s or (stood_s[inside] >= INSIDE_S).any())
