"""The campaign's scripts as players. They play Red, and fill the gaps in a chain of command."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opencda_marl.contracts.contest import Player
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import SCRIPTS
from opencda_marl.worlds.wargames.campaign.engine.scripts import REDS_SCRIPT, VARIED
from opencda_marl.worlds.wargames.common.field import ChainOfCommand, Field


@dataclass(frozen=True)
class Script:
    """A rule that gives orders, by its code in `engine.scripts`."""

    rule: int

    def act(self, view: Any) -> np.ndarray:
        return view.orders_by(self.rule)


class ScriptedRed(ChainOfCommand):
    """Under `nearest_orders` and `mass_orders`, the learned `battalions` carry out the orders."""

    def __init__(self, battalions: Player | None = None) -> None:
        self._script = Player(CampaignConfig(echelon="brigade"), Script(REDS_SCRIPT), battalions)
        super().__init__(self._script, red=True)

    def on_pause(self, field: Field, underway: np.ndarray) -> None:
        field.decide(self._script, underway, red=True)
        if self._script.below is not None:
            learned = field.battles["script"][underway] >= len(SCRIPTS)
            field.decide(self._script.below, underway[learned], red=True)


def without_scripted(player: Player) -> Player:
    """A chain of command without the echelons that an `env.scripted` above them names."""
    below, scripted = None, {name for each in player.chain for name in each.env.scripted}
    for each in reversed(player.chain[1:]):
        if each.env.echelon not in scripted:
            below = replace(each, below=below)
    return replace(player, below=below)


def with_superior(player: Player) -> Player:
    """A player that takes orders needs a scripted division above it to head a side."""
    if not player.env.under_orders:
        return player
    division = CampaignConfig(echelon="division", n_brigades=player.env.n_brigades)
    return Player(division, Script(VARIED), player)
