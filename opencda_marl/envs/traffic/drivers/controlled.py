"""What a rule-based driver, such as a traffic light, may use of the world that it drives in."""

from typing import Protocol

import numpy as np

from opencda_marl.contracts.world import Policy, View
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.road.road_map import RoadMap


class ControlledJunction(Protocol):
    config: IntersectionConfig
    road: RoadMap
    fleet: np.ndarray
    clocks: np.ndarray
    driving: tuple[np.ndarray, np.ndarray]  # the worlds and slots of the automated cars on the road
    people_on_road: tuple[np.ndarray, np.ndarray] | None  # the same, where there can be any

    def consult(self, driver: Policy) -> None: ...

    @property
    def usable_routes(self) -> np.ndarray: ...

    @property
    def num_worlds(self) -> int: ...


class Consulted:
    """Lets a driver that sees only its view act between decisions too."""

    def __init__(self, driver: Policy, world: ControlledJunction) -> None:
        self._driver, self._world = driver, world

    def act(self, view: View) -> np.ndarray:
        self._world.consult(self._driver)
        return self._driver.act(view) if len(view.agent_ids) else np.zeros((0, 1))
