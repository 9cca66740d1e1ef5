"""Two policies on one road, each with its own cars and its own interval between decisions."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, cast

import numpy as np

from opencda_marl.contracts.world import Policy, View
from opencda_marl.worlds.traffic.drivers.controlled import ControlledJunction, fit_to_fleet
from opencda_marl.worlds.traffic.observation.features import TrafficView


class Sharer(NamedTuple):
    policy: Policy
    ticks: int  # between two of its decisions
    # A rule is shown all automated cars, since it may control the junction. A learned policy is
    # shown only its own, so that it gets no messages from cars that it does not drive.
    is_rule: bool


class SharedJunction(ControlledJunction, Protocol):
    @property
    def driven_by_second(self) -> np.ndarray: ...


class SharedRoad:
    def __init__(self, sharers: Sequence[Sharer], world: SharedJunction) -> None:
        self._sharers, self._world = sharers, world
        self._targets = np.zeros((world.num_worlds, 0))  # by slot, as m/s below the highest

    def act(self, view: View) -> np.ndarray:
        world, top = self._world, self._world.config.max_speed_mps
        (worlds, slots), self._targets = world.driving, fit_to_fleet(self._targets, world)
        actions = top - self._targets[worlds, slots]
        for place, (policy, ticks, is_rule) in enumerate(self._sharers):
            due = (world.driven_by_second == place) & (world.clocks[worlds] % ticks == 0)
            if is_rule:
                actions[due] = policy.act(view)[due, 0]
            elif due.any():
                actions[due] = policy.act(cast(TrafficView, view).only(due))[:, 0]
        self._targets[worlds, slots] = top - actions
        world.consult(self)
        return actions.clip(min=0)[:, None]
