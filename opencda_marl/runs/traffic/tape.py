"""Repeats a learned policy's actions, so that an episode played alone is that of the test.

A matrix product rounds differently for another number of rows, and dense traffic magnifies that
until other cars crash.
"""

from collections import defaultdict, deque
from types import SimpleNamespace

import numpy as np

from opencda_marl.contracts.world import Policy, View
from opencda_marl.worlds.traffic.constants import IDS_PER_EPISODE


class Tape:
    def __init__(self) -> None:
        self._steps: list[tuple[np.ndarray, np.ndarray]] = []

    def recording(self, policy: Policy) -> Policy:
        def act(view: View) -> np.ndarray:
            self._steps.append((view.agent_ids, actions := policy.act(view)))
            return actions

        return SimpleNamespace(act=act)

    def playing(self, policy: Policy, episode: int) -> Policy:
        """The policy itself drives any car that has no recorded action left."""
        recorded: defaultdict[int, deque[np.ndarray]] = defaultdict(deque)
        for ids, actions in self._steps:
            for row in np.flatnonzero(ids // IDS_PER_EPISODE == episode):
                recorded[int(ids[row])].append(actions[row])

        def act(view: View) -> np.ndarray:
            actions = policy.act(view)
            for row, car in enumerate(view.agent_ids.tolist()):
                if recorded[car]:
                    actions[row] = recorded[car].popleft()
            return actions

        return SimpleNamespace(act=act)
