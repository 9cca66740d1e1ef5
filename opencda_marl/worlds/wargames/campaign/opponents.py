"""Who plays Red: a script, a trained run, or the learner's own snapshots."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from opencda_marl.worlds.wargames.battle.opponents.league import OpponentPool
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import RED_SCRIPTS, SCRIPTS
from opencda_marl.worlds.wargames.campaign.engine.scripts import REDS_OWN
from opencda_marl.worlds.wargames.campaign.field import CampaignField
from opencda_marl.worlds.wargames.campaign.players import Player, Script


class Red(Protocol):
    @property
    def pause_every(self) -> int: ...

    def play(self, field: CampaignField, worlds: np.ndarray) -> None:
        """Called at least at every multiple of `pause_every`, before the tick."""


class ScriptedRed:
    """`battalions` carry out the orders of the scripts that have none of their own."""

    def __init__(self, battalions: Player | None) -> None:
        self._orders = Player(CampaignConfig(echelon="brigade"), Script(REDS_OWN), battalions)
        self.pause_every = self._orders.pause_every

    def play(self, field: CampaignField, worlds: np.ndarray) -> None:
        self._orders.decide(field, worlds, red=True)
        if (battalions := self._orders.below) is not None:
            learned = field.battles["script"][worlds] >= len(SCRIPTS)
            battalions.decide(field, worlds[learned], red=True)


@dataclass(frozen=True)
class TrainedRed:
    player: Player

    @property
    def pause_every(self) -> int:
        return self.player.pause_every

    def play(self, field: CampaignField, worlds: np.ndarray) -> None:
        self.player.await_orders(field, worlds, red=True)
        self.player.play(field, worlds, red=True)


class CampaignLeague(OpponentPool[Player]):
    SCRIPTS, FIRST_CODE = RED_SCRIPTS, 0

    def beside(self, usual: Red) -> None:
        """`usual` plays the battles that no snapshot does."""
        self._usual, self.pause_every = usual, math.gcd(self.pause_every, usual.pause_every)

    def play(self, field: CampaignField, worlds: np.ndarray) -> None:
        """Each snapshot decides for all its battles at once, and their subordinates together."""
        snapshots = field.battles["snapshot"][worlds]
        self._usual.play(field, worlds[snapshots == 0])
        self._learner.await_orders(field, worlds[snapshots > 0], red=True)
        for place, player in enumerate(self._pool, start=1):
            player.decide(field, worlds[snapshots == place], red=True)
        if self._learner.below is not None:
            self._learner.below.play(field, worlds[snapshots > 0], red=True)
