"""What each agent earns in a step. Every echelon has the same terms, with weights of its own."""

import numpy as np

from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import FIELD_M
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE, RED
from opencda_marl.worlds.wargames.campaign.field import CampaignField, members
from opencda_marl.worlds.wargames.campaign.observation.views import Rows
from opencda_marl.worlds.wargames.common.constants import STEP_M
from opencda_marl.worlds.wargames.common.engine.records import BLUE_WON, RED_WON

_TALLIES = ("dealt", "suffered", "captured", "forfeited", "followed_order", "followed_command")


class StepRewards:
    """Create one as a step begins, and read it once the step has ended."""

    def __init__(
        self, env: CampaignConfig, field: CampaignField, agents: Rows, progress: float = 1.0
    ) -> None:
        """`progress` is the share of a training budget that is spent."""
        self._env, self._field, self._agents = env, field, agents
        self._rows, slots = members(agents)
        self._battalions = agents.world[self._rows], slots
        self._side = np.where(agents.first < field.n_blue, BLUE, RED)
        self._standing, self._clock = self._standing_now(), self._clock_now()
        for name in _TALLIES:
            field.units[name] = 0
        self._approach = env.rewards.approach * max(1 - progress, 0)
        if self._approach:
            self._began, self._unheld = self._places(), self._nearest_unheld()

    @property
    def ticks(self) -> np.ndarray:
        """The number of ticks for which each agent took part in the step."""
        return self._clock_now() - self._clock

    def earned(self) -> np.ndarray:
        env, field, agents, side = self._env, self._field, self._agents, self._side
        weights, battles = env.rewards, field.battles

        def own(tally: str) -> np.ndarray:
            return self._mean(field.units[tally][self._battalions])

        sides = self._standing_now() - self._standing
        ground = own("captured") - weights.blame * own("forfeited")
        dealt = own("dealt")
        owns = weights.score * ground + weights.combat * (dealt - own("suffered"))
        won = (battles["outcome"] == BLUE_WON).astype(int) - (battles["outcome"] == RED_WON)
        reward = weights.win * side * won[agents.world]
        reward = reward + weights.team_share * sides + (1 - weights.team_share) * owns
        reward += weights.aggression * dealt
        if env.under_orders:
            reward += weights.order * own(
                "followed_command" if env.is_commander else "followed_order"
            )
        if self._approach:
            closed = np.abs(self._unheld - self._began) - np.abs(self._unheld - self._places())
            reward += self._approach * self._mean(closed) / STEP_M
        return reward

    def _clock_now(self) -> np.ndarray:
        if self._env.is_commander:
            return self._field.battles["tick"][self._agents.world]
        return self._field.units["ticks"][self._battalions]

    def _standing_now(self) -> np.ndarray:
        """For each agent, the weighted sum of its side's leads in score and in strength."""
        field, weights, side = self._field, self._env.rewards, self._side
        blue, red = (
            part.sum(axis=1) for part in np.hsplit(field.units["strength"], [field.n_blue])
        )
        size, worlds = np.where(side == BLUE, field.n_blue, field.n_red), self._agents.world
        strength_lead = (blue - red)[worlds] / size
        return side * (
            weights.score * field.battles["final_lead"][worlds] + weights.combat * strength_lead
        )

    def _mean(self, by_battalion: np.ndarray) -> np.ndarray:
        sizes = self._agents.stop - self._agents.first
        return np.bincount(self._rows, by_battalion, len(sizes)) / sizes

    def _places(self) -> np.ndarray:
        """The positions of the agents' battalions, as x + iy."""
        units = self._field.units
        return units["x"][self._battalions] + 1j * units["y"][self._battalions]

    def _nearest_unheld(self) -> np.ndarray:
        objectives, worlds = self._field.objectives, self._battalions[0]
        places = (objectives["x"] + 1j * objectives["y"])[worlds]
        held = objectives["holder"][worlds] == self._side[self._rows, None]
        away = np.abs(places - self._places()[:, None]) + held * 2 * FIELD_M
        return places[np.arange(len(places)), away.argmin(axis=1)]
