"""The campaign's `View`: a row for each formation, measured when a feature is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from opencda_marl.worlds.wargames.campaign import spec
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import MAX_SIDE, OBJECTIVES
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE, FORMATION, RED
from opencda_marl.worlds.wargames.campaign.engine.scripts import scripted_orders
from opencda_marl.worlds.wargames.campaign.observation import surroundings, theatre
from opencda_marl.worlds.wargames.campaign.observation.formations import describe
from opencda_marl.worlds.wargames.common.engine.records import Rules


class Situation(NamedTuple):
    units: np.ndarray
    battles: np.ndarray
    objectives: np.ndarray
    rules: Rules

    def scores(self, *, projected: bool = False) -> np.ndarray:
        """[2, worlds]: Blue's and Red's shares of all the points that an episode offers.

        `projected` adds what each side will still score if no objective changes hands.
        """
        _, battles, objectives, rules = self
        points = np.stack([battles["blue_points"], battles["red_points"]])
        if projected:
            held = objectives["points"] * (objectives["holder"] == np.array([[[BLUE]], [[RED]]]))
            points = points + held.sum(axis=2) * (rules.max_steps - battles["tick"])
        return points / (battles["points"] * rules.max_steps)


class Rows(NamedTuple):
    """Formations. Each has a world, and the slots from `first` up to `stop` in that world."""

    world: np.ndarray
    first: np.ndarray
    stop: np.ndarray


@dataclass(frozen=True)
class CampaignView:
    env: CampaignConfig  # the config of the policy that reads this view
    situation: Situation
    shown: Rows

    @cached_property
    def agent_ids(self) -> np.ndarray:
        episodes = self.situation.battles["episode"][self.shown.world]
        return episodes * 2 * MAX_SIDE + self.shown.first

    @property
    def worlds(self) -> np.ndarray:
        return self.shown.world

    @cached_property
    def _formations(self) -> np.ndarray:
        rows = np.zeros(len(self.shown.world), FORMATION)
        rows["world"], rows["first"], rows["stop"] = self.shown
        describe(self.situation.units, self.situation.rules.n_blue, rows)
        return rows

    def feature(self, name: str) -> np.ndarray:
        (units, battles, objectives, rules), rows = self.situation, self._formations
        if name in ("objectives", "nearest_objectives"):
            return self._objectives(by_distance=name == "nearest_objectives")
        if name not in _COLUMNS:
            raise KeyError(f"the campaign has no feature '{name}'")
        values, records = _blank(_COLUMNS[name], len(rows))
        match name:
            case "status":
                surroundings.measure_status(units, rows, records)
            case "nearest_enemy":
                surroundings.measure_nearest_enemy(units, rows, records)
            case "order":
                surroundings.measure_order(units, objectives, rows, records)
            case "army":
                theatre.measure_army(units, battles, objectives, rules.max_steps, rows, records)
            case "state":
                theatre.measure_state(units, battles, objectives, rows, records)
        return values

    def _objectives(self, by_distance: bool) -> np.ndarray:
        rows = self._formations
        values, records = _blank(
            spec.OBJECTIVE_SEEN | spec.OBJECTIVE_ORDERED, len(rows), OBJECTIVES
        )
        theatre.measure_objectives(*self.situation[:3], rows, by_distance, records)
        if by_distance:
            values = values[..., : len(spec.OBJECTIVE_SEEN)]
        return values.reshape(len(rows), OBJECTIVES * values.shape[2])

    def context(self, names: Sequence[str], limit: int) -> tuple[np.ndarray, np.ndarray]:
        values, records = _blank(spec.UNIT_SEEN, len(self._formations), limit)
        radius = float(self.env.contact_radius_m)
        units = self.situation.units
        return values, surroundings.measure_neighbours(units, self._formations, radius, records)

    def orders_by(self, script: int) -> np.ndarray:
        return scripted_orders(*self.situation[:3], self._formations, script)


@dataclass(frozen=True)
class PartOfView:
    """Some rows of a view. The view is observed only once for all its parts."""

    whole: CampaignView
    rows: np.ndarray

    @property
    def agent_ids(self) -> np.ndarray:
        return self.whole.agent_ids[self.rows]

    @property
    def worlds(self) -> np.ndarray:
        return self.whole.worlds[self.rows]

    def feature(self, name: str) -> np.ndarray:
        return self.whole.feature(name)[self.rows]

    def context(self, names: Sequence[str], limit: int) -> tuple[np.ndarray, np.ndarray]:
        found, counts = self.whole.context(names, limit)
        return found[self.rows], counts[self.rows]

    def orders_by(self, script: int) -> np.ndarray:
        return self.whole.orders_by(script)[self.rows]


_COLUMNS = {
    "status": spec.STATUS,
    "nearest_enemy": spec.UNIT_SEEN,
    "order": spec.ORDER,
    "army": spec.ARMY,
    "state": spec.STATE,
}


def _blank(columns: Mapping[str, object], *shape: int) -> tuple[np.ndarray, np.ndarray]:
    """Zeros with a last axis for the columns, and the same memory as named records."""
    values = np.zeros((*shape, len(columns)), np.float32)
    return values, values.view(_record(tuple(columns)))[..., 0]


@cache
def _record(names: tuple[str, ...]) -> np.dtype:
    return np.dtype([(name, "f4") for name in names])
