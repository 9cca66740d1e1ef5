"""`CampaignField`: the state of a batch of campaigns, and the calls that change it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.worlds.records import clear, get
from opencda_marl.worlds.wargames.battle.constants import CELLS
from opencda_marl.worlds.wargames.battle.engine.records import GROUND, ONGOING, Rules
from opencda_marl.worlds.wargames.battle.field import steer
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.engine.deployment import deploy
from opencda_marl.worlds.wargames.campaign.engine.records import BATTLE, OBJECTIVE, UNIT
from opencda_marl.worlds.wargames.campaign.engine.rules import advance
from opencda_marl.worlds.wargames.campaign.observation.views import Rows, Situation

HILL_SPEED_FACTOR = 0.5
_ARRAYS = ("units", "battles", "objectives", "terrain")


class CampaignField:
    """With `ends_when_settled`, a campaign stops as soon as its winner cannot change."""

    def __init__(self, config: CampaignConfig, ends_when_settled: bool = False) -> None:
        self.n_blue, self.n_red, worlds = config.n_blue, config.n_red, config.num_worlds
        self.rules = Rules(
            self.n_blue,
            c.FIELD_M,
            c.FIELD_M,
            config.max_steps,
            config.randomize_terrain,
            HILL_SPEED_FACTOR,
            c.SIGHT_M,
        )
        self.units = np.zeros((worlds, self.n_blue + self.n_red), UNIT)
        self.battles = np.zeros(worlds, BATTLE)
        self.objectives = np.zeros((worlds, c.OBJECTIVES), OBJECTIVE)
        self.terrain = np.zeros((worlds, CELLS, CELLS), GROUND)
        self._ends_when_settled = ends_when_settled

    def deploy(
        self, worlds: np.ndarray, episodes: np.ndarray, seed: int, scripts: Sequence[int] = (0,)
    ) -> None:
        """Begin these episodes. Each draws Red's script from those given."""
        clear(self.units, worlds)
        clear(self.objectives, worlds)
        self.battles[worlds] = 0
        self.battles["episode"][worlds] = episodes
        deploy(*self._arrays, self.rules, worlds, seed % 2**63, np.array(scripts))

    def advance(self, ticks: int) -> None:
        advance(*self._arrays, self.rules, ticks, self._ends_when_settled)

    @property
    def underway(self) -> np.ndarray:
        return np.flatnonzero(self.battles["outcome"] == ONGOING)

    @property
    def situation(self) -> Situation:
        """Not a copy, so it is for those who act at once."""
        return Situation(self.units, self.battles, self.objectives, self.rules)

    def copy_of(self, worlds: np.ndarray) -> Situation:
        units, battles, objectives = (get(each, worlds) for each in self.situation[:3])
        return Situation(units, battles, objectives, self.rules)

    def agents(self, env: CampaignConfig, worlds: np.ndarray, *, red: bool) -> Rows:
        """Those of an echelon on one side. A commander outlives its battalions."""
        start, size = (self.n_blue, self.n_red) if red else (0, self.n_blue)
        if not env.commands:
            rows, slots = np.nonzero(self.units["alive"][worlds, start : start + size])
            return Rows(worlds[rows], start + slots, start + slots + 1)
        bounds = start + env.formations_of(size)
        firsts, stops = (np.tile(each, len(worlds)) for each in (bounds[:-1], bounds[1:]))
        return Rows(worlds.repeat(len(bounds) - 1), firsts, stops)

    def steer(self, battalions: Rows, actions: np.ndarray) -> None:
        steer(self.units, (battalions.world, battalions.first), actions)

    def give(self, formations: Rows, objectives: np.ndarray, *notes: str) -> None:
        """Each battalion of a formation notes the objective as its `order`, `command` or both."""
        own = objectives[:, 0].astype(np.int64)
        blues = np.where(formations.first < self.n_blue, own, np.take(c.AS_BLUE_NUMBERS_THEM, own))
        rows, slots = members(formations)
        for note in notes:
            self.units[note][formations.world[rows], slots] = blues[rows]

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).copy() for name in _ARRAYS}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name in _ARRAYS:
            getattr(self, name)[:] = state[name]

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, name) for name in _ARRAYS]


def members(formations: Rows) -> tuple[np.ndarray, np.ndarray]:
    """For each battalion of some formations, its formation's row and its own slot."""
    sizes = formations.stop - formations.first
    rows = np.arange(len(sizes)).repeat(sizes)
    return rows, np.arange(len(rows)) + (formations.stop - sizes.cumsum())[rows]
