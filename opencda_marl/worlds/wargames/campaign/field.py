"""`CampaignField`: the state of a batch of campaigns, and how players and ticks change it."""

import math
from collections.abc import Iterator

import numpy as np

from opencda_marl.contracts.contest import Player
from opencda_marl.worlds.records import clear, get
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.engine import records
from opencda_marl.worlds.wargames.campaign.engine.deployment import deploy
from opencda_marl.worlds.wargames.campaign.engine.rules import advance
from opencda_marl.worlds.wargames.campaign.observation.views import CampaignView, Rows, Situation
from opencda_marl.worlds.wargames.common.engine.records import ONGOING, Rules
from opencda_marl.worlds.wargames.common.field import Field, steer

HILL_SPEED_FACTOR = 0.5


class CampaignField(Field):
    """With `ends_when_settled`, a campaign stops as soon as its winner cannot change."""

    UNIT, BATTLE, SCRIPTS = records.UNIT, records.BATTLE, c.RED_SCRIPTS
    ARRAYS = (*Field.ARRAYS, "objectives")

    def __init__(self, config: CampaignConfig, ends_when_settled: bool = False) -> None:
        rules = Rules(
            config.n_blue,
            c.FIELD_M,
            c.FIELD_M,
            config.max_steps,
            config.randomize_terrain,
            HILL_SPEED_FACTOR,
            c.SIGHT_M,
        )
        super().__init__(config, rules)
        self.objectives = np.zeros((config.num_worlds, c.OBJECTIVES), records.OBJECTIVE)
        self._step_ticks, self._ends_when_settled = config.decision_every, ends_when_settled

    def advance(self, ticks: int) -> None:
        advance(*self.situation[:3], self.terrain, self.rules, ticks, self._ends_when_settled)

    @property
    def underway(self) -> np.ndarray:
        return np.flatnonzero(self.battles["outcome"] == ONGOING)

    @property
    def situation(self) -> Situation:
        """The state itself and not a copy, so it must be read before the next tick."""
        return Situation(self.units, self.battles, self.objectives, self.rules)

    def copy_of(self, worlds: np.ndarray) -> Situation:
        units, battles, objectives = (get(each, worlds) for each in self.situation[:3])
        return Situation(units, battles, objectives, self.rules)

    def agents(self, env: CampaignConfig, worlds: np.ndarray, *, red: bool) -> Rows:
        """The agents of an echelon on one side. A commander stays even if its battalions fall."""
        start, size = (self.n_blue, self.n_red) if red else (0, self.n_blue)
        if not env.is_commander:
            rows, slots = np.nonzero(self.units["alive"][worlds, start : start + size])
            return Rows(worlds[rows], start + slots, start + slots + 1)
        bounds = start + env.formation_bounds(size)
        firsts, stops = (np.tile(each, len(worlds)) for each in (bounds[:-1], bounds[1:]))
        return Rows(worlds.repeat(len(bounds) - 1), firsts, stops)

    def decide(self, player: Player, worlds: np.ndarray, *, red: bool) -> None:
        due = worlds[self.battles["tick"][worlds] % player.env.decision_every == 0]
        if len(due) and len((agents := self.agents(player.env, due, red=red)).world):
            assert player.policy is not None
            view = CampaignView(player.env, self.situation, agents)
            self.give_orders(player, agents, player.policy.act(view))

    def give_orders(self, player: Player, agents: Rows, actions: np.ndarray) -> None:
        """Steer battalions, or send formations to objectives."""
        if not player.env.is_commander:
            steer(self.units, (agents.world, agents.first), actions)
            return
        own = actions[:, 0].astype(np.int64)
        objectives = np.where(agents.first < self.n_blue, own, np.take(c.AS_BLUE_NUMBERS_THEM, own))
        rows, slots = members(agents)
        if player.env.echelon == "division":
            self.units["command"][agents.world[rows], slots] = objectives[rows]
        if player.below is None or not player.below.env.is_commander:  # no brigade stands between
            self.units["order"][agents.world[rows], slots] = objectives[rows]

    def _set_up(self, worlds: np.ndarray, seed: int, scripts: np.ndarray) -> None:
        clear(self.objectives, worlds)
        deploy(*self.situation[:3], self.terrain, self.rules, worlds, seed, scripts)

    def _play_step(self, pause_every: int) -> Iterator[np.ndarray]:
        stretch = math.gcd(pause_every, self._step_ticks)
        for _ in range(0, self._step_ticks, stretch):
            if not len(underway := self.underway):
                return
            yield underway
            self.advance(stretch)


def members(formations: Rows) -> tuple[np.ndarray, np.ndarray]:
    """For each battalion of some formations, its formation's row and its own slot."""
    sizes = formations.stop - formations.first
    rows = np.arange(len(sizes)).repeat(sizes)
    return rows, np.arange(len(rows)) + (formations.stop - sizes.cumsum())[rows]
