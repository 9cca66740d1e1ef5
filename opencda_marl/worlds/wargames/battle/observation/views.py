"""What learners see of a battle.

Except for the critic's state and the features of a chain of command, every feature is derived from
the echelon's observation. A trained policy can therefore act on that observation alone.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from opencda_marl.contracts.views import ArrayView, RecordsView
from opencda_marl.worlds.wargames.battle.config import BattleConfig
from opencda_marl.worlds.wargames.battle.observation.derived import DERIVED, derived_features
from opencda_marl.worlds.wargames.battle.spec import (
    CHAIN_FEATURES,
    CRITIC_STATE,
    ENGAGEMENT,
    observation_low,
)


class BattleView:
    """`measure` computes a feature that is not derived. It is called once for each name."""

    def __init__(
        self,
        config: BattleConfig,
        agent_ids: np.ndarray,
        worlds: np.ndarray | None,
        measure: Callable[[str], np.ndarray],
    ) -> None:
        self.config = config
        self.agent_ids, self.worlds = agent_ids, worlds
        self._measure = cache(measure)

    @classmethod
    def of(
        cls, config: BattleConfig, observations: np.ndarray, worlds: np.ndarray | None = None
    ) -> "BattleView":
        """A view of a caller's observations. The critic's state is zero, as acting needs none."""
        rows = len(observations)
        state = np.zeros((rows, len(ENGAGEMENT) * sum(config.sides)), np.float32)

        def measure(name: str) -> np.ndarray:
            if name in CHAIN_FEATURES:
                raise ValueError(f"the feature '{name}' does not follow from an observation")
            return state if name == CRITIC_STATE else observations

        return cls(config, np.arange(rows), worlds, measure)

    def feature(self, name: str) -> np.ndarray:
        return self._derived[name] if name in DERIVED else self._measure(name)

    def context(self, names: Sequence[str], limit: int) -> tuple[np.ndarray, np.ndarray]:
        return ArrayView(self.agent_ids, {}).context(names, limit)

    @cached_property
    def _derived(self) -> dict[str, np.ndarray]:
        return derived_features(self.config, np, self._measure("observation"))


class BattleRecordsView(RecordsView):
    """Agents that a caller describes as `{"observation": ...}`."""

    def __init__(self, config: BattleConfig, records: Sequence[Mapping[str, Any]]) -> None:
        super().__init__(records)
        observations, size = super().feature("observation"), len(observation_low(config))
        if observations.shape[1] != size:
            raise ValueError(f"an observation has {size} entries here; got {observations.shape[1]}")
        self._view = BattleView.of(config, observations)

    def feature(self, name: str) -> np.ndarray:
        return self._view.feature(name)
