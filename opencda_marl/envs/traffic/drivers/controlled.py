"""What a driver that controls the whole junction may see."""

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
