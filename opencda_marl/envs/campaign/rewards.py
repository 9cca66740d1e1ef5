"""What each agent earns in a step. Every echelon has the same terms, with weights of its own."""

import numpy as np

from opencda_marl.envs.battle.engine.records import BLUE_WON, RED_WON
from opencda_marl.envs.campaign.config import CampaignConfig
from opencda_marl.envs.campaign.engine.records import BLUE, RED
from opencda_marl.envs.campaign.field import CampaignField, members
from opencda_marl.envs.campaign.observation.views import Rows

_TALLIES = ("combat", "captured", "followed_order", "followed_command")


class Ledger:
    """Opened as a step begins, and read once it has ended."""

    def __init__(self, field: CampaignField) -> None:
        self._field, self._lead = field, field.battles["final_lead"].copy()
        for name in _TALLIES:
            field.units[name] = 0

    def rewards(self, env: CampaignConfig, agents: Rows) -> np.ndarray:
        field, weights = self._field, env.rewards
        battles, combat = field.battles, field.units["combat"]
        is_blue, (rows, slots) = agents.first < field.n_blue, members(agents)
        side = np.where(is_blue, BLUE, RED)

        def own(tally: str) -> np.ndarray:
            values = field.units[tally][agents.world[rows], slots]
            return np.bincount(rows, values, len(side)) / (agents.stop - agents.first)

        by_side = np.stack([part.mean(axis=1) for part in np.hsplit(combat, [field.n_blue])])
        sides = weights.score * side * (battles["final_lead"] - self._lead)[agents.world]
        sides += weights.combat * by_side[(~is_blue).astype(int), agents.world]
        owns = weights.score * own("captured") + weights.combat * own("combat")
        won = (battles["outcome"] == BLUE_WON).astype(int) - (battles["outcome"] == RED_WON)
        reward = weights.win * side * won[agents.world]
        reward = reward + weights.team_share * sides + (1 - weights.team_share) * owns
        if env.under_orders:
            reward += weights.order * own("followed_command" if env.commands else "followed_order")
        return reward
