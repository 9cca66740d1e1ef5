"""The baseline that fits every world."""

from dataclasses import dataclass

import numpy as np

from opencda_marl.contracts.seeding import Stream, generator
from opencda_marl.contracts.spec import ActionSpec
from opencda_marl.contracts.world import View


@dataclass(frozen=True)
class RandomActions:
    action: ActionSpec
    rng: np.random.Generator

    @classmethod
    def seeded(cls, action: ActionSpec, seed: int) -> "RandomActions":
        return cls(action, generator(seed, Stream.EXPLORATION))

    def act(self, view: View) -> np.ndarray:
        return self.action.to_world(self.action.sample(len(view.agent_ids), self.rng))
