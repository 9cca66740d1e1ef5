"""The state that a junction-wide controller, such as a traffic light, reads from the world."""

from typing import Protocol

import numpy as np

from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.road.road_map import RoadMap


class ControlledJunction(Protocol):
    config: IntersectionConfig
    road: RoadMap
    fleet: np.ndarray
    clocks: np.ndarray

    @property
    def usable_routes(self) -> np.ndarray: ...

    @property
    def num_worlds(self) -> int: ...
