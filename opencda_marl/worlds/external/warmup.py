"""A warm-up policy for continuous control."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import ActionSpec
from opencda_marl.contracts.world import View

MEAN_HOLD_STEPS = 20


class HeldRandom:
    """Uniformly random actions, each held for a while.

    A fresh draw at every step averages out, and leaves a system with inertia where it started.
    """

    def __init__(self, action: ActionSpec, rng: np.random.Generator) -> None:
        self._action, self._rng = action, rng
        self._agent_ids = np.zeros(0, np.int64)
        self._held = np.zeros((0, action.size))

    def act(self, view: View) -> np.ndarray:
        actions = self._action.to_world(self._action.sample(len(view.agent_ids), self._rng))
        _, rows, earlier = np.intersect1d(view.agent_ids, self._agent_ids, return_indices=True)
        holds = self._rng.random(len(rows)) >= 1 / MEAN_HOLD_STEPS
        actions[rows[holds]] = self._held[earlier[holds]]
        self._agent_ids, self._held = view.agent_ids, actions
        return actions

    def state_dict(self) -> dict[str, Any]:
        rng = self._rng.bit_generator.state
        return {"rng": rng, "agent_ids": self._agent_ids, "held": self._held}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._agent_ids, self._held = state["agent_ids"], state["held"]
