"""What learners see of a battle.

Apart from the critic's state and those of a chain of command, every feature follows from the
echelon's observation, so a trained policy can be played from that alone.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from opencda_marl.contracts.views import ArrayView, RecordsView
from opencda_marl.worlds.wargames.battle.config import BattleConfig, CommanderConfig
from opencda_marl.worlds.wargames.battle.constants import CONTACT_SIZE, OWN_SIZE
from opencda_marl.worlds.wargames.battle.observation.ranking import Ranking
from opencda_marl.worlds.wargames.battle.spec import (
    CHAIN_FEATURES,
    CRITIC_STATE,
    ENGAGEMENT,
    commander_blocks,
    observation_low,
)


class BattleView:
    """`measure` gives an observation or the state by its feature's name, when first asked."""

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
        """Observations from elsewhere come without the state, which acting does not need."""
        rows = len(observations)
        state = np.zeros((rows, len(ENGAGEMENT) * sum(config.sides)), np.float32)

        def measure(name: str) -> np.ndarray:
            if name in CHAIN_FEATURES:
                raise ValueError(f"the feature '{name}' does not follow from an observation")
            return state if name == CRITIC_STATE else observations

        return cls(config, np.arange(rows), worlds, measure)

    def feature(self, name: str) -> np.ndarray:
        config = self.config
        diagonal = math.hypot(config.map_width, config.map_height)
        if name == "nearest_enemy":
            enemy = nearest_in_sight(self._measure("observation"), config.sides[0])
            enemy[:, 0] *= diagonal
            return enemy
        if name == "relative_bearings":
            bearings = _contacts(self._measure("observation"))[..., 1:3]
            return bearings.reshape(len(bearings), 2 * bearings.shape[1])
        if name == "ranked_observation":
            return self._ranking.observation()
        if name == "ranked_threats":
            return self._ranking.threat_details(diagonal)
        if name == "ranking":
            return self._ranking.labels()
        return self._measure(name)

    def context(self, names: Sequence[str], limit: int) -> tuple[np.ndarray, np.ndarray]:
        return ArrayView(self.agent_ids, {}).context(names, limit)

    @cached_property
    def _ranking(self) -> Ranking:
        assert isinstance(self.config, CommanderConfig)
        sectors, _ = commander_blocks(self.config)
        return Ranking(self._measure("observation"), sectors, self.config.formations)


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


def nearest_in_sight(observations: np.ndarray, n_own: int) -> np.ndarray:
    """From battalions' observations, the nearest enemy's block, its bearing from the heading."""
    enemies = _contacts(observations)[:, n_own - 1 :]
    distances = np.where(enemies[..., 3] > 0, enemies[..., 0], np.inf)
    nearest = enemies[np.arange(len(enemies)), distances.argmin(axis=1)]
    nearest[nearest[:, 3] == 0, 0] = 1
    return nearest


def _contacts(observations: np.ndarray) -> np.ndarray:
    others = (observations.shape[1] - OWN_SIZE - 1) // CONTACT_SIZE
    contacts = observations[:, OWN_SIZE:-1].reshape(-1, others, CONTACT_SIZE).copy()
    cos, sin = observations[:, 2, None], observations[:, 3, None]
    east, north = contacts[..., 1], contacts[..., 2]
    contacts[..., 1], contacts[..., 2] = east * cos + north * sin, north * cos - east * sin
    return contacts
