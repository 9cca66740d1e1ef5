"""`Situation`: a snapshot of a batch of battles, from which observations are computed."""

from dataclasses import dataclass

import numpy as np

from opencda_marl.worlds.records import as_raw
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.engine.records import UNIT
from opencda_marl.worlds.wargames.battle.observation import layouts
from opencda_marl.worlds.wargames.battle.observation.surroundings import write_surroundings
from opencda_marl.worlds.wargames.battle.spec import (
    ENGAGEMENT,
    battalion_size,
    state_size,
    surroundings_size,
)
from opencda_marl.worlds.wargames.common.engine.records import Rules


@dataclass(frozen=True)
class Situation:
    """Its methods return what Blue observes, as float32."""

    units: np.ndarray
    ticks: np.ndarray
    rules: Rules

    def swapped(self, *, rotated: bool = True) -> "Situation":
        """The same battles with Red as Blue. `rotated` also turns the field by half a turn."""
        n_red = self.units.shape[1] - self.rules.n_blue
        units = np.roll(as_raw(self.units), n_red, axis=1).view(UNIT)
        if rotated:
            units["x"], units["y"] = self.rules.width - units["x"], self.rules.height - units["y"]
            units["cos"], units["sin"] = -units["cos"], -units["sin"]
        return Situation(units, self.ticks, self.rules._replace(n_blue=n_red))

    def battalions(self, worlds: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """A row for each of these battalions."""
        rows = np.zeros((len(worlds), battalion_size(self.units.shape[1])), np.float32)
        worlds, slots = np.ascontiguousarray(worlds), np.ascontiguousarray(slots)
        layouts.write_battalions(rows, self.units, worlds, slots, self.rules)
        rows[:, -1] = self.progress[worlds]
        return rows

    def every_battalion(self) -> np.ndarray:
        """[worlds, n_blue, size]."""
        shape = len(self.units), self.rules.n_blue
        return self.battalions(*np.indices(shape).reshape(2, -1)).reshape(*shape, -1)

    def surroundings(self, *, commander: bool) -> np.ndarray:
        """[worlds, n_blue, size]."""
        n_blue = self.rules.n_blue
        size = surroundings_size(n_blue, self.units.shape[1] - n_blue)
        rows = np.zeros((len(self.units), n_blue, size), np.float32)
        write_surroundings(rows, self.units, self.rules, commander)
        return rows

    def state(self) -> np.ndarray:
        rows = np.zeros((len(self.units), state_size(self.units.shape[1])), np.float32)
        layouts.write_states(rows, self.units, self.rules)
        rows[:, -1] = self.progress
        return rows

    def engagements(self) -> np.ndarray:
        """The critic's state, which is sorted and reflected like a commander's features."""
        rows = np.zeros((*self.units.shape, len(ENGAGEMENT)), np.float32)
        layouts.write_engagements(rows, self.units, self.rules)
        strength, distance, sin = rows[..., 0], rows[..., 3], rows[..., 5]
        sin *= np.where(sin[:, : self.rules.n_blue].sum(axis=1, keepdims=True) < 0, -1, 1)
        is_red = np.broadcast_to(np.arange(rows.shape[1]) >= self.rules.n_blue, sin.shape)
        order = np.lexsort((distance, strength == 0, is_red))
        return rows[np.arange(len(rows))[:, None], order].reshape(len(rows), -1)

    def brigades(self, count: int, frame: str) -> np.ndarray:
        """[worlds, count, size], with Blue split into that many brigades."""
        worlds, blue = len(self.units), self.units[:, : self.rules.n_blue]
        status = np.stack([blue["strength"], blue["morale"]], axis=2) * blue["alive"][..., None]
        parts = (
            self._sectors(c.N_SECTORS)[:, None].repeat(count, axis=1),
            status.reshape(worlds, count, -1),
            _threats(self.units, self.rules, frame).reshape(worlds, count, -1),
            self.progress[:, None, None].repeat(count, axis=1),
        )
        return np.concatenate(parts, axis=2, dtype=np.float32)

    def division(self, blue_brigades: int, red_brigades: int, frame: str) -> np.ndarray:
        n_blue, n_red = self.rules.n_blue, self.units.shape[1] - self.rules.n_blue
        sizes = [n_blue // blue_brigades] * blue_brigades + [n_red // red_brigades] * red_brigades
        brigades = np.zeros((len(self.units), len(sizes)), UNIT)
        layouts.merge_brigades(brigades, self.units, np.arange(len(sizes)).repeat(sizes))
        blue = brigades[:, :blue_brigades]
        status = np.stack([blue["strength"], blue["morale"], blue["alive"] / sizes[0]], axis=2)
        parts = (
            self._sectors(c.N_THEATRE_SECTORS),
            status.reshape(len(status), -1),
            _threats(brigades, self.rules._replace(n_blue=blue_brigades), frame),
            self.progress[:, None],
        )
        return np.concatenate(parts, axis=1, dtype=np.float32)

    @property
    def progress(self) -> np.ndarray:
        return self.ticks / self.rules.max_steps

    def _sectors(self, count: int) -> np.ndarray:
        rows = np.zeros((len(self.units), count), np.float32)
        layouts.write_sectors(rows, self.units, self.rules)
        return rows


def _threats(units: np.ndarray, rules: Rules, frame: str) -> np.ndarray:
    rows = np.zeros((len(units), c.CONTACT_SIZE * rules.n_blue), np.float32)
    layouts.write_threats(rows, units, rules, frame == "world")
    return rows
