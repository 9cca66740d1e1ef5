"""Builds the view that battalions or commanders observe from a snapshot of the battles."""

from functools import cache

import numpy as np

from opencda_marl.worlds.wargames.battle.config import BattleConfig, CommanderConfig, DivisionConfig
from opencda_marl.worlds.wargames.battle.engine.missions import intents, order_features
from opencda_marl.worlds.wargames.battle.observation.ranked_surroundings import RankedSurroundings
from opencda_marl.worlds.wargames.battle.observation.situation import Situation
from opencda_marl.worlds.wargames.battle.observation.views import BattleView
from opencda_marl.worlds.wargames.battle.spec import CRITIC_STATE, OBSERVATION_IN_FRAME

_FRAME_OF_FEATURE = {feature: frame for frame, feature in OBSERVATION_IN_FRAME.items()}


def battalions_view(
    config: BattleConfig,
    situation: Situation,
    worlds: np.ndarray,
    slots: np.ndarray,
    ids: np.ndarray,
) -> BattleView:
    def measure(name: str) -> np.ndarray:
        if name == CRITIC_STATE:
            return situation.engagements()[worlds]
        if name == "surroundings":
            blocks = situation.surroundings(commander=False)[worlds, slots]
            return np.hstack([blocks, situation.progress[worlds, None].astype(np.float32)])
        if name == "order":
            units = situation.units
            intent = intents(units, units["order"], situation.rules)[worlds, slots]
            headings = (units["cos"] + 1j * units["sin"])[worlds, slots]
            return order_features(intent, units["order"][worlds, slots], headings)
        return situation.battalions(worlds, slots)

    return BattleView(config, ids, worlds, measure)


def commanders_view(config: CommanderConfig, situation: Situation, ids: np.ndarray) -> BattleView:
    """A row for each commander of each world."""

    @cache
    def ranked() -> RankedSurroundings:
        return RankedSurroundings.of(situation, config.commanders, config.formations)

    def measure(name: str) -> np.ndarray:
        if name == CRITIC_STATE:
            return situation.engagements().repeat(config.commanders, axis=0)
        if name == "surroundings":
            return ranked().surroundings
        if name == "surroundings_ranking":
            return ranked().labels
        if name == "order":
            return ranked().command
        frame = _FRAME_OF_FEATURE[name]
        if isinstance(config, DivisionConfig):
            return situation.division(config.n_brigades, config.red_brigades, frame)
        return situation.brigades(config.commanders, frame).reshape(len(ids), -1)

    # Without subordinates, a commander was trained alone in its world, and it is shown so.
    together = config.commanders if config.subordinates else 1
    return BattleView(config, ids, np.arange(len(ids)) // together, measure)
